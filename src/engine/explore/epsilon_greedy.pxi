# Any legal action with probability epsilon, and otherwise one of the best.

from libc.stdint cimport int32_t, int64_t, uint64_t

from agent cimport TABLE, TRACED_TABLE, WEIGHTS, Agent, Greedy, Storage
from policies cimport any_legal, count_legal, nth_legal
from portable cimport rarely, usually
from scalar cimport epsilon_greedy_value, unit
from streams cimport below


cdef int64_t nth_tied_action(Agent* agent, int64_t state, double top, int64_t skip) noexcept nogil:
    cdef int64_t rank, last = count_legal(agent, state) - 1
    for rank in range(last):
        skip -= legal_value(agent.storage, agent, state, rank) == top
        if skip < 0:
            return nth_legal(agent, state, rank)
    return nth_legal(agent, state, max(last, 0))


cdef inline int64_t epsilon_greedy_action(
    Storage storage, Agent* agent, int64_t state, uint64_t bits
) noexcept nogil:
    cdef Greedy scanned
    cdef const Greedy* greedy = &scanned
    cdef const double* row
    cdef int32_t* guess
    if rarely(unit(bits) < exploration_at(agent, state)):
        return any_legal(agent, state, bits)
    if storage == TABLE:
        greedy = agent.greedy + state
    elif storage == TRACED_TABLE:
        scanned = greedy_of(storage, agent, state)
    else:
        if storage == WEIGHTS:
            row, guess = linear_row(agent, state), &agent.linear.last_best
        else:
            row, guess = agent.values + pair_of(agent, state, 0), agent.last_best + state
        if usually(is_only_best(agent, row, state, guess[0])):
            return guess[0]  # the processor goes ahead with this action, and need not wait for the row
        scanned = greedy_of(storage, agent, state)
        guess[0] = scanned.action[0]
    if rarely(greedy.ties > 2):
        return nth_tied_action(agent, state, greedy.top, below(bits, greedy.ties))
    return greedy.action[below(bits, 2)]


cdef inline double share_of(
    Agent* agent, int64_t state, const Greedy* greedy, double value
) noexcept nogil:
    cdef double epsilon = exploration_at(agent, state)
    cdef double as_best = (1.0 - epsilon) / greedy.ties if value == greedy.top else 0.0
    return epsilon / count_legal(agent, state) + as_best


cdef inline void weigh_epsilon_greedy(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    cdef Greedy greedy = greedy_of(storage, agent, state)
    cdef int64_t rank
    for rank in range(count_legal(agent, state)):
        agent.action_weights[rank] = share_of(agent, state, &greedy, legal_value(storage, agent, state, rank))


cdef inline double epsilon_greedy_probability(
    Storage storage, Agent* agent, int64_t state, int64_t action
) noexcept nogil:
    if storage == TRACED_TABLE:
        return probability_by_weight(storage, agent, state, action)
    if storage == TABLE and usually(agent.greedy != NULL):
        return share_of(agent, state, agent.greedy + state, action_value(storage, agent, state, action))
    cdef Greedy greedy = greedy_of(storage, agent, state)
    return share_of(agent, state, &greedy, action_value(storage, agent, state, action))


cdef inline double epsilon_greedy_expectation(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    cdef int64_t rank, n = count_legal(agent, state)
    cdef double total = 0.0
    for rank in range(n):
        total += legal_value(storage, agent, state, rank)
    return epsilon_greedy_value(exploration_at(agent, state), top_of(storage, agent, state), total, n)
