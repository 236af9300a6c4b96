"""The learning engine. It is one C file, so that rules inline into drivers; each part is its own include."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.dict cimport PyDict_GetItemWithError
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetPointer, PyCapsule_New, PyCapsule_SetContext
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport INFINITY, NAN, fabs, isnan, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memmove, memset

from agent cimport *
from policies cimport *
from portable cimport *
from pyrltab.interface cimport *
from runs cimport *
from sampling cimport *
from scalar cimport *
from schedule cimport *
from schedule_state cimport *
from streams cimport *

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
