"""A slippery corridor of ten cells, and a loop that drives an agent along it, in Cython."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport int32_t, int64_t

from pyrltab cimport interface as rl


cdef int32_t reset_corridor(double* _memory, const double* _random, int64_t* state) noexcept nogil:
    state[0] = 0
    return rl.PYRLTAB_CONTINUE


cdef int32_t step_corridor(
    double* memory, const double* random, int64_t action, int64_t* state, double* reward
) noexcept nogil:
    if random[0] >= memory[0]:
        state[0] = max(state[0] + 2 * action - 1, 0)
    reward[0] = -1.0
    return rl.PYRLTAB_TERMINATED if state[0] == 9 else rl.PYRLTAB_CONTINUE


reset = PyCapsule_New(<void*>reset_corridor, rl.PYRLTAB_RESET_CAPSULE, NULL)
step = PyCapsule_New(<void*>step_corridor, rl.PYRLTAB_STEP_CAPSULE, NULL)


def train(handle, int64_t steps):
    cdef rl.pyrltab_agent* agent = <rl.pyrltab_agent*>PyCapsule_GetPointer(
        handle.capsule, rl.PYRLTAB_AGENT_CAPSULE
    )
    if agent.version != rl.PYRLTAB_INTERFACE_VERSION:
        raise RuntimeError("this module was built for another version of pyrltab's interface")
    cdef int64_t _, action, next_state, state = 0, code = 0
    with nogil:
        for _ in range(steps):
            code = action = agent.act(agent.self, state)
            if action >= 0:
                next_state = max(state + 2 * action - 1, 0)
                code = agent.update(agent.self, state, action, -1.0, next_state, next_state == 9, False)
                state = next_state % 9
            if code < 0:
                break
    return code
