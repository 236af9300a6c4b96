import os
import sys

import pytest

from pyrltab import _resources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
VERSION_1 = {
    "cpu/job/cpu.cfs_period_us": "100000",
    "cpu/cpu.cfs_period_us": "100000",
    "cpu/cpu.cfs_quota_us": "-1",
}


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "5000"}),
        ("0::/unseen/container", {"cpu.max": "300000 100000", "memory.max": "5000"}),
        (
            "0::/slurm/job/step",
            {"slurm/job/cpu.max": "300000 100000", "slurm/job/step/cpu.max": "max 100000"}
            | {
                "slurm/memory.max": "9000",
                "slurm/job/memory.max": "5000",
                "slurm/job/step/memory.max": "max",
            },
        ),
        (
            "4:memory:/job/step\n3:cpu,cpuacct:/job\n0::/",
            VERSION_1 | {"cpu/job/cpu.cfs_quota_us": "300000", "memory/job/memory.limit_in_bytes": "5000"},
        ),
    ],
)
def test_the_tightest_limit_above_this_process_counts(memberships, files, tmp_path, monkeypatch):
    for name, text in (files | {"memberships": memberships}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(_resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(_resources, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(_resources, "_core_quotas", _resources._core_quotas.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert (_resources.usable_cores(), _resources.total_memory()) == (3, 5000)
