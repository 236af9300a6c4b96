# The best actions of a state, and the summaries that spare most steps a look at its row.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

from agent cimport TABLE, TRACED_TABLE, WEIGHTS, Agent, Greedy, Storage
from policies cimport count_legal, nth_legal
from portable cimport usually
from scalar cimport larger


cdef inline Greedy scan(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    """Summarise a state's legal actions. A state that has none is a dead end."""
    cdef Greedy greedy
    cdef int64_t rank, first = 0, last = 0, ties = 1, n = count_legal(agent, state)
    cdef double value, top = -INFINITY, rival = -INFINITY
    for rank in range(n):
        value = legal_value(storage, agent, state, rank)
        first = rank if value > top else first
        rival = max(rival, min(top, value))
        top = max(top, value)
    last = first
    if rival == top:
        rival = INFINITY
        for rank in range(first + 1, n):
            if legal_value(storage, agent, state, rank) == top:
                ties += 1
                last = rank if ties == 2 else last
    greedy.top = top if n > 0 else dead_end_value(agent, state)
    greedy.rival = rival
    greedy.action[0] = <int32_t>nth_legal(agent, state, first)
    greedy.action[1] = <int32_t>nth_legal(agent, state, last)
    greedy.ties = ties
    return greedy


cdef void rescan(Agent* agent, int64_t state) noexcept nogil:
    cdef Greedy greedy = scan(TABLE, agent, state)
    agent.policy_changes += greedy.action[0] != agent.greedy[state].action[0]
    agent.greedy[state] = greedy


cdef void rescan_all(Agent* agent) noexcept nogil:
    cdef int64_t state
    if agent.greedy != NULL:
        for state in range(agent.n_states):
            rescan(agent, state)


cdef Greedy scan_weights(Agent* agent, int64_t state) noexcept nogil:
    return scan(WEIGHTS, agent, state)


cdef inline Greedy greedy_of(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    if storage == WEIGHTS:
        return scan_weights(agent, state)
    # Most rows hold no trace, and then the choice need not wait for the last error.
    if storage == TRACED_TABLE and has_any_trace(agent, state):
        return scan(TRACED_TABLE, agent, state)
    if storage == TABLE and usually(agent.greedy != NULL):
        return agent.greedy[state]
    return scan(TABLE, agent, state)


cdef inline int64_t count_below(const Agent* agent, const double* row, double level) noexcept nogil:
    cdef int64_t action, count = 0
    for action in range(agent.n_actions):
        count += row[action] < level
    return count


cdef inline bint is_only_best(Agent* agent, const double* row, int64_t state, int64_t action) noexcept nogil:
    """It may say no for an illegal pair's sake, but never says yes wrongly."""
    if count_below(agent, row, row[action]) != agent.n_actions - 1:
        return False
    return agent.legal == NULL or agent.legal[pair_of(agent, state, action)]


cdef inline double top_of(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    if storage == TRACED_TABLE:
        return greedy_of(storage, agent, state).top
    if storage == TABLE and usually(agent.greedy != NULL):
        return agent.greedy[state].top
    cdef int64_t rank, n = count_legal(agent, state)
    cdef double top = legal_value(storage, agent, state, 0) if n > 0 else dead_end_value(agent, state)
    for rank in range(1, n):
        top = larger(top, legal_value(storage, agent, state, rank))
    return top


cdef inline void store_and_summarise(
    Agent* agent, int64_t state, int64_t action, double value
) noexcept nogil:
    """Most writes leave the greedy action as it was."""
    cdef double* cell = agent.values + pair_of(agent, state, action)
    cdef Greedy* greedy = agent.greedy + state
    cdef double old = cell[0]
    if not accepts(agent, state, value):
        return
    cell[0] = value
    if action == greedy.action[0] and value > greedy.rival:
        greedy.top = value
    elif old < greedy.top and value < greedy.top:
        greedy.rival = max(greedy.rival, value)
    elif value != old:
        rescan(agent, state)


cdef inline bint nearly_top(double value, double top) noexcept nogil:
    """Rounding would flip an exact test between values that are equal on paper."""
    return top - value <= 1e-10 * max(1.0, fabs(top))


cdef inline double greedy_share(
    Storage storage, Agent* agent, int64_t state, int64_t action
) noexcept nogil:
    """The probability of an action under the greedy policy, which splits ties evenly."""
    cdef Greedy greedy = greedy_of(storage, agent, state)
    cdef int64_t rank, ties = 0
    if not nearly_top(action_value(storage, agent, state, action), greedy.top):
        return 0.0
    if not nearly_top(greedy.rival, greedy.top):
        return 1.0
    for rank in range(count_legal(agent, state)):
        ties += nearly_top(legal_value(storage, agent, state, rank), greedy.top)
    return 1.0 / max(ties, 1)
