# The driver that feeds a rule from a log.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from agent cimport NO_FAULT, WEIGHTS, Agent, Greedy, Rule, Step, is_one_step, reads_top
from portable cimport prefetch, rarely


cdef struct LogColumns:
    int32_t* state
    int32_t* action
    double* reward
    int32_t* next_state
    uint8_t* terminated
    uint8_t* truncated
    double* behavior  # may be NULL in a log
    double* points  # for a continuous agent: those of the log's states, or in a recording two to a row
    int64_t size


cdef LogColumns log_columns(object columns, int64_t size) except *:
    return LogColumns(
        <int32_t*>address_of(columns.state, 4 * size),
        <int32_t*>address_of(columns.action, 4 * size),
        <double*>address_of(columns.reward, 8 * size),
        <int32_t*>address_of(columns.next_state, 4 * size),
        <uint8_t*>address_of(columns.terminated, size),
        <uint8_t*>address_of(columns.truncated, size),
        <double*>address_of(columns.behavior_probability, 8 * size),
        <double*>start_of(columns.points),
        size,
    )


cdef void record_step(LogColumns* rows, const Agent* agent, const Step* step) noexcept nogil:
    cdef int64_t dims
    rows.state[rows.size] = <int32_t>step.state
    rows.action[rows.size] = <int32_t>step.action
    rows.reward[rows.size] = step.reward
    rows.next_state[rows.size] = <int32_t>step.next_state
    rows.terminated[rows.size] = step.terminated
    rows.truncated[rows.size] = step.truncated and not step.terminated
    rows.behavior[rows.size] = step.behavior
    if agent.is_continuous:
        dims = agent.linear.map.dims
        memcpy(rows.points + 2 * rows.size * dims, coordinates_of(agent, step.state), 8 * dims)
        memcpy(rows.points + (2 * rows.size + 1) * dims, coordinates_of(agent, step.next_state), 8 * dims)
    rows.size += 1


cdef inline void prefetch_state(const Agent* agent, int64_t state) noexcept nogil:
    prefetch(agent.values + cell_of(agent, state, 0))
    prefetch(agent.values + cell_of(agent, state, agent.n_actions - 1))
    if agent.greedy != NULL:
        prefetch(agent.greedy + state)


cdef inline Step logged_step(Rule rule, Agent* agent, const LogColumns* log, int64_t row) noexcept nogil:
    cdef Step step = Step(
        log.state[row], log.action[row], log.reward[row], log.next_state[row], log.terminated[row] != 0,
        log.truncated[row] != 0, 0.0 if log.behavior == NULL else log.behavior[row],
    )
    if observes(rule, agent):
        step.state = state_showing(agent, log.points + step.state * agent.linear.map.dims)
        step.next_state = state_after(agent, step.state, log.points + step.next_state * agent.linear.map.dims)
    return step


cdef inline void replay_by(
    Rule rule, Agent* agent, LogColumns log, int64_t first, int64_t stop
) noexcept nogil:
    cdef int64_t row
    cdef Step step
    cdef bint outgrows_cache = count_cells(agent) > 1 << 16 and agent.storage != WEIGHTS
    for row in range(first, stop):
        if rarely(outgrows_cache):
            prefetch_state(agent, log.next_state[min(row + 16, stop - 1)])
        step = logged_step(rule, agent, &log, row)
        learn_row(rule, agent, &step)
        if rarely(agent.fault != NO_FAULT):
            break


cdef void replay_rows(Agent* agent, LogColumns log, int64_t first, int64_t stop) noexcept nogil:
    cdef Greedy* summaries = agent.greedy
    # With nothing to choose, a one-step rule gains from summaries only if they spare it a long row.
    if is_one_step(agent.rule) and stop - first >= count_cells(agent):
        if not reads_top(agent.rule) or agent.n_actions <= 8:
            agent.greedy = NULL
    learn_logged_rows(agent, log, first, stop)
    if agent.greedy != summaries:
        agent.greedy = summaries
        rescan_all(agent)
