"""Each kind of features against its definition, and what it refuses."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import sparse

import pyrltab as rl
from pyrltab.features import Aggregate, Fourier, Matrix, Polynomial, RadialBasis, Tiles

RANGE = {"low": [-1, 0, 10], "high": [1, 5, 12]}
UNIT = np.random.default_rng(0).random((200, 3))
POINTS = RANGE["low"] + UNIT * [2, 5, 2]


def digits(side):
    return np.array(list(itertools.product(range(side), repeat=3)))


@pytest.mark.parametrize(
    ("basis", "expected"),
    [
        (Fourier(6, **RANGE), np.cos(np.pi * UNIT @ digits(7).T)),
        (Polynomial(3, **RANGE), (UNIT[:, None] ** digits(4)).prod(axis=2)),
        (RadialBasis(4, width=0.5, **RANGE), np.exp(-2 * ((3 * UNIT[:, None] - digits(4)) ** 2).sum(axis=2))),
    ],
    ids=["fourier", "polynomial", "radial"],
)
def test_dense_bases(basis, expected):
    np.testing.assert_allclose(basis.matrix(POINTS), expected, atol=1e-13)
    corner = basis.matrix([[1, 5, 12]])
    np.testing.assert_array_equal(basis.matrix([[3, 1e300, 13]]), corner)
    longest = max((expected**2).sum(axis=1).max(), (corner**2).sum())
    assert longest * (1 - 1e-6) <= basis.norm <= longest * 1.05


def test_tiles_are_grids_shifted_by_odd_steps():
    found = Tiles(8, [4, 2, 3], **RANGE).matrix(POINTS).indices.reshape(-1, 8)
    for tiling in range(8):
        cell = (UNIT * [4, 2, 3] + tiling * np.array([1, 3, 5]) % 8 / 8).astype(int)
        np.testing.assert_array_equal(found[:, tiling], np.ravel_multi_index((tiling, *cell.T), (8, 5, 3, 4)))


@pytest.mark.parametrize("tilings", [1, 3, 6, 8, 15, 32])
def test_no_two_tilings_share_an_edge_in_any_dimension(tilings):
    for line in np.eye(3):
        steps = (np.arange(2 * tilings) + 0.5) / (2 * tilings)
        X = Tiles(tilings, 2, low=[0] * 3, high=1).matrix(np.outer(steps, line))
        assert ((X[:-1] * X[1:]).sum(axis=1) == tilings - 1).all()


def test_hashing_spreads_tiles_as_chance_would():
    tiles = Tiles(4, 1000, max_features=4000, **RANGE)
    assert tiles.is_hashed
    X = tiles.matrix(RANGE["low"] + digits(10) * [0.01, 0.025, 0.01])
    assert (X.sum(axis=1) == 4).all()
    assert (X.sum(axis=0) > 0).mean() == pytest.approx(1 - np.exp(-1), abs=0.03)


@pytest.mark.parametrize(
    "features",
    [
        Tiles(4, [2, 3]),
        Fourier(2, low=[0, None]),
        RadialBasis(3, norm=2),
        Aggregate(np.arange(48) // 5),
        Matrix(np.random.default_rng(0).normal(size=(48, 3))),
        Matrix(sparse.random(48, 30, 0.1, random_state=0), norm=1),
    ],
    ids=repr,
)
def test_features_are_saved_with_their_agent(features, tmp_path):
    env, agent = rl.envs.CliffWalking(), rl.SarsaLambda(gamma=0.9, features=features, seed=0)
    agent.learn(env, steps=150)
    agent.save(tmp_path / "agent")
    copies = rl.load(tmp_path / "agent"), pickle.loads(pickle.dumps(agent))
    for one in agent, *copies:
        one.learn(env, steps=150)
        assert one.features == agent.features
        assert one.fresh().features == features
        np.testing.assert_array_equal(one.weights, agent.weights)
    X = agent.features._rows(env.states)
    np.testing.assert_allclose(X @ agent.weights, np.where(env.legal, agent.q, X @ agent.weights), atol=1e-9)


def test_alpha_is_the_share_of_the_way_to_the_target():
    for features in Tiles(8, low=[0], high=[1]), Fourier(4, low=[0], high=[1]):
        agent = rl.TD(gamma=1, alpha=0.25, features=features, initial=2.0)
        agent.update([0.0], 0, 10.0, [1.0], True)
        assert agent.value([0.0]) == pytest.approx(4)


WALK = rl.envs.RandomWalk()


def learn(env=WALK, kind=rl.Sarsa, **options):
    kind(gamma=0.9, **options).learn(env, steps=10)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: learn(features=np.ones((5, 2))), "5 rows, but there are 7 states"),
        (lambda: learn(features=np.ones(7)), "a column for each feature"),
        (lambda: learn(features=[[1.0], [np.nan]]), "row 1 holds nan"),
        (lambda: learn(features=sparse.coo_array([[1, 0], [0, np.inf]])), "row 1 holds inf"),
        (lambda: learn(features=np.zeros((7, 2))), "all 0"),
        (lambda: learn(features=Tiles), "not the class"),
        (lambda: learn(features=lambda state: [state]), "cannot be a function"),
        (lambda: learn(features=Aggregate([0.5] * 7)), "whole number"),
        (lambda: learn(features=Tiles(low=[0, 0], high=[1, 1])), "2 dimensions, but the states have 1"),
        (lambda: learn(features=Tiles(low=1, high=1)), "less than high"),
        (lambda: learn(features=Tiles(), alpha=None), "states share weights"),
        (lambda: learn(features=Tiles(), states="any"), "not both"),
        (lambda: learn(features=Tiles(), initial=np.zeros(7)), "weights have shape"),
        (lambda: learn(features=RadialBasis(), initial=1), "cannot give every state the value 1"),
        (lambda: learn(kind=rl.SarsaLambda, features=Fourier(2), trace="replacing"), "0 or 1"),
        (lambda: learn(kind=rl.DynaQ, features=Tiles()), "DynaQ keeps a table"),
        (lambda: learn(kind=rl.DoubleQLearning, features=Tiles()), "cannot take features"),
        (lambda: learn(rl.envs.MaximizationBias(), features=Tiles()), "states that are numbers"),
        (lambda: learn("CartPole-v1", features=Tiles()), "dimension 1 of the observation is unbounded"),
        (lambda: learn("MountainCar-v0", features=np.eye(3)), "Tiles"),
        (lambda: learn("MountainCar-v0", features=Tiles(), explore=rl.UCB()), "UCB counts"),
        (lambda: learn("MountainCar-v0"), "features="),
        (lambda: learn("Acrobot-v1", features=Fourier(100)), r"101\*\*6 features"),
        (lambda: rl.Sarsa(gamma=1).weights, "give it features="),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises((ValueError, TypeError, AttributeError, rl.TooLargeError), match=words):
        call()


def test_the_default_trace_follows_the_features():
    grid = {"features": [Tiles(), Fourier(2)]}
    assert rl.sweep(rl.SarsaLambda(gamma=1), WALK, grid=grid, runs=1, steps=5).steps == 10
    assert rl.SarsaLambda(gamma=1, features=Fourier(2)).fresh(features=Tiles()).trace == "replacing"
    assert (
        rl.SarsaLambda(gamma=1, features=Fourier(2), trace="dutch").fresh(features=Tiles()).trace == "dutch"
    )


def test_a_checkpoint_changes_no_result(tmp_path):
    agent, request = (
        rl.TD(gamma=1, features=Tiles()),
        {"runs": 2, "steps": 300, "seed": 0, "keep_tables": True},
    )
    saved = rl.sweep(agent, WALK, checkpoint=tmp_path / "checkpoint", **request)
    np.testing.assert_array_equal(saved.tables, rl.sweep(agent, WALK, **request).tables)
