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
