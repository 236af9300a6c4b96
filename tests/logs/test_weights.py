"""A row of weight n counts as n rows."""

import numpy as np
import pytest
from logged import log_of, random_log
from numpy.testing import assert_allclose

import pyrltab as rl

FUNNEL = {"state": ["visit"] * 3, "next_state": ["buy", "leave", "call"], "reward": [1, 0, None]}
ENDINGS = {"terminal": ["buy", "leave", "call"]}


def weighted(log, weight):
    columns = log.state, log.action, log.reward, log.next_state, log.terminated, log.truncated
    return rl.Experience.from_arrays(*columns, n_states=log.n_states, weight=weight)


@pytest.mark.parametrize("n_states", [30, 1100])
@pytest.mark.parametrize("scale", [1, 0.001])
def test_weighted_episodes_are_repeated_episodes(n_states, scale):
    log = random_log(0, rows=n_states, n_states=n_states, ending=0.3, cutting=0.3).episodes[:-1]
    times = np.random.default_rng(0).integers(1, 5, len(log.episodes))
    repeated = log.episodes[np.repeat(np.arange(len(times)), times)]
    counted = weighted(log, scale * np.repeat(times, log.episodes.lengths))
    assert counted.dead_ends.any()
    assert_allclose(counted.counts, scale * repeated.counts)
    assert_allclose(counted.behavior_policy(), repeated.behavior_policy())
    for batch in (rl.batch_td, rl.batch_mc):
        assert_allclose(batch(counted, 0.9), batch(repeated, 0.9), atol=1e-6)
    ours, theirs = counted.to_mdp(), repeated.to_mdp()
    assert_allclose(ours.start, theirs.start)
    for name in ("probability", "next_state", "reward"):
        assert_allclose(getattr(ours.outcomes, name), getattr(theirs.outcomes, name), atol=1e-6)


@pytest.mark.parametrize(("heading", "options"), [("count", {}), ("Weight", {}), ("n", {"weight": "n"})])
def test_a_column_of_counts(heading, options):
    log = rl.Experience.from_table(FUNNEL | {heading: [10, 990, 0]}, **ENDINGS, **options)
    assert (log.weight.tolist(), log.counts.sum()) == ([10, 990], 1000)
    assert rl.solve(log.to_mdp(min_count=1000), 1).start_value == pytest.approx(0.01)


def test_weights_are_saved_exported_and_joined(tmp_path):
    plain = log_of((0, 0, 1, 1, 1))
    log = weighted(plain, [2.5])
    log.save(tmp_path / "log.rl")
    assert rl.load(tmp_path / "log.rl").weight.tolist() == [2.5]
    assert rl.Experience.from_table(log.to_columns()).weight.tolist() == [2.5]
    assert ((plain + log).weight.tolist(), (plain + plain).weight) == ([1, 2.5], None)


@pytest.mark.parametrize(
    "use",
    [
        lambda log: log.episodes,
        lambda log: log.split(0.5),
        lambda log: log.returns(1),
        lambda log: rl.estimate(log, None, 1),
        lambda log: rl.QLearning(gamma=1).replay(log),
        lambda log: rl.batch_mc(log, 1),
    ],
)
def test_what_needs_single_episodes_refuses(use):
    with pytest.raises(ValueError, match="weight"):
        use(log_of((0, 0, 0, 1, 0), (1, 0, 1, 2, 1), (1, 0, 0, 2, 1), weight=[10, 3, 7]))


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"count": [1, -1, 0]}, "row 2, column 'count': it must not be negative"),
        ({"count": [1, None, 0]}, "row 2, column 'count': the cell is empty"),
        ({"count": [0, 0, 0]}, "0 in every row"),
        ({"count": [1, 1, 0], "weight": [70, 80, 0]}, "say which"),
    ],
)
def test_bad_weights(counts, message):
    with pytest.raises(ValueError, match=message):
        rl.Experience.from_table(FUNNEL | counts, **ENDINGS)


@pytest.mark.parametrize("column", [{"weight": [70, 70]}, {"count": [4500, 5200]}])
def test_a_patients_weight_or_blood_count_is_not_taken_for_one(column):
    visits = {"episode": [1, 1], "state": ["ill", "well"], "reward": [0, 1]} | column
    with pytest.raises(ValueError, match="weight=False"):
        rl.Experience.from_table(visits, ends="terminated")
    assert rl.Experience.from_table(visits, ends="terminated", weight=False).weight is None


def moves(state, next_state, reward, done):
    return {"state": list(state), "next_state": list(next_state), "reward": reward, "done": done}


@pytest.mark.parametrize("heading", ["weight", "count"])
@pytest.mark.parametrize(
    ("columns", "weight", "sign"),
    [
        (moves("aa", "bb", [1, 1], [1, 1]), [50, 150], "same transition and reward"),
        (moves("aa", "bc", [1, 0], [1, 1]), [70.5, 80], "fraction"),
        (moves("aa", "bc", [1, 0], [1, 1]), [0, 2], "0 beside a reward"),
        (moves("aba", "bcc", [1, 2, 1], [0, 1, 1]), [70, 70, 120], "follow one another"),
        (moves("aa", "bc", [1, 0], [1, 1]) | {"date": ["2024-01-01"] * 2}, [70, 80], "times"),
        ({"state": list("ab"), "reward": [1, 2], "done": [0, 1]}, [70, 70], "follow one another"),
        (moves("a" * 30, "b" * 30, np.arange(30) / 7, [1] * 30), list(range(60, 90)), "never 1"),
    ],
)
def test_a_table_that_was_not_aggregated_is_asked_about(heading, columns, weight, sign):
    with pytest.raises(ValueError, match=f"{sign}.*weight=False"):
        rl.Experience.from_table(columns | {heading: weight})
    named = rl.Experience.from_table(columns | {heading: weight}, weight=heading)
    found = rl.Experience.from_table(columns | {"row_weight": weight})
    assert named.weight.tolist() == found.weight.tolist() == list(filter(None, weight))


@pytest.mark.parametrize("heading", ["weight", "count"])
def test_aggregated_rows_need_no_keyword(heading):
    funnel = moves("vvcc", "lcbl", [0, 0, 1, 0], [1, 0, 1, 1]) | {heading: [900, 100, 30, 70]}
    log = rl.Experience.from_table(funnel)
    assert rl.batch_td(log, 1)[log.states.index("v")] == pytest.approx(0.03)
    pulls = {"action": list("xx"), "reward": [1, 0], heading: [10, 30]}
    assert rl.batch_td(rl.Experience.from_table(pulls, state=False), 1).tolist() == [0.25]


def test_counted_rows_start_where_their_episodes_do():
    rows = {"state": ["visit", "visit", "cart", "cart"], "next_state": ["cart", "leave", "buy", "leave"]}
    log = rl.Experience.from_table(
        rows | {"reward": [0, 0, 1, 0], "count": [100, 900, 30, 70]}, terminal="never-left"
    )
    assert rl.solve(log.to_mdp(), 1).start_value == pytest.approx(0.03)
