# The driver that feeds a rule from a log.

cdef struct Rows:
    int32_t* state
    int32_t* action
    double* reward
    int32_t* next_state
    uint8_t* terminated
    uint8_t* truncated
    double* behavior  # may be NULL in a log
    int64_t size


cdef Rows rows_of(object columns, int64_t size) except *:
    return Rows(
        <int32_t*>address_of(columns.state, 4 * size),
        <int32_t*>address_of(columns.action, 4 * size),
        <double*>address_of(columns.reward, 8 * size),
        <int32_t*>address_of(columns.next_state, 4 * size),
        <uint8_t*>address_of(columns.terminated, size),
        <uint8_t*>address_of(columns.truncated, size),
        <double*>address_of(columns.behavior_probability, 8 * size),
        size,
    )


cdef inline void prefetch_state(const Agent* agent, int64_t state) noexcept nogil:
    prefetch(agent.values + cell_of(agent, state, 0))
    prefetch(agent.values + cell_of(agent, state, agent.settings.n_actions - 1))
    if agent.greedy != NULL:
        prefetch(agent.greedy + state)


cdef inline void replay_by(Rule rule, Agent* agent, Rows log, int64_t first, int64_t stop) noexcept nogil:
    cdef int64_t row
    cdef Step step
    cdef bint outgrows_cache = count_cells(agent) > 1 << 16
    for row in range(first, stop):
        if rarely(outgrows_cache):
            prefetch_state(agent, log.next_state[min(row + 16, stop - 1)])
        step = Step(
            log.state[row], log.action[row], log.reward[row], log.next_state[row], log.terminated[row] != 0,
            0.0 if log.behavior == NULL else log.behavior[row],
        )
        learn_row(rule, agent, &step, log.truncated[row])
        if rarely(agent.fault != NO_FAULT):
            break


cdef void replay_rows(Agent* agent, Rows log, int64_t first, int64_t stop) noexcept nogil:
    cdef Rule rule = agent.settings.rule
    cdef Greedy* summaries = agent.greedy
    cdef bint reads_only_top = rule == Q_LEARNING or rule == DIFFERENTIAL_Q_LEARNING
    # With nothing to choose, keeping summaries pays only where they spare a rule a long row.
    if rule <= DIFFERENTIAL_SARSA and stop - first >= count_cells(agent):
        if not reads_only_top or agent.settings.n_actions <= 8:
            agent.greedy = NULL
    if rule == Q_LEARNING:
        replay_by(Q_LEARNING, agent, log, first, stop)
    elif rule == SARSA:
        replay_by(SARSA, agent, log, first, stop)
    elif rule == EXPECTED_SARSA:
        replay_by(EXPECTED_SARSA, agent, log, first, stop)
    elif rule == TD_ZERO:
        replay_by(TD_ZERO, agent, log, first, stop)
    elif rule == DOUBLE_Q_LEARNING:
        replay_by(DOUBLE_Q_LEARNING, agent, log, first, stop)
    elif rule == DIFFERENTIAL_Q_LEARNING:
        replay_by(DIFFERENTIAL_Q_LEARNING, agent, log, first, stop)
    elif rule == DIFFERENTIAL_SARSA:
        replay_by(DIFFERENTIAL_SARSA, agent, log, first, stop)
    else:
        replay_by(ANY_RULE, agent, log, first, stop)
    if agent.greedy != summaries:
        agent.greedy = summaries
        rescan_all(agent)
