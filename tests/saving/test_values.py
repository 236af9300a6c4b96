import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import json
import math
import uuid

import numpy as np
import pytest

import pyrltab as rl
from pyrltab.models.json_values import decode, encode
from pyrltab.schedules import Exponential, Linear, Polynomial


def round_trip(value, arrays=None):
    return decode(json.loads(json.dumps(encode(value, arrays))), arrays)


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 2**70, -0.0, 0.1 + 0.2, -math.inf, "1", b"\xff\x00", (), (1, ("a", None)), [1, (2,)]),
        frozenset({1}),
        {"type": "tuple", (0, 1): {"left": 0.25}},
        datetime.datetime(2020, 1, 2, 3, 4, 5, 6, datetime.UTC),
        datetime.date(2020, 1, 2),
        datetime.time(3, 4),
        datetime.timedelta(-1, 2, 3),
        np.datetime64("2020-01-02T03:04:05.000000006"),
        decimal.Decimal("1.50"),
        fractions.Fraction(1, 3),
        uuid.UUID(int=7),
        Linear(1, 0.1, 50, by="episode"),
        rl.EpsilonGreedy(Exponential(1, 0.99, 0.01)),
        rl.Softmax(Polynomial(1, 0.5, scale=3, by="visit")),
        rl.UCB(1.5),
    ],
    ids=repr,
)
def test_values_keep_their_type(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize("arrays", [None, {}], ids=["inline", "apart"])
def test_labels_and_arrays(arrays):
    cases = [[5, 3], [2**70, 1], [True, 2], [(0, 1), (1, 0)], [(0, 1), (2,)], [(0, True)], [()], ["a", 1.5]]
    for labels in [*map(rl.Labels, cases), rl.Labels.range(2**30, -4)]:
        assert repr(round_trip(labels, arrays)) == repr(labels)
    product = round_trip(rl.Labels.product(range(30_000), range(30_000), keys=["x", "y"]), arrays)
    assert product.index({"x": 2, "y": 5}) == 60_005
    for array in np.eye(2, dtype=bool), np.array([[0.1, -np.inf]]), np.zeros((0, 2), np.int32):
        np.testing.assert_array_equal(round_trip(array, arrays), array, strict=True)


def test_lookalikes_return_as_plain_equal_values():
    cell, move = collections.namedtuple("Cell", "row column"), enum.IntEnum("Move", "UP")
    loaded = round_trip([cell(1, 2), move.UP, np.int8(3), np.float32(0.5), np.str_("a"), np.True_])
    assert repr(loaded) == "[(1, 2), 1, 3, 0.5, 'a', True]"


@pytest.mark.parametrize(
    "value", [enum.Enum("Colour", "RED").RED, dataclasses.make_dataclass("Cell", [])(), np.longdouble(1) * 1j]
)
def test_what_needs_code_is_refused(value):
    with pytest.raises(TypeError, match=r"cannot save.*use pickle"):
        encode((1, value))


def test_an_unknown_type_is_not_built():
    with pytest.raises(ValueError, match="unknown type 'Path'"):
        decode({"type": "Path", "value": "."})
