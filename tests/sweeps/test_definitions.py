"""A checkpoint answers only for the same environment, and does answer for that one."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.envs.toy_text import BlackjackEnv, blackjack
from sweep_helpers import assert_same_result

import pyrltab as rl
from pyrltab.sweeps import runner

SCRIPT = """
import dataclasses, enum, functools
import numpy as np
import pyrltab as rl
import settings

PRIZE = 1
TABLE = np.array([0.0, 1.0])

class Mood(enum.Enum):
    CALM = 1

@dataclasses.dataclass
class Shape:
    length: int = 900

@functools.cache
def cost():
    return -1

def scaled(factor):
    return lambda reward: factor * reward

class Base(rl.Env):
    tip = 0

    @property
    def bonus(self):
        return 0

class Corridor(Base):
    n_states, n_actions, max_steps = 1000, 2, 20

    def __init__(self, toll=0):
        self.shape, self.toll, self.pay, self.mood = Shape(), toll, scaled(1), Mood.CALM
        self.tags, self.source, self.random = {"a", "b", "c"}, "prices.txt", np.random.default_rng()

    def reset(self, *, seed=None):
        self.at = 0
        return 0, {}

    def step(self, action):
        self.at = max(self.at + 2 * action - 1, 0)
        if self.at < self.shape.length or self.mood.name in {"x", "y", "z"}:
            return self.at, cost(), False, False, {}
        from extras import GIFT
        paid = PRIZE + TABLE[1] + getattr(settings, "FEE") + GIFT + self.tip + self.bonus - self.toll + 100
        return self.at, self.pay(paid), True, False, {}

