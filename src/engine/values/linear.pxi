# Values as weights @ features. The weights have a column for each action, or one for a state value, and
# some rules add a column of their own.
#
# Traces are lazy, as in traces.pxi: a weight is its entry in `values` plus `total` times its stored trace.
# Dense features touch every weight anyway, so there nothing is owed, and `total` stays 0.

from libc.math cimport fabs
from libc.stdint cimport int64_t

from agent cimport DIVERGED, NO_STATE, Agent, Step, is_sane
from portable cimport rarely, usually


ctypedef double (*Dot)(const double*, const double*, int64_t) noexcept nogil
ctypedef void (*AddScaled)(double*, const double*, double, int64_t) noexcept nogil


cdef inline double dot_column(
    const Agent* agent, const double* weights, const Features* x, int64_t column
) noexcept nogil:
    """For features that are not all 1."""
    cdef double total = 0.0
    cdef int64_t index
    if x.places == NULL:
        return (<Dot>agent.linear.map.dot)(weights + column * x.count, x.values, x.count)
    for index in range(x.count):
        total += weights[x.places[index] + column] * x.values[index]
    return total


cdef inline void add_dense(
    const Agent* agent, double* out, const double* source, double amount, int64_t count
) noexcept nogil:
    (<AddScaled>agent.linear.map.add_scaled)(out, source, amount, count)


cdef inline void sum_columns(
    const Agent* agent, const Features* x, int64_t first, int width, bint traced, double* out
) noexcept nogil:
    """The values of `width` columns, for features that are all 1. `width` and `traced` are constants."""
    cdef const double* weights = agent.values + first
    cdef const double* traces = agent.traces.of_weights + first if traced else NULL
    cdef double sums[4]
    cdef double owed[4]
    cdef int64_t index, column
    for column in range(width):
        sums[column] = owed[column] = 0.0
    for index in range(x.count):
        for column in range(width):
            sums[column] += weights[x.places[index] + column]
            if traced:
                owed[column] += traces[x.places[index] + column]
    for column in range(width):
        out[column] = sums[column] + agent.traces.total * owed[column] if traced else sums[column]


cdef inline double value_at(const Agent* agent, const Features* x, int64_t column) noexcept nogil:
    cdef const double* traces = agent.traces.of_weights
    cdef double value
    if rarely(x.values != NULL):
        value = dot_column(agent, agent.values, x, column)
        if traces == NULL or x.places == NULL:
            return value
        return value + agent.traces.total * dot_column(agent, traces, x, column)
    if traces == NULL:
        sum_columns(agent, x, column, 1, False, &value)
    else:
        sum_columns(agent, x, column, 1, True, &value)
    return value


cdef inline void sum_row(const Agent* agent, const Features* x, bint traced, double* out) noexcept nogil:
    cdef int64_t first, columns = agent.linear.map.columns
    if columns == 3:
        sum_columns(agent, x, 0, 3, traced, out)
    elif columns == 2:
        sum_columns(agent, x, 0, 2, traced, out)
    else:
        for first in range(0, columns, 4):
            sum_columns(agent, x, min(first, columns - 4), 4, traced, out + min(first, columns - 4))


cdef inline void fill_row(Agent* agent, Features x) noexcept nogil:
    cdef int64_t column
    if rarely(x.values != NULL or agent.linear.map.columns == 1):
        for column in range(agent.linear.map.columns):
            agent.linear.row[column] = value_at(agent, &x, column)
    elif agent.traces.of_weights == NULL:
        sum_row(agent, &x, False, agent.linear.row)
    else:
        sum_row(agent, &x, True, agent.linear.row)


cdef void find_any_row(Agent* agent, int64_t state) noexcept nogil:
    fill_row(agent, features_of(agent, state))


cdef void find_usual_row(Agent* agent, int64_t state) noexcept nogil:
    fill_row(agent, usual_tiles(agent, state))


cdef inline const double* linear_row(Agent* agent, int64_t state) noexcept nogil:
    """The value of each column. It is kept until the weights change or another row is asked for."""
    if agent.linear.valued != state:
        if has_usual_tiles(agent, state):
            find_usual_row(agent, state)
        else:
            find_any_row(agent, state)
        agent.linear.valued = state
    return agent.linear.row


cdef double find_any_value(Agent* agent, int64_t state, int64_t column) noexcept nogil:
    cdef Features x = features_of(agent, state)
    return value_at(agent, &x, column)


cdef double find_usual_value(Agent* agent, int64_t state, int64_t column) noexcept nogil:
    cdef Features x = usual_tiles(agent, state)
    return value_at(agent, &x, column)


cdef inline double linear_value(Agent* agent, int64_t state, int64_t column) noexcept nogil:
    if agent.linear.valued == state:
        return agent.linear.row[column]
    if has_usual_tiles(agent, state):
        return find_usual_value(agent, state, column)
    return find_any_value(agent, state, column)


cdef int64_t only_weight(Agent* agent, int64_t state, int64_t column) noexcept nogil:
    """For features of which a state has just one."""
    cdef Features x = features_of(agent, state)
    return (x.places[0] if x.count else 0) + column


cdef inline void add_multiple(
    const Agent* agent, double* weights, const Features* x, int64_t column, double amount
) noexcept nogil:
    cdef int64_t index
    if usually(x.values == NULL):
        for index in range(x.count):
            weights[x.places[index] + column] += amount
    elif x.places == NULL:
        add_dense(agent, weights + column * x.count, x.values, amount, x.count)
    else:
        for index in range(x.count):
            weights[x.places[index] + column] += amount * x.values[index]


cdef void move_any_weights(Agent* agent, int64_t state, int64_t column, double amount) noexcept nogil:
    cdef Features x = features_of(agent, state)
    add_multiple(agent, agent.values, &x, column, amount)


cdef inline void move_weights(Agent* agent, int64_t state, int64_t column, double change) noexcept nogil:
    """Change a value by that much, if its state's features are as long as any."""
    cdef Features x = usual_tiles(agent, state)
    if has_usual_tiles(agent, state):
        add_multiple(agent, agent.values + column, &x, 0, change * agent.linear.map.step_share)
    else:
        move_any_weights(agent, state, column, change * agent.linear.map.step_share)
    agent.linear.valued = NO_STATE


cdef inline bint is_bounded(Agent* agent, int64_t state, double value, double change) noexcept nogil:
    """Weights can take very long to overflow, so a value far beyond all the rewards counts as diverged."""
    cdef double most = 1e6 * (agent.linear.rewards + agent.linear.map.first_value)
    if usually(fabs(value) <= most and is_sane(change)):
        return True
    fail(agent, DIVERGED, state)
    return False


cdef inline void note_step(Agent* agent, const Step* step) noexcept nogil:
    agent.linear.rewards += fabs(step.reward)
    agent.linear.newest = step.next_state


cdef void forget_features(Agent* agent) noexcept nogil:
    cdef int row
    agent.linear.valued = NO_STATE
    for row in range(CACHED_STATES):
        agent.linear.cached[row] = NO_STATE


cdef inline int64_t count_weights(const Agent* agent) noexcept nogil:
    cdef int64_t size = agent.n_states if agent.linear.map.kind == ONE_HOT else agent.linear.map.size
    return size * agent.linear.map.columns
