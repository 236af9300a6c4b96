# Calling an environment that is a pair of functions, and checking what it answers.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from agent cimport NO_STATE, SIMULATOR_FAILED, SIMULATOR_REWARD, SIMULATOR_STATE, Agent, Step, Stream
from portable cimport rarely
from pyrltab.interface cimport (
    PYRLTAB_CONTINUE, PYRLTAB_TERMINATED, PYRLTAB_TRUNCATED, pyrltab_reset, pyrltab_step,
)
from scalar cimport unit
from streams cimport draw


cdef struct Simulator:
    pyrltab_reset reset
    pyrltab_step step
    double* memory
    double* random
    int64_t n_random


cdef inline void deal_random(const Simulator* simulator, Stream* world) noexcept nogil:
    cdef int64_t index
    for index in range(simulator.n_random):
        simulator.random[index] = unit(draw(world))


cdef inline bint simulator_obeyed(Agent* agent, bint known, int32_t status, int64_t state) noexcept nogil:
    if rarely(not known):
        fail(agent, SIMULATOR_FAILED, status)
    elif rarely(<uint64_t>state >= <uint64_t>agent.n_states):
        fail(agent, SIMULATOR_STATE, state)
    else:
        return True
    return False


cdef inline int64_t start_simulator(Agent* agent, const Simulator* simulator, Stream* world) noexcept nogil:
    cdef int64_t state = NO_STATE
    deal_random(simulator, world)
    cdef int32_t status = simulator.reset(simulator.memory, simulator.random, &state)
    return state if simulator_obeyed(agent, status == PYRLTAB_CONTINUE, status, state) else NO_STATE


cdef inline bint step_simulator(
    Agent* agent, const Simulator* simulator, Stream* world, Step* step, bint* truncated
) noexcept nogil:
    cdef int64_t state = step.state
    cdef double reward = 0.0
    deal_random(simulator, world)
    cdef int32_t status = simulator.step(simulator.memory, simulator.random, step.action, &state, &reward)
    if not simulator_obeyed(agent, PYRLTAB_CONTINUE <= status <= PYRLTAB_TRUNCATED, status, state):
        return False
    if rarely(not fabs(reward) < INFINITY):
        fail(agent, SIMULATOR_REWARD, step.state)
        return False
    step.next_state, step.reward, step.terminated = state, reward, status == PYRLTAB_TERMINATED
    truncated[0] = status == PYRLTAB_TRUNCATED
    return True
