# Calling an environment that is a pair of functions, and checking what it answers.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from agent cimport (
    ANY_RULE, NO_STATE, SIMULATOR_FAILED, SIMULATOR_OBSERVATION, SIMULATOR_REWARD, SIMULATOR_STATE, Agent,
    Rule, Step, Stream, uses_linear,
)
from portable cimport rarely, usually
from pyrltab.interface cimport (
    PYRLTAB_CONTINUE, PYRLTAB_TERMINATED, PYRLTAB_TRUNCATED, pyrltab_box_reset, pyrltab_box_step,
    pyrltab_reset, pyrltab_step,
)
from scalar cimport unit
from streams cimport draw


cdef struct Simulator:
    void* reset  # these take an observation in place of a state, if there is one
    void* step
    double* memory
    double* random
    int64_t n_random
    int64_t n_step_random  # how many of them a step needs
    double* observation


cdef inline void deal_random(const Simulator* simulator, int64_t count, Stream* world) noexcept nogil:
    cdef int64_t index
    for index in range(count):
        simulator.random[index] = unit(draw(world))


cdef inline bint observes(Rule rule, const Agent* agent) noexcept nogil:
    return (rule == ANY_RULE or uses_linear(rule)) and agent.is_continuous


cdef inline bint simulator_obeyed(
    Rule rule, Agent* agent, bint known, int32_t status, int64_t state
) noexcept nogil:
    if rarely(not known):
        fail(agent, SIMULATOR_FAILED, status)
    elif observes(rule, agent):
        if usually(state != NO_STATE):
            return True
        fail(agent, SIMULATOR_OBSERVATION, 0)
    elif rarely(<uint64_t>state >= <uint64_t>agent.n_states):
        fail(agent, SIMULATOR_STATE, state)
    else:
        return True
    return False


cdef inline int64_t start_simulator(
    Rule rule, Agent* agent, const Simulator* simulator, Stream* world
) noexcept nogil:
    cdef int64_t state = NO_STATE
    cdef int32_t status
    deal_random(simulator, simulator.n_random, world)
    if observes(rule, agent):
        status = (<pyrltab_box_reset>simulator.reset)(
            simulator.memory, simulator.random, simulator.observation
        )
        state = state_after(agent, agent.linear.newest, simulator.observation)
    else:
        status = (<pyrltab_reset>simulator.reset)(simulator.memory, simulator.random, &state)
    return state if simulator_obeyed(rule, agent, status == PYRLTAB_CONTINUE, status, state) else NO_STATE


cdef inline bint step_simulator(
    Rule rule, Agent* agent, const Simulator* simulator, Stream* world, Step* step, bint* truncated
) noexcept nogil:
    cdef int64_t state = step.state
    cdef double reward = 0.0
    cdef int32_t status
    deal_random(simulator, simulator.n_step_random, world)
    if observes(rule, agent):
        status = (<pyrltab_box_step>simulator.step)(
            simulator.memory, simulator.random, step.action, simulator.observation, &reward
        )
        state = state_after(agent, state, simulator.observation)
    else:
        status = (<pyrltab_step>simulator.step)(
            simulator.memory, simulator.random, step.action, &state, &reward
        )
    if not simulator_obeyed(rule, agent, PYRLTAB_CONTINUE <= status <= PYRLTAB_TRUNCATED, status, state):
        return False
    if rarely(not fabs(reward) < INFINITY):
        fail(agent, SIMULATOR_REWARD, step.state)
        return False
    step.next_state, step.reward, step.terminated = state, reward, status == PYRLTAB_TERMINATED
    truncated[0] = status == PYRLTAB_TRUNCATED
    return True
