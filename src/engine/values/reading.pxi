# Copying out what an agent has learned, for the states from `first` up to `stop`.
# Reading changes nothing, so it cannot change a result.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from agent cimport FIXED_EXPLORER, TRACE_DUTCH, Agent
from policies cimport count_legal, nth_legal


cdef inline double state_estimate(Agent* agent, int64_t state) noexcept nogil:
    """What `agent.v` shows. It reads no greedy summary, since lanes do not keep them."""
    if not agent.has_action_values:
        return state_value(agent.storage, agent, state)
    if agent.explorer == FIXED_EXPLORER and agent.greedy == NULL:
        return policy_value(agent, state)
    return scan(agent.storage, agent, state).top


cdef inline int32_t best_action(const Agent* agent, int64_t state) noexcept nogil:
    """The lowest on a tie, and -1 if none is legal."""
    return scan(agent.storage, agent, state).action[0] if count_legal(agent, state) else -1


cdef void read_table(const Agent* agent, int64_t first, int64_t stop, double* out) noexcept nogil:
    cdef bint masked = agent.has_action_values and agent.legal != NULL
    cdef int64_t cell, start = cell_of(agent, first, 0)
    for cell in range(start, cell_of(agent, stop, 0)):
        out[cell - start] = (
            -INFINITY if masked and not agent.legal[cell] else cell_value(agent.storage, agent, cell)
        )


cdef void read_values(Agent* agent, int64_t first, int64_t stop, double* out) noexcept nogil:
    cdef int64_t state
    for state in range(first, stop):
        out[state - first] = state_estimate(agent, state)


cdef void read_policy(const Agent* agent, int64_t first, int64_t stop, int32_t* out) noexcept nogil:
    cdef int64_t state
    for state in range(first, stop):
        out[state - first] = best_action(agent, state)


cdef void read_probabilities(Agent* agent, int64_t state, bint acting, double* out) noexcept nogil:
    """Of each action, under the policy that acts or the one being valued. `out` holds zeros."""
    cdef int64_t rank, action
    cdef double total = weigh(agent, state)
    cdef bint differs = agent.behavior != NULL or forced_probability_by(agent.rule, agent, state, 0) >= 0.0
    for rank in range(count_legal(agent, state)):
        action = nth_legal(agent, state, rank)
        if acting and differs:
            out[action] = acting_probability(agent.rule, agent, state, action)
        else:
            out[action] = agent.action_weights[rank] / total


cdef void read_traces(const Agent* agent, double* out) noexcept nogil:
    """As the textbook has them, without the step size that some are stored with."""
    cdef int64_t cell
    for cell in range(count_cells(agent)):
        out[cell] = agent.traces.cells[cell].scaled * agent.traces.scale
        if agent.traces.rates != NULL:
            out[cell] /= agent.traces.rates[cell]
        elif agent.traces.kind == TRACE_DUTCH:
            out[cell] /= max(agent.alpha.value, 1e-100)
