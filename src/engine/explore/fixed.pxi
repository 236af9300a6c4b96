# A policy that is given. The target is the one being valued, and the behaviour the one that acts.

from libc.stdint cimport int64_t, uint64_t

from agent cimport Agent, Step, Storage
from policies cimport count_legal, fixed_policy_action, nth_legal
from portable cimport usually


cdef inline double target_probability(const Agent* agent, int64_t state, int64_t action) noexcept nogil:
    if agent.target == NULL:
        return 1.0 / count_legal(agent, state)
    return agent.target[pair_of(agent, state, action)]


cdef inline double importance_ratio(const Agent* agent, const Step* step) noexcept nogil:
    if usually(not agent.uses_ratios):
        return 1.0
    cdef double behavior = step.behavior
    if behavior == 0.0 and agent.behavior != NULL:
        behavior = agent.behavior[pair_of(agent, step.state, step.action)]
    return target_probability(agent, step.state, step.action) / behavior if behavior > 0.0 else 1.0


cdef inline int64_t fixed_action(Storage _storage, Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    return fixed_policy_action(agent, state, bits)


cdef inline void weigh_fixed(Storage _storage, Agent* agent, int64_t state) noexcept nogil:
    cdef int64_t rank
    for rank in range(count_legal(agent, state)):
        agent.action_weights[rank] = target_probability(agent, state, nth_legal(agent, state, rank))


cdef inline double fixed_probability(
    Storage _storage, Agent* agent, int64_t state, int64_t action
) noexcept nogil:
    if agent.behavior == NULL:
        return target_probability(agent, state, action)
    return agent.behavior[pair_of(agent, state, action)]
