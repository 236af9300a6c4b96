"""A bandit whose arms drift, as C functions.

Its memory holds the number of arms, the drift and the noise. Then come three rows with an entry for each arm:
whether it was best at the latest pull, how far short of the best it was, and its mean now.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int32_t, int64_t, uint64_t

from agent cimport Stream
from portable cimport bits_of
from pyrltab.interface cimport PYRLTAB_CONTINUE, PYRLTAB_RESET_CAPSULE, PYRLTAB_STEP_CAPSULE
from streams cimport seed_stream, standard_normal


cdef int32_t reset_drifting(double* _memory, const double* _random, int64_t* state) noexcept nogil:
    state[0] = 0
    return PYRLTAB_CONTINUE


cdef int32_t step_drifting(
    double* memory, const double* random, int64_t action, int64_t* _state, double* reward
) noexcept nogil:
    cdef int64_t arm, arms = <int64_t>memory[0]
    cdef double* is_best = memory + 3
    cdef double* gaps = is_best + arms
    cdef double* means = gaps + arms
    cdef double top = means[0]
    cdef uint64_t seed = bits_of(random[0])
    cdef Stream stream
    seed_stream(&stream, &seed)
    reward[0] = means[action] + memory[2] * standard_normal(&stream)
    for arm in range(arms):
        top = max(top, means[arm])
    for arm in range(arms):
        is_best[arm], gaps[arm] = means[arm] == top, top - means[arm]
        means[arm] += memory[1] * standard_normal(&stream)
    return PYRLTAB_CONTINUE


def drifting():
    """Its reset and step, in capsules."""
    return (
        PyCapsule_New(<void*>reset_drifting, PYRLTAB_RESET_CAPSULE, NULL),
        PyCapsule_New(<void*>step_drifting, PYRLTAB_STEP_CAPSULE, NULL),
    )
