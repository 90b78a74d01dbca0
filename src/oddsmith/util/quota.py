"""What Linux's control groups allow this process, as in a container or a batch job."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIP, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def allowed_cores() -> tuple[int, ...]:
    """For each group with a quota of processor time, how many cores would use it up."""
    cores = []
    for group, unified in _groups("cpu"):
        names = ["cpu.max"] if unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # Without a limit it is absent, "max" or -1.
            quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
            if quota > 0:
                cores.append(math.ceil(quota / period))
    return tuple(cores)


def allowed_bytes() -> Iterator[int]:
    """For each group with a limit on memory, what its processes have left between them."""
    for group, unified in _groups("memory"):
        names = ("max", "current") if unified else ("limit_in_bytes", "usage_in_bytes")
        with suppress(OSError, ValueError):
            limit, used = (int((group / f"memory.{name}").read_text()) for name in names)
            yield limit - used + _cached_bytes(group, "" if unified else "total_")


def _cached_bytes(group: Path, prefix: str) -> int:
    """The size of the file cache, which counts as used memory but is freed on demand."""
    with suppress(OSError):
        figures = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
        return sum(int(figures.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
    return 0


def _groups(controller: str) -> Iterator[tuple[Path, bool]]:
    """The process's own group and each above it, and whether they are of version 2.

    The root is included because a container may have its own group mounted there, whatever path
    it is told.
    """
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for each in own, *own.parents:
                yield _MOUNT / (controllers and controller) / each, not controllers
