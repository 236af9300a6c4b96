"""The learning engine. It is one C file, so that rules inline into drivers; each part is its own include."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetPointer, PyCapsule_New, PyCapsule_SetContext
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memmove, memset

from agent cimport *
from dials cimport *
from policies cimport *
from portable cimport *
from pyrltab.interface cimport *
from runs cimport *
from sampling cimport *
from scalar cimport *
from schedule cimport *
from streams cimport *

import numpy as np

from pyrltab.models.env import bad_reward


cdef extern from "cpu.h":
    bint rl_has_avx2()
    bint rl_has_avx512()


cdef object ndarray = np.ndarray
cdef int64_t ENDLESS = 1LL << 62

RULES = {
    "q-learning": Q_LEARNING,
    "sarsa": SARSA,
    "expected-sarsa": EXPECTED_SARSA,
    "td": TD_ZERO,
    "double-q-learning": DOUBLE_Q_LEARNING,
    "differential-q-learning": DIFFERENTIAL_Q_LEARNING,
    "differential-sarsa": DIFFERENTIAL_SARSA,
    "td-lambda": TD_LAMBDA,
    "sarsa-lambda": SARSA_LAMBDA,
    "q-lambda": Q_LAMBDA,
    "n-step-td": N_STEP_TD,
    "n-step-sarsa": N_STEP_SARSA,
    "tree-backup": TREE_BACKUP,
    "monte-carlo": MONTE_CARLO,
    "off-policy-control": OFF_POLICY_CONTROL,
    "lambda-return": LAMBDA_RETURN,
    "dyna-q": DYNA_Q,
    "prioritized-sweeping": PRIORITIZED_SWEEPING,
    "rollout": ROLLOUT,
}
LANE_RULES = frozenset(name for name, rule in RULES.items() if rule <= DIFFERENTIAL_SARSA)
MOST_LANES = MAX_LANES
MOST_LANE_ACTIONS = MAX_LANE_ACTIONS
ACTING = {"epsilon-greedy": EPSILON_GREEDY, "softmax": SOFTMAX, "ucb": UPPER_BOUND, "fixed": FIXED_POLICY}
TRACES = {"accumulating": ACCUMULATING, "replacing": REPLACING, "dutch": DUTCH}
MODELS = {"counts": EVERY_OUTCOME, "recent": RECENT_OUTCOMES, "last": LAST_OUTCOME}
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
    OUT_OF_MEMORY: "out of memory",
    SIMULATOR_FAILED: "simulator failed",
    SIMULATOR_STATE: "simulator state",
    SIMULATOR_REWARD: "simulator reward",
}
cdef dict REFUSALS = {
    PYRLTAB_BAD_STATE: "state",
    PYRLTAB_BAD_ACTION: "action",
    PYRLTAB_BAD_REWARD: "reward",
    PYRLTAB_NO_LEGAL_ACTION: "no legal action",
    PYRLTAB_CANNOT_TRUNCATE: "truncated",
}
SHARED_ARRAYS = frozenset(
    ("legal", "choices", "n_legal", "target", "behavior", "cumulative", "alpha_early", "explore_early")
)


def supported_tiers():
    """The instruction sets that this machine can run, slowest first."""
    return ["baseline"] + ["avx2"] * rl_has_avx2() + ["avx512"] * rl_has_avx512()


include "values.pxi"
include "acting.pxi"
include "rules/one_step.pxi"
include "rules/traces.pxi"
include "rules/episode.pxi"
include "rules/n_step.pxi"
include "rules/monte_carlo.pxi"
include "rules/queue.pxi"
include "rules/model.pxi"
include "rules/planning.pxi"
include "rules/rollout.pxi"
include "dispatch.pxi"
include "curves.pxi"
include "simulators.pxi"
include "replay.pxi"
include "interaction.pxi"
include "stepwise.pxi"
include "reading.pxi"
include "arrays.pxi"
include "core.pxi"
include "worlds.pxi"
include "lesson.pxi"
include "scenarios.pxi"
include "batch.pxi"
