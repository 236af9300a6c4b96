# Copying out what an agent has learned, for the states from `first` up to `stop`.
# Reading changes nothing, so it cannot change a result.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from agent cimport FIXED_EXPLORER, TRACE_DUTCH, WEIGHTS, Agent, is_stochastic, uses_actor, uses_preferences
from policies cimport count_legal, nth_legal


cdef inline double state_estimate(Agent* agent, int64_t state) noexcept nogil:
    """What `agent.v` shows. It reads no greedy summary, since lanes do not keep them."""
    if uses_actor(agent.rule):
        return critic_value(agent, state)
    if uses_preferences(agent.rule):
        return agent.preferences.means[state]
    if not agent.has_action_values:
        return state_value(agent.storage, agent, state)
    if agent.explorer == FIXED_EXPLORER and agent.greedy == NULL:
        return policy_value(agent, state)
    return scan(agent.storage, agent, state).top


cdef inline int32_t best_action(Agent* agent, int64_t state) noexcept nogil:
    """The lowest on a tie, and -1 if none is legal."""
    return scan(agent.storage, agent, state).action[0] if count_legal(agent, state) else -1


cdef void read_table(Agent* agent, int64_t first, int64_t stop, double* out) noexcept nogil:
    cdef bint masked = agent.has_action_values and agent.legal != NULL
    cdef int64_t state, action, width = cell_of(agent, 1, 0)
    for state in range(first, stop):
        for action in range(width):
            if masked and not agent.legal[state * width + action]:
                out[0] = -INFINITY
            else:
                out[0] = value_of(agent.storage, agent, state, action)
            out += 1


cdef void read_weights(Agent* agent, double* out) noexcept nogil:
    cdef const double* traces = agent.traces.of_weights
    cdef int64_t cell
    for cell in range(count_weights(agent)):
        out[cell] = agent.values[cell] + (0.0 if traces == NULL else agent.traces.total * traces[cell])


cdef int64_t count_learned(Agent* agent) noexcept nogil:
    return count_weights(agent) if agent.is_continuous else count_cells(agent)


cdef void read_learned(Agent* agent, double* out) noexcept nogil:
    """What a sweep keeps of a run: its table or, if it has none, its probabilities or its weights."""
    if agent.is_continuous:
        read_weights(agent, out)
    elif is_stochastic(agent.rule):
        read_all_probabilities(agent, out)
    else:
        read_table(agent, 0, agent.n_states, out)


cdef void read_all_probabilities(Agent* agent, double* out) noexcept nogil:
    cdef int64_t state
    memset(out, 0, count_cells(agent) * sizeof(double))
    for state in range(agent.n_states):
        read_probabilities(agent, state, True, out + pair_of(agent, state, 0))


cdef void read_values(Agent* agent, int64_t first, int64_t stop, double* out) noexcept nogil:
    cdef int64_t state
    for state in range(first, stop):
        out[state - first] = state_estimate(agent, state)


cdef void read_policy(Agent* agent, int64_t first, int64_t stop, int32_t* out) noexcept nogil:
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


cdef void read_traces(Agent* agent, double* out) noexcept nogil:
    """As the textbook has them, without the step size that some are stored with."""
    cdef int64_t cell
    cdef bint is_linear = agent.storage == WEIGHTS
    for cell in range(count_weights(agent) if is_linear else count_cells(agent)):
        out[cell] = agent.traces.of_weights[cell] if is_linear else agent.traces.cells[cell].scaled
        out[cell] *= agent.traces.scale
        if agent.traces.rates != NULL:
            out[cell] /= agent.traces.rates[cell]
        elif agent.traces.kind == TRACE_DUTCH:
            out[cell] /= max(agent.alpha.value, 1e-100) * (agent.linear.map.step_share if is_linear else 1.0)
