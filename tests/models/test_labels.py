import itertools
import pickle

import numpy as np
import pytest

from pyrltab.models.labels import Labels, align


def test_any_hashable_is_a_label():
    items = ["NA", "01", "1", 1, None, (2, "x"), frozenset({3})]
    labels = Labels(items)
    assert [labels.index(item) for item in items] == list(range(7))
    assert labels == items
    assert pickle.loads(pickle.dumps(labels)) == labels
    assert [] not in labels
    with pytest.raises(ValueError, match="'b' is not one of"):
        labels.index("b")


def test_repeated_and_unhashable_labels_are_refused():
    with pytest.raises(ValueError, match="'a' appears more than once"):
        Labels("aba")
    with pytest.raises(TypeError, match="hashable"):
        Labels([[1], [2]])


def test_a_huge_range_is_not_stored():
    labels = Labels.range(2 * 10**9, start=-1)
    assert labels.index(np.int64(1_999_999_998)) == 1_999_999_999
    assert labels.index(3.0) == 4
    assert not any(other in labels for other in (-2, 0.5, "0", float("nan"), None))
    assert len(repr(labels)) < 80


@pytest.mark.parametrize(
    ("items", "is_default"),
    [([0, 1], True), (np.arange(3), True), ([1, 0], False), ([1, 2], False), ([False, True], False)],
)
def test_only_zero_upwards_is_default(items, is_default):
    assert Labels(items).is_default is is_default


def test_a_product_matches_itertools():
    factors = range(-1, 2), "ab", Labels.product(range(2), range(2))
    labels, expected = Labels.product(*factors), list(itertools.product(*factors))
    assert list(labels) == [labels[at] for at in range(24)] == expected
    assert [labels.index(item) for item in expected] == list(range(24))
    assert labels == Labels(expected)
    assert hash(labels) == hash(Labels(expected))
    assert labels[-1] == expected[-1]
    assert (0, "a") not in labels


def test_an_oversized_product_is_refused():
    with pytest.raises(ValueError, match="too many"):
        Labels.product(*[range(10)] * 30)


def test_alignment_is_by_label_unless_one_side_has_none():
    assert align(Labels("ab"), Labels("cba"), "states").tolist() == [2, 1]
    assert align(Labels.range(2), Labels("ab"), "states") is None
    assert align(Labels.range(3), Labels([2, 0, 1]), "states").tolist() == [1, 2, 0]


@pytest.mark.parametrize("target", [Labels.range(3, start=-1), Labels("ab")])
def test_an_ambiguous_alignment_is_refused(target):
    with pytest.raises(ValueError, match="cannot be matched"):
        align(Labels.range(3), target, "states")
