import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyrltab._moments import moments_of
from pyrltab.sweeps import statistics


@given(st.integers(1, 300), st.integers(0, 10**6))
def test_any_division_of_the_runs_in_any_order_gives_the_same_bits(runs, seed):
    random, edges = np.random.default_rng(seed), np.array([0, 1, 3, 7])
    curves = np.where(random.random((runs, 3)) < 0.2, np.nan, random.normal(size=(runs, 3)))
    parts, forest = (
        list(itertools.pairwise(np.unique([0, runs, *random.integers(runs, size=9)]).tolist())),
        {},
    )
    for at in random.permutation(len(parts)):
        start, stop = parts[at]
        statistics.merge(forest, statistics.moments_of_range(0, start, [curves[start:stop]], edges))
    assert len(forest) == runs.bit_count()
    np.testing.assert_array_equal(
        statistics.total_moments(forest, 0, runs)[0], moments_of(curves, np.diff(edges) * 1.0)
    )


@pytest.mark.parametrize("runs", [*range(1, 20), 1000])
def test_moments_match_numpy_even_far_from_zero(runs):
    curves = 1e8 + np.random.default_rng(runs).normal(size=(runs, 2))
    with_means = np.column_stack([curves, curves @ [0.25, 0.75]])
    count, total, squares = moments_of(curves, np.array([1.0, 3.0]))
    assert (count == runs).all()
    np.testing.assert_allclose(total, with_means.sum(axis=0), rtol=1e-14)
    np.testing.assert_allclose(squares, runs * with_means.var(axis=0), rtol=1e-5)


def test_an_infinite_value_gives_an_infinite_mean():
    assert moments_of(np.array([[1.0], [-np.inf], [np.nan]]), np.ones(1))[:2].tolist() == [
        [2, 2],
        [-np.inf] * 2,
    ]
