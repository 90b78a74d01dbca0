"""The entry point. Results go to standard output, and notes and errors to standard error."""

import sys
import warnings
from typing import Annotated, Any

import typer

import oddsmith
from oddsmith.cli import deploy, derive, fit, infer, mail, paper, use
from oddsmith.cli.common import print_text
from oddsmith.util.files import own_inputs

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    fit.fit,
    use.predict,
    use.evaluate,
    use.show,
    use.validate,
    use.report,
    paper.describe,
    paper.table,
    paper.plot,
    infer.contrast,
    infer.effects,
    infer.compare,
    infer.sample_size,
    derive.pool,
    derive.recalibrate,
    derive.shrink,
    derive.update,
    derive.equation,
    deploy.export,
    deploy.drift,
    deploy.cutoffs,
    deploy.selection,
    deploy.serve,
):
    app.command()(command)
app.command("test")(infer.term_tests)
# Even a mistake in its arguments must not lose a message.
app.command("filter", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})(
    mail.filter_message
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print_text(f"oddsmith {oddsmith.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact, fast logistic and linear regression, from a file to a saved model."""


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"Note: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings(), own_inputs():
        warnings.simplefilter("always", oddsmith.OddsmithWarning)
        warnings.showwarning = _show_warning
        try:
            # A quoted pattern is ours to expand. On Windows, Typer would make it many arguments.
            app(arguments, prog_name="oddsmith", windows_expand_args=False)
        except oddsmith.OddsmithError as error:
            sys.exit(f"Error: {error}")
        except MemoryError:
            sys.exit("Error: The data do not fit in memory. Use fewer rows or columns.")