rl.sweep(rl.QLearning(gamma=1), Corridor(), runs=2, episodes=2, seed=0, checkpoint="saved")
"""
FILES = {"script.py": SCRIPT, "settings.py": "FEE = 2", "extras.py": "GIFT = 3", "prices.txt": "price 4"}
REQUEST = {"agent": rl.QLearning(gamma=0.9), "runs": 6, "episodes": 3, "seed": 0}


def write_files(old="", new=""):
    assert any(old in text for text in FILES.values())
    for name, text in FILES.items():
        Path(name).write_text(text.replace(old, new))


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def run_script():
    try:
        exec(Path("script.py").read_text(), {"__name__": "__main__"})
    finally:
        for name in ("settings", "extras"):
            sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[("PRIZE = 1", "PRIZE = 2"), ("0.0, 1.0", "0.0, 2.0"), ("= 900", "= 901"), ("+ 100", "+ 101")],
        *[("return -1", "return -2"), ("scaled(1)", "scaled(2)"), ("tip = 0", "tip = 1")],
        *[("return 0\n", "return 1\n"), ("Corridor(),", "Corridor(5),"), ("FEE = 2", "FEE = 0")],
        *[("GIFT = 3", "GIFT = 0"), ("price 4", "price 5"), ("- self.toll", "+ self.toll")],
    ],
)
def test_a_change_that_no_short_walk_would_meet_is_refused(old, new):
    write_files()
    run_script()
    write_files(old, new)
    with pytest.raises(ValueError, match="differs in its environment"):
        run_script()


def test_the_same_script_resumes_in_another_process_and_after_a_comment_is_added():
    for hash_seed, comment in (("1", ""), ("2", "# a remark\n")):
        write_files("PRIZE = 1", f"{comment}PRIZE = 1")
        subprocess.run(
            [sys.executable, "script.py"], check=True, env=os.environ | {"PYTHONHASHSEED": hash_seed}
        )


def resumes(env, **more):
    try:
        rl.sweep(env=env, checkpoint="saved", **REQUEST | more)
    except ValueError as error:
        if "different sweep" not in str(error):
            raise
        return False
    return True


def test_gymnasiums_options_wrappers_and_patches_count(monkeypatch):
    def game(scale=1, limit=5, **options):
        env = gym.make("Blackjack-v1", max_episode_steps=limit, **options)
        return gym.wrappers.TransformReward(env, lambda reward: scale * reward)

    assert resumes(game())
    assert resumes(game())
    assert not any(map(resumes, (game(scale=2), game(limit=6), game(sab=False))))
    for owner, name, value in (
        (blackjack, "deck", [1, 2]),
        (BlackjackEnv, "step", lambda self, action: ((4, 1, 0), 1.0, True, False, {})),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            assert not resumes(game())
    assert resumes(game())


class Counting(rl.Env):
    n_states = n_actions = 1
    steps = 0

    def reset(self, *, seed=None):
        return 0, {}

    def step(self, action):
        Counting.steps += 1
        return 0, 1.0, True, False, {}


def test_what_the_runs_themselves_change_is_no_difference():
    assert resumes(Counting())
    assert resumes(Counting())
    assert Counting.steps == 18 + 2 * 1000  # one sweep, and each call's two walks


def test_an_episode_left_in_the_environment_is_no_difference():
    env = gym.make("Blackjack-v1")
    assert resumes(env)
    rl.QLearning(gamma=1).learn(env, episodes=5)
    assert resumes(env)


def test_a_key_does_not_hide_a_difference_that_shows():
    short, long = (rl.Discretize(gym.make("MountainCar-v0", max_episode_steps=limit)) for limit in (10, 20))
    assert resumes(short, checkpoint_key="car")
    assert not resumes(long, checkpoint_key="car")


def test_what_cannot_be_read_needs_a_key():
    lock = threading.Lock()

    def make(seed):
        with lock:
            return gym.make("Blackjack-v1")

    with pytest.raises(ValueError, match="holds a lock.*checkpoint_key"):
        resumes(make)
    assert not Path("saved").exists()
    assert resumes(make, checkpoint_key="first")
    assert resumes(make, checkpoint_key="first")
    assert not resumes(make, checkpoint_key="second")
    with pytest.raises(ValueError, match="needs a checkpoint"):
        rl.sweep(env=make, checkpoint_key="first", **REQUEST)


def test_every_drawn_table_is_compared():
    last = rl.sweep(env=rl.envs.RandomWalk(), **REQUEST).seeds[-1]

    def walks(limit):
        return lambda seed: rl.envs.RandomWalk().replace(max_steps=limit if seed == last else 9)

    assert resumes(walks(9))
    assert resumes(walks(9))
    assert not resumes(walks(8))


def test_a_compiled_simulator_is_known_by_its_source():
    import numba

    def simulator(pay):
        @numba.cfunc(rl.CompiledEnv.RESET.numba)
        def reset(memory, random, state):
            state[0] = 0
            return 1

        @numba.cfunc(rl.CompiledEnv.STEP.numba)
        def step(memory, random, action, state, reward):
            reward[0] = pay
            return 2

        return reset, step

    first = simulator(1.0)
    assert resumes(rl.CompiledEnv(*first, 1, 1))
    assert resumes(rl.CompiledEnv(*simulator(1.0), 1, 1))
    assert not resumes(rl.CompiledEnv(*simulator(2.0), 1, 1))
    with pytest.raises(ValueError, match="checkpoint_key"):
        resumes(rl.CompiledEnv(*(function.ctypes for function in first), 1, 1))


@pytest.mark.parametrize(("budget", "reruns"), [("episodes", False), ("steps", True)])
def test_a_version_1_checkpoint_resumes(budget, reruns, monkeypatch):
    """One under a step budget lacks the totals that scores now need."""
    shutil.copy(Path(__file__).parents[1] / "saving" / "version1" / f"by-{budget}.checkpoint", "saved")
    request = {"agent": rl.Sarsa(gamma=0.9), "env": rl.envs.CliffWalking(), "runs": 2, budget: 3, "seed": 0}
    expected, calls, run_jobs = rl.sweep(**request), [], runner.run_jobs
    monkeypatch.setattr(runner, "run_jobs", lambda *jobs: calls.append(jobs) or run_jobs(*jobs))
    assert_same_result(rl.sweep(**request, checkpoint="saved"), expected)
    assert bool(calls) == reruns
