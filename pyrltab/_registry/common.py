"""What every agent keeps, whatever its rule. The engine has these as members of `agent` itself."""

import math
from typing import Any

from .schema import Family, Field, Shape, action, count, flag, record, state

STATES: Shape = ("states",)
PAIRS: Shape = ("states", "actions")
CELLS: Shape = ("cells",)
NO_STATE = {"default": -1, "low": -1}

STREAM = record("Stream", count("low", "u8", high=2**64 - 1), count("high", "u8", high=2**64 - 1))
SCHEDULE_STATE = record("ScheduleState", Field("ticks", low=0), Field("value", low=0))
PENDING_UPDATE = record(
    "PendingUpdate",  # a step that waits for the next value
    state("state", "i8", **NO_STATE),
    action("action", "i8"),
    Field("reward", may_overflow=True),
    Field("step_size", may_overflow=True),
    count("half", high=1),  # which of Double Q-learning's tables learns
)
GREEDY = record(
    "Greedy",  # what acting needs to know of a state, so that it seldom reads the whole row
    Field("top"),
    Field("rival"),  # no other legal action is worth more; infinite where the top is tied
    Field("action", "i4", shape=(2,)),  # the first two actions worth `top`, or the only one twice
    count("ties"),
)


def initial_values(spec: Any, shape: tuple[int, ...]) -> Any:
    return 0 if spec.is_linear else spec.initial  # pyrltab/agents/weights.py sets those of weights


def _uniform(spec: Any, shape: tuple[int, ...]) -> float:
    return 1 / shape[1]


COMMON = Family(
    "",
    params=(
        Field("gamma", low=0, high=1),
        flag("has_action_values"),
        flag("has_declared_legal"),
        flag("uses_ratios"),
        flag("needs_probability"),
        flag("on_policy_only"),
        flag("refuses_truncation"),
    ),
    counters=(
        Field("acting", STREAM),
        Field("world", STREAM),
        Field("planning", STREAM),  # for the rule's own draws
        Field("alpha", SCHEDULE_STATE),
        Field("explore", SCHEDULE_STATE),
        count("steps"),
        count("episodes"),
        state("state", "i8", **NO_STATE),  # where the open episode stands
        flag("in_world"),  # the open episode came from `learn`, which may go on with it
        count("episode_steps"),
        Field("episode_return", may_overflow=True),
        Field("held", PENDING_UPDATE, member="pending"),
        Field("td_error", default=math.nan, may_overflow=True),
    ),
    arrays=(
        Field("values", shape=CELLS, default=initial_values),
        Field("greedy", GREEDY, shape=STATES, role="derived", when=lambda spec: spec.keeps_summaries),
        Field(
            "last_best",  # only ever a guess
            "i4",
            shape=STATES,
            role="scratch",
            when=lambda spec: spec.is_control and spec.rule.storage == "OPEN_TABLE",
        ),
        Field("action_weights", shape=("actions",), role="scratch"),
        Field(
            "alpha_by_cell",
            SCHEDULE_STATE,
            lambda spec, shape: (0, spec.alpha.start),
            shape=lambda spec: (2, "cells") if "halves" in spec.fields else CELLS,
            when=lambda spec: spec.alpha.clock == "visit",
        ),
        Field(
            "explore_by_state",
            SCHEDULE_STATE,
            lambda spec, shape: (0, spec.explore.start),
            shape=STATES,
            when=lambda spec: spec.explore.clock == "visit",
        ),
        # These three are absent until some action is illegal.
        Field("legal", "?", True, shape=PAIRS, role="given"),
        Field("choices", "i4", shape=PAIRS, role="constant"),  # each state's legal actions, in order
        Field("n_legal", "i4", shape=STATES, role="constant"),
        Field("dead_end_values", shape=STATES, role="constant"),  # of the states with no legal action
        # An absent target is uniform over the legal actions, and an absent behaviour is the target.
        Field("target", "f8", _uniform, 0, 1 + 1e-9, shape=PAIRS, role="given"),
        Field("behavior", "f8", _uniform, 0, 1 + 1e-9, shape=PAIRS, role="given"),
        Field("cumulative", shape=PAIRS, role="constant"),  # of the policy that acts
        Field("alpha_early", role="constant", member="alpha_schedule.early"),
        Field("explore_early", role="constant", member="explore_schedule.early"),
    ),
    episodic=("state", "pending"),
)
