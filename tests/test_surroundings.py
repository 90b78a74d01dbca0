"""Quotas on cores and memory."""

import os
import tracemalloc

import pytest

import oddsmith
from oddsmith.util import memory, quota
from oddsmith.util.threads import available_threads
from tests.samples import two_groups

VERSION_2 = {
    "own": "0::/job/step\n",
    "job/cpu.max": "50000 100000\n",
    "job/memory.max": "9000\n",
    "job/memory.current": "7000\n",
    "job/memory.stat": "anon 4000\nactive_file 1000\ninactive_file 2000\n",
    "job/step/cpu.max": "max 100000\n",
    "job/step/memory.max": "max\n",
}
VERSION_1_IN_A_CONTAINER = {
    "own": "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n1:cpuset:/\n0::/\n",
    "cpu/cpu.cfs_quota_us": "100000\n",
    "cpu/cpu.cfs_period_us": "100000\n",
    "memory/memory.limit_in_bytes": "9000\n",
    "memory/memory.usage_in_bytes": "7000\n",
    "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 3000\n",
}


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1_IN_A_CONTAINER])
def test_threads_and_memory_follow_the_control_group(files, tmp_path, monkeypatch, request):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(quota, "_MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(quota, "_MOUNT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    quota.allowed_cores.cache_clear()
    request.addfinalizer(quota.allowed_cores.cache_clear)
    assert (available_threads(), memory.available_bytes()) == (1, 5000)


def test_loading_reserves_about_the_size_of_the_model(tmp_path):
    oddsmith.fit(two_groups(), "y").save(tmp_path / "model.json")
    tracemalloc.start()
    try:
        oddsmith.load(tmp_path / "model.json")
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()
