"""The entry point. Results go to standard output, and notes and errors to standard error."""

import sys
import warnings
from functools import partial
from typing import Annotated, Any, cast

import typer
from typer.core import TyperCommand, TyperGroup

import oddsmith
from oddsmith.cli import (
    evaluate,
    export,
    fit,
    inference,
    predict,
    report,
    scorecard,
    serve,
    studies,
    update,
)
from oddsmith.cli.arguments import OPTIONS
from oddsmith.cli.compile import compile_kernels
from oddsmith.cli.filter import filter_message, learn
from oddsmith.cli.guide import EXAMPLES, TASKS
from oddsmith.cli.messages import with_flags_named
from oddsmith.cli.output import print_text
from oddsmith.util.files import own_inputs
from oddsmith.util.restating import restated, restating

# Typer does not export it, and only its older releases share Click's.
UsageError: Any = typer.BadParameter.__base__


class _Command(TyperCommand):
    """A command whose plain `--help` lists its flags under the headings of the table of options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A mistake in the arguments is answered with the command's example."""
        try:
            return super().parse_args(ctx, args)
        except UsageError as error:
            said = error.format_message()
            if "extra argument" in said:
                said += "\nGive each value after its option, and in quotes if it has spaces."
            raise UsageError(f"{said}\nFor example: {EXAMPLES[str(self.name)]}", ctx) from None

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in cast(list[Any], self.get_params(ctx)):
            entry = OPTIONS.get(parameter.name)
            # Only now are the choices asked for, because a registry is slow to import.
            if entry and entry.choices and not parameter.metavar:
                parameter.metavar = "|".join(entry.choices())
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            heading = getattr(parameter, "rich_help_panel", None) or usual
            if record := parameter.get_help_record(ctx):
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
        with formatter.section("Example"):
            formatter.write(f"  {EXAMPLES[str(self.name)]}\n")


class _ByTask(TyperGroup):
    """Lists the commands under their tasks, each with the whole of its first sentence."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, EXAMPLES))
        for task, names in TASKS.items():
            helps = (str(self.commands[name].help).partition("\n")[0] for name in names)
            with formatter.section(task):
                formatter.write_dl(list(zip((e.ljust(width) for e in names), helps, strict=True)))


app = typer.Typer(
    cls=_ByTask,
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in (
    fit.fit,
    fit.equation,
    predict.predict,
    evaluate.evaluate,
    evaluate.validate,
    evaluate.drift,
    report.report,
    report.show,
    report.table,
    report.describe,
    report.plot,
    inference.contrast,
    inference.effects,
    inference.compare,
    inference.sample_size,
    studies.treatment_effect,
    studies.accuracy,
    update.update,
    learn,
    update.recalibrate,
    update.shrink,
    update.pool,
    scorecard.cutoffs,
    scorecard.selection,
    scorecard.set_points,
    export.export,
    serve.serve,
):
    app.command(cls=_Command)(command)
app.command("compile", cls=_Command)(compile_kernels)
app.command("test", cls=_Command)(inference.term_tests)
# The filter checks its own arguments, so that even a mistake in them does not lose a message.
app.command(
    "filter",
    cls=_Command,
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
)(filter_message)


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
    print(f"Note: {restated(message)}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    root: Any = typer.main.get_command(app)
    parameters = (each for command in root.commands.values() for each in command.params)
    flags = {flag for each in parameters for flag in (*each.opts, *each.secondary_opts)}
    with warnings.catch_warnings(), own_inputs(), restating(partial(with_flags_named, flags=flags)):
        warnings.simplefilter("always", oddsmith.OddsmithWarning)
        warnings.showwarning = _show_warning
        try:
            # A quoted pattern is ours to expand. On Windows, Typer would make it many arguments.
            root(arguments, prog_name="oddsmith", windows_expand_args=False)
        except oddsmith.OddsmithError as error:
            sys.exit(f"Error: {restated(error)}")
        except MemoryError:
            sys.exit("Error: The data do not fit in memory. Use fewer rows or columns.")
