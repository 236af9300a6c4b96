"""A quick, seeded part of benchmarks/calibration.py."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from logged import log_of

import pyrltab as rl

METHODS = [None, "model-based", "doubly-robust", "weighted", "per-decision", "ordinary"]


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("calibration")


def logs_of(benchmark, name, count):
    task = (benchmark.TUNED_ON | benchmark.HELD_OUT)[name]()
    return task, [task.log(seed) for seed in range(count)]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["Rare clicks, 400", "Rare defaults, 1,000", "Machines, 200"])
def test_intervals_cover(benchmark, name, method):
    found = benchmark.estimates(*logs_of(benchmark, name, 100), method)
    assert found.covered >= 0.92
    assert found.supported >= 0.5


@pytest.mark.parametrize("name", ["Hidden illness, 5,000", "Subscriptions cut at 12 steps, 500"])
def test_the_default_covers_where_a_plain_model_would_not(benchmark, name):
    found = benchmark.estimates(*logs_of(benchmark, name, 50), None)
    assert found.covered >= 0.92
    assert found.supported == 1


def test_the_default_covers_where_a_hidden_type_lasts_the_whole_episode(benchmark):
    found = benchmark.estimates(*logs_of(benchmark, "Hidden type, 1,000", 100), None)
    assert found.covered >= 0.92
    assert found.supported >= 0.5


def test_improve_claims_no_gain_in_coin_flips(benchmark):
    assert benchmark.gains(*logs_of(benchmark, "Coin flips, 4,000", 40)).claims <= 0.05


@pytest.mark.parametrize(
    ("name", "mean", "worst"), [("FrozenLake, 50", 0.8, 0.15), ("Random 50 x 4, 200", 0.43, 0.21)]
)
def test_improve_closes_the_gap_and_does_no_harm(benchmark, name, mean, worst):
    found = benchmark.gains(*logs_of(benchmark, name, 40))
    assert found.mean >= mean
    assert found.worst >= worst
    assert found.coverage.covered >= 0.92


@pytest.mark.parametrize("method", METHODS)
def test_an_outcome_that_never_occurred_is_allowed_for(method):
    """A chance of 1% gives no success in 200 tries once in seven logs."""
    log = log_of(*[(0, 0, 0, 1, 1)] * 200, behavior_probability=np.ones(200))
    assert 0.01 < rl.estimate(log, [0, 0], 1, method=method).interval[1] < 0.05
    assert rl.estimate(log, [0, 0], 1, method=method, return_range=(-1000, 1)).interval[0] < -10
