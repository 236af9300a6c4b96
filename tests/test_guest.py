"""What a program that embeds pyrltab may rely on."""

import ast
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
from catalogue import AGENTS, TASKS, assert_same_bits, table

import pyrltab as rl

OPTIONAL = {
    "dask",
    "distributed",
    "minari",
    "narwhals",
    "pyarrow",
    "gymnasium",
    "matplotlib",
    "numba",
    "pandas",
    "scipy",
    "tqdm",
}

HOST = """
import logging, multiprocessing, os, random, signal, sys, threading, warnings
import numpy as np
import scipy.sparse.linalg, scipy.sparse.csgraph, scipy.stats  # their own imports add warning filters

def state():
    return (
        random.getstate(), str(np.random.get_state()), np.geterr(), np.get_printoptions(), dict(os.environ),
        list(warnings.filters), list(logging.root.handlers), signal.getsignal(signal.SIGINT), list(sys.path),
        threading.enumerate(), multiprocessing.get_start_method(allow_none=True), os.getcwd(), os.listdir(),
        getattr(sys, "_is_gil_enabled", bool)(), sys.float_info.min / 2,
    )

before = state()
import pyrltab as rl
env, agent = rl.envs.CliffWalking(max_steps=50), rl.QLearning(gamma=0.9)
log = agent.learn(env, steps=5000, record=True).experience
agent.fresh().replay(log)
rl.sweep(agent, env, runs=40, steps=500, threads=2)
rl.solve(rl.envs.RandomMDP(50_000, 4), 0.9, threads=2)
rl.evaluate(env, agent, 0.9), rl.rollout(env, agent), rl.batch_td(log, 0.9)
agent.save("agent.rl"), rl.load("agent.rl"), os.remove("agent.rl")
changed = [(old, new) for old, new in zip(before, state()) if old != new]
assert not changed, changed
"""


def run_python(code, folder):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_work_prints_nothing_and_leaves_the_process_as_it_was(tmp_path):
    assert run_python(HOST, tmp_path) == ""


def test_importing_loads_only_what_is_used(tmp_path):
    code = "import sys, pyrltab; print(*sys.modules); from pyrltab import *; print(*sys.modules)"
    at_first, with_every_name = (set(line.split()) for line in run_python(code, tmp_path).splitlines())
    assert {name for name in at_first if name.startswith("pyrltab")} == {"pyrltab", "pyrltab._version"}
    assert not OPTIONAL & with_every_name


def test_any_name_can_be_the_first_one_used(tmp_path):
    code = """
import sys, numpy, pyrltab
for name in pyrltab.__all__:
    for module in [module for module in sys.modules if module.startswith("pyrltab")]:
        if sys.modules[module].__file__.endswith(".py"):
            del sys.modules[module]
    getattr(__import__("pyrltab"), name)
"""
    assert (
        run_python(f"import sys; sys.pycache_prefix, sys.dont_write_bytecode = '.', False{code}", tmp_path)
        == ""
    )


def test_type_checkers_see_the_names_that_exist():
    tree = ast.parse(Path(rl.__file__).read_text())
    block = next(node for node in tree.body if isinstance(node, ast.If) and node.orelse)
    declared = {alias.asname: node.module for node in block.body for alias in node.names}
    assert sorted(declared) == rl.__all__
    for name, module in declared.items():
        assert getattr(rl, name) is getattr(sys.modules[module], name)
    assert Path(rl.get_include()).with_name("py.typed").exists()
    with pytest.raises(AttributeError, match="has no attribute 'Qlearning'"):
        rl.Qlearning  # noqa: B018


def trained(name):
    agent = AGENTS[name](seed=0)
    agent.learn(TASKS["random"](), steps=20_000)
    return table(agent)


def test_separate_agents_share_an_environment_across_threads():
    env = TASKS["random"]()
    agents = [make(seed=0) for make in AGENTS.values()]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda agent: agent.learn(env, steps=20_000), agents))
    for name, agent in zip(AGENTS, agents, strict=True):
        assert_same_bits(table(agent), trained(name))


def test_an_agent_in_use_turns_every_other_thread_away(tmp_path):
    env, agent = TASKS["random"](), rl.QLearning(gamma=0.9, seed=0)
    log, refusals = agent.fresh().learn(env, steps=5, record=True).experience, []
    calls = [
        lambda: agent.act(0),
        lambda: agent.update(0, 0, 1.0, 0, False),
        lambda: agent.learn(env, steps=1),
        lambda: agent.replay(log),
        lambda: agent.save(tmp_path / "file"),
        lambda: agent.q,
        lambda: setattr(agent, "alpha", 0.5),
        lambda: pickle.dumps(agent),
        agent.end_episode,
    ]

    def intrude(*_):
        with ThreadPoolExecutor(1) as pool:
            refusals.extend(str(pool.submit(call).exception()) for call in calls)

    agent.learn(env, steps=150, every_steps=100, callback=intrude)
    assert ["already in use" in refusal for refusal in refusals] == [True] * len(calls)
    alone = agent.fresh()
    alone.learn(env, steps=150)
    assert_same_bits(agent.q, alone.q)


@pytest.mark.parametrize("through", ["python", "handle"])
def test_racing_updates_are_each_made_whole_or_refused(through):
    agent, line = rl.MonteCarlo(gamma=1, n_states=1), threading.Barrier(4)
    handle = agent.handle()

    def accepted():
        if through == "handle":
            return handle.update(handle.pointer, 0, 0, 3.0, 0, True, False) == 0
        try:
            agent.update(0, 0, 3.0, 0, True)
        except RuntimeError:
            return False
        return True

    def race(_):
        line.wait()
        return sum(accepted() for _ in range(5000))

    with ThreadPoolExecutor(4) as pool:
        total = sum(pool.map(race, range(4)))
    assert (agent.steps, agent.visits[0], agent.v[0]) == (total, total, 3)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_child_process_gets_the_same_bits_after_its_parent_used_threads(method):
    agent, env, job = (
        rl.Sarsa(gamma=0.9),
        TASKS["cliff"](),
        {"runs": 40, "steps": 500, "seed": 0, "threads": 2},
    )
    here = rl.sweep(agent, env, **job)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        there = pool.submit(rl.sweep, agent, env, **job).result(timeout=300)
    assert_same_bits(there.curves["return"], here.curves["return"])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_draw_their_own_seeds():
    context = multiprocessing.get_context("fork")
    seeds = {rl.TD(gamma=1).seed}
    for _ in range(2):
        with ProcessPoolExecutor(1, context) as pool:
            seeds.add(pool.submit(rl.TD, gamma=1).result(timeout=300).seed)
    assert len(seeds) == 3
