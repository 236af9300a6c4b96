"""Every instruction set that this machine can run gives the same bits."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import pyrltab as rl
from pyrltab._engine import supported_tiers

# Sweeps every lane rule, and checks the first and last run of each against a single agent.
SCRIPT = """
import hashlib
import pyrltab as rl
from catalogue import AGENTS, TASKS, assert_same_bits, table
from pyrltab import _tiers as tiers

tiers.FEWEST_IN_LANES = 2
digest = hashlib.sha256()
for env in (make() for make in TASKS.values()):
    for make in (make for make in AGENTS.values() if make()._core.spec.rule.lanes):
        result = rl.sweep(make(), env, runs=35, episodes=60, seed=0, keep_tables=True, threads=1)
        digest.update(result.tables.tobytes() + result.curves["return"].tobytes())
        for run in (0, -1):
            single = make(seed=int(result.seeds[run]))
            single.learn(env, episodes=60)
            assert_same_bits(result.tables[run], table(single))
market = rl.sweep([rl.QLearning(gamma=0.9), rl.QLearning(gamma=0.8)], rl.games.Pricing(2, 5, memory=2),
                  runs=9, steps=9000, seed=0, keep_tables=True, threads=1)
digest.update(market.tables[1].tobytes())
for order in 2, 10, 28, 100:
    agent = rl.TDLambda(gamma=0.9, features=rl.features.Fourier(order), seed=0)
    agent.learn(TASKS["random"](), steps=300)
    digest.update(agent.weights.tobytes())
rl.show_config()
print(digest.hexdigest())
"""


def run_with(tier, script, folder):
    paths = [Path(rl.__file__).parent.parent, Path(__file__).parent.parent]
    environment = os.environ | {"PYRLTAB_TIER": tier, "PYTHONPATH": os.pathsep.join(map(str, paths))}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)


def test_all_tiers_agree_with_single_runs_and_each_other(tmp_path):
    digests = set()
    for tier in supported_tiers():
        done = run_with(tier, SCRIPT, tmp_path)
        assert done.returncode == 0, done.stderr
        assert f"tier: {tier}" in done.stdout
        digests.add(done.stdout.split()[-1])
    assert len(digests) == 1


def test_an_unknown_tier_is_refused(tmp_path):
    done = run_with("avx1024", "import pyrltab; pyrltab.show_config()", tmp_path)
    assert "PYRLTAB_TIER 'avx1024'" in done.stderr


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="needs Linux's list of CPU features")
def test_detection_agrees_with_the_kernel():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    assert ("avx2" in supported_tiers()) == ({"avx2", "bmi2"} <= flags)
    assert ("avx512" in supported_tiers()) == ({"avx512f", "avx512dq", "avx512vl", "avx512bw"} <= flags)
