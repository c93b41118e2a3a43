import os
from types import SimpleNamespace

import psutil
import pytest

from emotone.engine._model import runtime


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_threads_respect_a_containers_limit(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(runtime, "_CGROUP", tmp_path)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 8)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert runtime.usable_cores() == cores


@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, 900),
        ({"memory.max": "max\n", "memory.current": "1\n", "memory.stat": ""}, 900),
        ({"memory.max": "600\n", "memory.current": "500\n", "memory.stat": "active_file 30\ninactive_file 20\n"}, 150),
        (
            {
                "memory/memory.limit_in_bytes": "600\n",
                "memory/memory.usage_in_bytes": "500\n",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 20\n",
            },
            120,
        ),
    ],
)
def test_free_memory_is_within_a_containers_limit_and_counts_cached_files(tmp_path, monkeypatch, files, free):
    (tmp_path / "memory").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(runtime, "_CGROUP", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2000, available=900))
    assert runtime.free_memory("cpu") == free
