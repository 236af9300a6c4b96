"""The learning engine. It is one C file, so that rules inline into drivers; each part is its own include."""

from libc.stdint cimport int64_t

from agent cimport (
    DIVERGED, EPISODE_TOO_LONG, OUT_OF_MEMORY, PAST_HORIZON, REWARD_OUT_OF_RANGE, SIMULATOR_FAILED,
    SIMULATOR_OBSERVATION, SIMULATOR_REWARD, SIMULATOR_STATE, TRUNCATED_AVERAGE, TRUNCATED_LATE,
)
from pyrltab.interface cimport (
    PYRLTAB_BAD_ACTION, PYRLTAB_BAD_REWARD, PYRLTAB_BAD_STATE, PYRLTAB_CANNOT_TRUNCATE,
    PYRLTAB_NO_LEGAL_ACTION,
)
from runs cimport MAX_LANES, MAX_LANE_ACTIONS, MAX_LANE_SEATS
from schedule cimport (
    BY_EPISODE, BY_STEP, BY_VISIT, CONSTANT, EXPONENTIAL, LINEAR, NEVER, POLYNOMIAL, RECIPROCAL,
)

import numpy as np

from pyrltab._models import as_key
from pyrltab.models.env import bad_reward


cdef extern from "cpu.h":
    bint rl_has_avx2()
    bint rl_has_avx512()


cdef object ndarray = np.ndarray
cdef int64_t ENDLESS = 1LL << 62

MOST_LANES = MAX_LANES
MOST_LANE_ACTIONS = MAX_LANE_ACTIONS
MOST_LANE_SEATS = MAX_LANE_SEATS
SHAPES = {
    "constant": CONSTANT,
    "linear": LINEAR,
    "exponential": EXPONENTIAL,
    "polynomial": POLYNOMIAL,
    "reciprocal": RECIPROCAL,
}
CLOCKS = {"never": NEVER, "step": BY_STEP, "episode": BY_EPISODE, "visit": BY_VISIT}
FAULTS = {
    DIVERGED: "diverged",
    EPISODE_TOO_LONG: "episode too long",
    TRUNCATED_AVERAGE: "truncated",
    TRUNCATED_LATE: "truncated late",
    OUT_OF_MEMORY: "out of memory",
    SIMULATOR_FAILED: "simulator failed",
    SIMULATOR_STATE: "simulator state",
    SIMULATOR_REWARD: "simulator reward",
    SIMULATOR_OBSERVATION: "simulator observation",
    REWARD_OUT_OF_RANGE: "reward out of range",
    PAST_HORIZON: "past horizon",
}
cdef dict REFUSALS = {
    PYRLTAB_BAD_STATE: "state",
    PYRLTAB_BAD_ACTION: "action",
    PYRLTAB_BAD_REWARD: "reward",
    PYRLTAB_NO_LEGAL_ACTION: "no legal action",
    PYRLTAB_CANNOT_TRUNCATE: "truncated",
}


def supported_tiers():
    """The instruction sets that this machine can run, slowest first."""
    return ["baseline"] + ["avx2"] * rl_has_avx2() + ["avx512"] * rl_has_avx512()


# Those with no folder are made from the templates of the same names by generate.py.
include "values/table.pxi"
include "values/greedy.pxi"
include "values/traces.pxi"
include "values/features.pxi"
include "values/observations.pxi"
include "values/linear.pxi"
include "values/linear_traces.pxi"
include "values/reading.pxi"
include "values/growing.pxi"
include "explore/policy.pxi"
include "explorers.pxi"
include "rules.pxi"
include "state/arrays.pxi"
include "binding.pxi"
include "state/core.pxi"
include "drivers/steps.pxi"
include "drivers/curves.pxi"
include "drivers/stability.pxi"
include "drivers/simulators.pxi"
include "drivers/replay.pxi"
include "drivers/interaction.pxi"
include "loops.pxi"
include "drivers/stepwise.pxi"
include "drivers/worlds.pxi"
include "drivers/learn.pxi"
include "drivers/templates.pxi"
include "drivers/batch.pxi"
include "drivers/likelihood.pxi"
include "drivers/play.pxi"
include "drivers/match.pxi"
include "drivers/matches.pxi"
