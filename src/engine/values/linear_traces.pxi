# The traces of weights. A step touches only its own features, whatever lambda and the number of weights.

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memset

from agent cimport NO_STATE, Agent
from portable cimport bits_of, rarely, usually


cdef double linear_trace(Agent* agent, int64_t state, int64_t column) noexcept nogil:
    """The stored traces @ features."""
    cdef Features x = features_of(agent, state)
    cdef double total = 0.0
    cdef int64_t index
    if x.values != NULL:
        return dot_column(agent, agent.traces.of_weights, &x, column)
    for index in range(x.count):
        total += agent.traces.of_weights[x.places[index] + column]
    return total


cdef inline void raise_sparse_traces(
    Agent* agent, const Features* x, int64_t column, double amount, bint replaces, double change, bint all_one
) noexcept nogil:
    cdef double* weights = agent.values + column
    cdef double* traces = agent.traces.of_weights + column
    cdef int64_t* listed = agent.traces.listed + agent.traces.n_listed
    cdef double total = agent.traces.total, old, new, feature
    cdef int64_t index, place
    for index in range(x.count):
        place, feature = x.places[index], 1.0 if all_one else x.values[index]
        old = traces[place]
        new = amount if replaces else old + amount * feature
        new = new if replaces or usually(bits_of(new) << 1) else 1e-100
        # A weight is listed exactly while its trace is not 0. The list has a spare place for this write.
        listed[0] = place + column
        listed += bits_of(old) == 0
        traces[place] = new
        weights[place] += (old - new) * total if replaces else (old - new) * total + change * feature
    agent.traces.n_listed = listed - agent.traces.listed


cdef inline void raise_linear_traces(
    Agent* agent, int64_t state, int64_t column, double amount, bint replaces, double change
) noexcept nogil:
    """Add `amount` times the features to the traces, or replace them; and `change` to the weights."""
    if has_usual_tiles(agent, state):
        raise_usual_traces(agent, state, column, amount, replaces, change)
    else:
        raise_any_traces(agent, state, column, amount, replaces, change)


cdef void raise_usual_traces(
    Agent* agent, int64_t state, int64_t column, double amount, bint replaces, double change
) noexcept nogil:
    raise_traces_of(agent, usual_tiles(agent, state), column, amount, replaces, change)


cdef void raise_any_traces(
    Agent* agent, int64_t state, int64_t column, double amount, bint replaces, double change
) noexcept nogil:
    raise_traces_of(agent, features_of(agent, state), column, amount, replaces, change)


cdef inline void raise_traces_of(
    Agent* agent, Features x, int64_t column, double amount, bint replaces, double change
) noexcept nogil:
    if rarely(x.places == NULL):
        add_multiple(agent, agent.traces.of_weights, &x, column, amount)
        if change != 0.0:
            add_multiple(agent, agent.values, &x, column, change)
    elif rarely(x.values != NULL):
        raise_sparse_traces(agent, &x, column, amount, False, change, False)
    elif replaces:
        raise_sparse_traces(agent, &x, column, max(amount, 1e-100), True, 0.0, True)
    else:
        raise_sparse_traces(agent, &x, column, amount, False, change, True)
    agent.linear.valued = NO_STATE


cdef inline bint fold_weight(
    Agent* agent, int64_t cell, double scale, double total, double least
) noexcept nogil:
    """Returns whether its trace is still worth keeping."""
    cdef double* trace = agent.traces.of_weights + cell
    cdef double scaled = trace[0] * scale
    agent.values[cell] += trace[0] * total
    trace[0] = max(min(scaled, 1e100), -1e100) if fabs(scaled) > least else 0.0
    return fabs(scaled) > least


cdef void fold_linear_traces(Agent* agent) noexcept nogil:
    cdef double scale = agent.traces.scale, total = agent.traces.total, least = agent.linear.map.least_trace
    cdef int64_t index, kept = 0
    cdef int64_t* listed = agent.traces.listed
    if agent.linear.map.is_dense and scale == 0.0:
        memset(agent.traces.of_weights, 0, count_weights(agent) * sizeof(double))
    elif agent.linear.map.is_dense:
        for index in range(count_weights(agent)):
            fold_weight(agent, index, scale, total, least)
    for index in range(agent.traces.n_listed):
        listed[kept] = listed[index]
        kept += fold_weight(agent, listed[index], scale, total, least)
    agent.traces.n_listed = kept
    agent.linear.valued = NO_STATE


cdef void list_linear_traces(Agent* agent) noexcept nogil:
    cdef int64_t cell
    agent.traces.n_listed = 0
    for cell in range(0 if agent.linear.map.is_dense else count_weights(agent)):
        agent.traces.listed[agent.traces.n_listed] = cell
        agent.traces.n_listed += bits_of(agent.traces.of_weights[cell]) != 0
