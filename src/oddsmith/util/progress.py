"""A progress bar on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# Work that ends sooner than this needs no bar, and does not pay for importing one.
_PATIENCE_SECONDS = 1.0


@contextmanager
def progress_bar(
    description: str, total: int | None, show: bool | None
) -> Iterator[Callable[[float | None], None]]:
    """Yield a function to call after each step, with its loss if it has one.

    With `show=None` the bar appears only on a terminal, and only if the work is long.
    """
    if show is False or (show is None and not (sys.stderr and sys.stderr.isatty())):
        yield lambda loss: None
        return
    appears_at = time.monotonic() + (0 if show else _PATIENCE_SECONDS)
    bar: Any = None
    steps = 0
    with ExitStack() as stack:

        def advance(loss: float | None) -> None:
            nonlocal bar, steps
            steps += 1
            shown = "" if loss is None else f", loss {loss:.6g}"
            if bar is None and time.monotonic() >= appears_at:
                bar = stack.enter_context(_new_bar(stays=bool(show)))
                bar.add_task(description, total=total, loss=shown)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=steps, loss=shown)

        yield advance


def _new_bar(stays: bool) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    return Progress(
        "{task.description}",
        BarColumn(bar_width=24),
        "step {task.completed}{task.fields[loss]}",
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=not stays,
        redirect_stdout=False,
    )
