# The best action by the rule's own plan, which is not the table that it reports.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from agent cimport Agent, Storage, uses_horizon
from policies cimport count_legal, nth_legal
from streams cimport below


cdef int64_t weigh_planned(Storage _storage, Agent* agent, int64_t state) noexcept nogil:
    """Returns how many actions share the top."""
    cdef const double* plan = planned_stage(agent) if uses_horizon(agent.rule) else agent.optimism.bounds
    cdef double* weights = agent.action_weights
    cdef double top = -INFINITY
    cdef int64_t rank, ties = 0, n = count_legal(agent, state)
    for rank in range(n):
        weights[rank] = plan[pair_of(agent, state, nth_legal(agent, state, rank))]
        top = max(top, weights[rank])
    for rank in range(n):
        ties += weights[rank] == top
        weights[rank] = weights[rank] == top
    return ties


cdef int64_t best_planned_action(Storage storage, Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    cdef int64_t rank, chosen = 0, skip = below(bits, weigh_planned(storage, agent, state))
    for rank in range(count_legal(agent, state) - 1):
        skip -= <int64_t>agent.action_weights[rank]
        chosen += skip >= 0
    return nth_legal(agent, state, chosen)
