# Copying out what an agent has learned. Reading changes nothing, so it cannot change a result.

cdef void read_table(const Agent* agent, double* out) noexcept nogil:
    cdef bint masked = agent.settings.action_values and agent.legal != NULL, traced = agent.traces != NULL
    cdef int64_t cell
    for cell in range(count_cells(agent)):
        out[cell] = -INFINITY if masked and not agent.legal[cell] else value_of(agent, cell, traced)


cdef void read_values(Agent* agent, double* out) noexcept nogil:
    cdef int64_t state
    for state in range(agent.settings.n_states):
        out[state] = state_estimate(agent, state)


cdef void read_policy(const Agent* agent, int32_t* out) noexcept nogil:
    cdef int64_t state
    for state in range(agent.settings.n_states):
        out[state] = scan(agent, state, agent.traces != NULL).action[0] if count_legal(agent, state) else -1


cdef void read_traces(const Agent* agent, double* out) noexcept nogil:
    """As the textbook has them, without the step size that some are stored with."""
    cdef int64_t cell
    for cell in range(count_cells(agent)):
        out[cell] = agent.traces[cell].scaled * agent.progress.trace_scale
        if agent.trace_rates != NULL:
            out[cell] /= agent.trace_rates[cell]
        elif agent.settings.trace == DUTCH:
            out[cell] /= max(agent.progress.alpha.value, 1e-100)
