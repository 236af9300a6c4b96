# Reading and writing an agent's table, and keeping each state's greedy summary true.
# `traced` is a constant wherever speed matters. It says that values are owed part of a trace update.

cdef inline void fail(Agent* agent, Fault fault, int64_t detail) noexcept nogil:
    if agent.fault == NO_FAULT:
        agent.fault = fault
        agent.fault_detail = detail


cdef inline int64_t pair_of(const Agent* agent, int64_t state, int64_t action) noexcept nogil:
    return state * agent.settings.n_actions + action


cdef inline int64_t cell_of(const Agent* agent, int64_t state, int64_t action) noexcept nogil:
    return pair_of(agent, state, action) if agent.settings.action_values else state


cdef inline int64_t count_cells(const Agent* agent) noexcept nogil:
    return cell_of(agent, agent.settings.n_states, 0)


cdef inline double value_of(const Agent* agent, int64_t cell, bint traced) noexcept nogil:
    if traced:
        return agent.values[cell] + agent.traces[cell].scaled * (
            agent.progress.trace_total - agent.traces[cell].mark
        )
    return agent.values[cell]


cdef inline double legal_value(const Agent* agent, int64_t state, int64_t rank, bint traced) noexcept nogil:
    return value_of(agent, pair_of(agent, state, nth_legal(agent, state, rank)), traced)


cdef inline double dead_end_value(const Agent* agent, int64_t state) noexcept nogil:
    return 0.0 if agent.dead_end_values == NULL else agent.dead_end_values[state]


cdef inline Greedy scan(const Agent* agent, int64_t state, bint traced) noexcept nogil:
    """Summarise a state's legal actions. A state that has none is a dead end."""
    cdef Greedy greedy
    cdef int64_t rank, first = 0, last = 0, ties = 1, n = count_legal(agent, state)
    cdef double value, top = -INFINITY, rival = -INFINITY
    for rank in range(n):
        value = legal_value(agent, state, rank, traced)
        first = rank if value > top else first
        rival = max(rival, min(top, value))
        top = max(top, value)
    last = first
    if rival == top:
        rival = INFINITY
        for rank in range(first + 1, n):
            if legal_value(agent, state, rank, traced) == top:
                ties += 1
                last = rank if ties == 2 else last
    greedy.top = top if n > 0 else dead_end_value(agent, state)
    greedy.rival = rival
    greedy.action[0] = <int32_t>nth_legal(agent, state, first)
    greedy.action[1] = <int32_t>nth_legal(agent, state, last)
    greedy.ties = ties
    return greedy


cdef inline Greedy scan_traced(const Agent* agent, int64_t state) noexcept nogil:
    """Most rows hold no trace, and then the choice need not wait for the last error."""
    cdef const Trace* traces = agent.traces + pair_of(agent, state, 0)
    cdef uint64_t any_trace = 0
    cdef int64_t action
    for action in range(agent.settings.n_actions):
        any_trace |= bits_of(traces[action].scaled)
    return scan(agent, state, True) if any_trace else scan(agent, state, False)


cdef void rescan(Agent* agent, int64_t state) noexcept nogil:
    cdef Greedy greedy = scan(agent, state, False)
    agent.policy_changes += greedy.action[0] != agent.greedy[state].action[0]
    agent.greedy[state] = greedy


cdef void rescan_all(Agent* agent) noexcept nogil:
    cdef int64_t state
    if agent.greedy != NULL:
        for state in range(agent.settings.n_states):
            rescan(agent, state)


cdef inline Greedy greedy_of(const Agent* agent, int64_t state, bint traced) noexcept nogil:
    if traced:
        return scan_traced(agent, state)
    return agent.greedy[state] if usually(agent.greedy != NULL) else scan(agent, state, False)


cdef inline double top_of(const Agent* agent, int64_t state) noexcept nogil:
    if usually(agent.greedy != NULL):
        return agent.greedy[state].top
    cdef int64_t rank, n = count_legal(agent, state)
    cdef double top = legal_value(agent, state, 0, False) if n > 0 else dead_end_value(agent, state)
    for rank in range(1, n):
        top = larger(top, legal_value(agent, state, rank, False))
    return top


cdef inline bint accepts(Agent* agent, int64_t state, double value) noexcept nogil:
    """Refuse a value that has diverged, so that the table stays finite."""
    if rarely(not is_sane(value)):
        fail(agent, DIVERGED, state)
        return False
    return True


cdef inline void store_action_value(Agent* agent, int64_t state, int64_t action, double value) noexcept nogil:
    """Write to a table that has greedy summaries. Most writes leave the greedy action as it was."""
    cdef double* cell = agent.values + pair_of(agent, state, action)
    cdef Greedy* greedy = agent.greedy + state
    cdef double old = cell[0]
    if value == old or not accepts(agent, state, value):
        return
    cell[0] = value
    if action == greedy.action[0] and value > greedy.rival:
        greedy.top = value
    elif old < greedy.top and value < greedy.top:
        greedy.rival = max(greedy.rival, value)
    else:
        rescan(agent, state)


cdef inline void store(Agent* agent, int64_t state, int64_t action, double value) noexcept nogil:
    if usually(agent.greedy != NULL):
        store_action_value(agent, state, action, value)
    elif accepts(agent, state, value):
        agent.values[cell_of(agent, state, action)] = value


cdef inline double take_step_size(Agent* agent, int64_t cell) noexcept nogil:
    """The step size for one update of a cell; taking it counts as a visit."""
    if usually(agent.alpha_by_cell == NULL):
        return agent.progress.alpha.value
    cdef double step_size = agent.alpha_by_cell[cell].value
    turn(&agent.alpha, &agent.alpha_by_cell[cell])
    return step_size


cdef inline void move_toward(
    Agent* agent, int64_t state, int64_t action, double target, double ratio
) noexcept nogil:
    cdef int64_t cell = cell_of(agent, state, action)
    cdef double value = agent.values[cell]
    store(agent, state, action, nudged(value, take_step_size(agent, cell) * ratio, target - value))


cdef inline bint nearly_top(double value, double top) noexcept nogil:
    """Rounding would flip an exact test between values that are equal on paper."""
    return top - value <= 1e-10 * max(1.0, fabs(top))


cdef inline double greedy_share(const Agent* agent, int64_t state, int64_t action) noexcept nogil:
    """The probability of an action under the greedy policy, which splits ties evenly."""
    cdef const Greedy* greedy = agent.greedy + state
    cdef int64_t rank, ties = 0
    if not nearly_top(agent.values[pair_of(agent, state, action)], greedy.top):
        return 0.0
    if not nearly_top(greedy.rival, greedy.top):
        return 1.0
    for rank in range(count_legal(agent, state)):
        ties += nearly_top(legal_value(agent, state, rank, False), greedy.top)
    return 1.0 / max(ties, 1)


cdef void list_choices(Agent* agent, int64_t state) noexcept nogil:
    cdef int64_t action, first = pair_of(agent, state, 0)
    cdef int32_t n = 0
    for action in range(agent.settings.n_actions):
        agent.choices[first + n] = <int32_t>action
        n += agent.legal[first + action] != 0
    agent.n_legal[state] = n
