import numpy as np
import pytest
from model_helpers import row

import pyrltab as rl
from pyrltab.envs import GridWorld


def test_the_cliff_is_gymnasiums():
    ours, theirs = rl.envs.CliffWalking(), rl.MDP.from_gymnasium("CliffWalking-v1")
    for name in ("probability", "next_state", "reward", "terminated"):
        assert (getattr(ours.outcomes, name) == getattr(theirs.outcomes, name))[: 47 * 4].all()
    assert (ours.start == theirs.start).all()


@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [("cliff-walking", 1, -13), ("windy-gridworld", 1, -15), ("dyna-maze", 0.95, 0.95**13)],
)
def test_shortest_paths(name, gamma, value):
    assert rl.solve(rl.envs.make(name), gamma).start_value == pytest.approx(value)


def test_the_five_by_five_grid():
    env = rl.envs.GridWorld5x5()
    random = rl.evaluate(env, np.full((25, 4), 0.25), 0.9)
    assert random.v[:5] == pytest.approx([3.3, 8.8, 4.4, 5.3, 1.5], abs=0.05)
    assert rl.solve(env, 0.9).v[:5] == pytest.approx([21.9775, 24.4194, 21.9775, 19.4194, 17.4775], abs=1e-4)


def test_the_four_by_four_grid():
    values = rl.evaluate(rl.envs.GridWorld4x4(), np.full((16, 4), 0.25), 1).v
    assert values[:8] == pytest.approx([0, -14, -20, -22, -14, -18, -20, -20])


def test_wind_adds_to_the_move_and_the_sum_is_clipped():
    env, wind = rl.envs.WindyGridWorld(), [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
    for r, c in set(env.states) - {(3, 7)}:
        for action, (down, right) in zip(env.actions, env.moves, strict=True):
            cell = np.clip(r + down - wind[c], 0, 6), np.clip(c + right, 0, 9)
            assert row(env, (r, c), action) == {(cell, -1, cell == (3, 7)): 1}


def test_a_wall_stops_the_wind():
    assert row(GridWorld([".", "#", ".", "S"], wind=[10**9]), (3, 0), "left") == {((2, 0), -1, False): 1}


def test_slip_walls_and_rewards():
    env = GridWorld([".#.", "xSG"], slip=0.2, rewards={"G": 5, "x": -9}, goals="Gx", bump_reward=-2)
    expected = {((1, 1), -2, False): 0.8, ((1, 0), -9, True): 0.1, ((1, 2), 5, True): 0.1}
    assert row(env, (1, 1), "up") == pytest.approx(expected)


def test_a_cliff_leads_to_any_start():
    env = GridWorld("SCS", cliffs="C", rewards={"C": -7})
    assert row(env, (0, 0), "right") == {((0, 0), -7, False): 0.5, ((0, 2), -7, False): 0.5}
    assert env.reachable.tolist() == [True, False, True]


def test_a_grid_prints_itself_and_a_policy():
    env = GridWorld("\r\n  S#G \r\n  ...\r\n")
    assert str(env) == "S#G\n..."
    assert env.render({(0, 0): "down", (1, 0): "right", (1, 1): "right", (1, 2): "up"}) == "v#G\n>>^"
    assert env.shape == (2, 3)
    assert env.positions.tolist() == [list(cell) for cell in env.states]


@pytest.mark.parametrize(
    ("layout", "options", "message"),
    [
        ("S..\n.G", {}, "ragged: row 1 has 2 cells"),
        ("S.\n?G", {}, r"'\?' at row 1, column 0"),
        ("S G", {}, "' ' at row 0, column 1"),
        ("", {}, "empty"),
        ("#G", {}, "no cell to start on"),
        ("SG", {"slip": 2}, "slip"),
        ("SG", {"wind": [1]}, "wind must have shape"),
        ("SG", {"rewards": {"goal": 1}}, "one character"),
        ("SG", {"rewards": {"G": np.nan}}, r"rewards\['G'\]"),
        ("SA", {"jumps": {"A": ("a", 1)}}, "needs one open cell 'a'"),
    ],
)
def test_a_bad_map_is_named(layout, options, message):
    with pytest.raises(ValueError, match=message):
        GridWorld(layout, **options)


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        (["XXXX", "Xo X", "X *X"], {"walls": "X", "floor": " ", "starts": "o", "goals": "*"}),
        ("\n    +--+\n    |S |\n    | G|\n    ", {"walls": "+-|", "floor": " "}),
        ("1111\n1S01\n10G1", {"walls": "1", "floor": "0"}),
    ],
)
def test_other_peoples_characters(layout, options):
    env, usual = GridWorld(layout, **options), GridWorld(["####", "#S.#", "#.G#"])
    assert np.array_equal(env.walls, usual.walls)
    assert np.array_equal(env.outcomes.next_state, usual.outcomes.next_state)
    assert rl.solve(env, 1).start_value == pytest.approx(-2)


def test_spaces_at_the_edge_of_a_map_can_be_floor():
    assert (
        GridWorld([" S ", "   ", " G "], floor=" ").shape
        == GridWorld("   \nS G\n   ", floor=" ").shape
        == (3, 3)
    )
    with pytest.raises(ValueError, match="cells or indentation"):
        GridWorld(" S\n G", floor=" ")
    with pytest.raises(ValueError, match="'G' is in both floor= and goals="):
        GridWorld("S.G", floor=".G")
