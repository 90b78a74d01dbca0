"""`oddsmith compile`."""

from typing import Annotated

from typer import Option

from oddsmith.cli.output import print_text


def compile_kernels(
    all_processors: Annotated[
        bool,
        Option("--all-processors", help="Also for older and newer processors, as an image needs."),
    ] = False,
) -> None:
    """Fill the cache of compiled code, so that even a first fit runs at full speed."""
    from oddsmith.native import cache, processors

    for level in processors.levels() if all_processors else [processors.to_build()]:
        print_text(f"The compiled code for {level} is in {cache.fill(level)}.")
