# An untried action if there is one, and otherwise the highest Q + c sqrt(ln N(s) / N(s, a)).

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from agent cimport TABLE, TRACED_TABLE, WEIGHTS, Agent, Storage
from policies cimport count_legal, nth_legal
from scalar cimport first_bonus, upper_bound


cdef inline int64_t weigh_upper_bounds(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    """Returns the action with the highest bound, or -1 if there is a tie."""
    cdef int64_t rank, action, best = -1, ties = 0, n = count_legal(agent, state)
    cdef const double* tries = agent.ucb.tries + pair_of(agent, state, 0)
    cdef double* weights = agent.action_weights
    cdef double visits = 0.0, top = -INFINITY
    for action in range(agent.n_actions):
        visits += tries[action]
    cdef double bonus = first_bonus(exploration_at(agent, state), visits)
    for rank in range(n):
        action = nth_legal(agent, state, rank)
        weights[rank] = upper_bound(legal_value(storage, agent, state, rank), bonus, tries[action])
        if weights[rank] > top:
            top, best = weights[rank], action
    for rank in range(n):
        ties += weights[rank] >= top
        weights[rank] = weights[rank] >= top
    return best if ties == 1 else -1


cdef int64_t ucb_action(Storage storage, Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    cdef bint is_indirect = storage in (TRACED_TABLE, WEIGHTS)
    cdef int64_t action = -1 if is_indirect else weigh_upper_bounds(TABLE, agent, state)
    return action if action >= 0 else action_by_weight(storage, agent, state, bits)


cdef inline void count_try(Agent* agent, int64_t state, int64_t action) noexcept nogil:
    agent.ucb.tries[pair_of(agent, state, action)] += 1.0
