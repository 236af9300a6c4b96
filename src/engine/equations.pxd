# The arithmetic of one-step learning and of exploration, on plain numbers.
# Single runs and vector lanes both call these, which is why they agree bit for bit.

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t, uint64_t

from agent cimport DIFFERENTIAL_Q_LEARNING, DIFFERENTIAL_SARSA, SARSA, Agent, Rule
from elementary cimport exp_of_negative
from streams cimport below, unit


cdef inline double td_error(double reward, double gamma, double next_value, double value) noexcept nogil:
    return reward + gamma * next_value - value


cdef inline double nudged(double value, double step_size, double error) noexcept nogil:
    return value + step_size * error


cdef inline double mean_of_halves(double one, double other) noexcept nogil:
    return 0.5 * (one + other)


cdef inline bint is_sane(double value) noexcept nogil:
    """Far enough from overflow that no sum or product of such values is infinite; false for NaN."""
    return fabs(value) <= 1e150


cdef inline bint is_differential(Rule rule) noexcept nogil:
    return rule == DIFFERENTIAL_Q_LEARNING or rule == DIFFERENTIAL_SARSA


cdef inline bint needs_next_action(Rule rule) noexcept nogil:
    """Among the one-step rules."""
    return rule == SARSA or rule == DIFFERENTIAL_SARSA


cdef inline bint explores(uint64_t bits, double epsilon) noexcept nogil:
    return unit(bits) < epsilon


cdef inline double epsilon_greedy_value(double epsilon, double top, double total, double n) noexcept nogil:
    """The expected value under epsilon-greedy, from the maximum and the sum of n action values."""
    return (1.0 - epsilon) * top + epsilon * (total / n)


cdef inline double sharpness_at(double temperature) noexcept nogil:
    return 1.0 / max(temperature, 1e-300)


cdef inline double softmax_weight(double value, double top, double sharpness) noexcept nogil:
    return exp_of_negative((value - top) * sharpness)


cdef inline double upper_bound(double value, double c, double log_visits, double tries) noexcept nogil:
    """Q + c sqrt(ln N(s) / N(s, a)); an untried action beats every tried one."""
    cdef double bound = value + c * sqrt(log_visits / max(tries, 1.0))
    return INFINITY if (tries == 0.0) & (value > -INFINITY) else bound


cdef inline int64_t count_legal(const Agent* agent, int64_t state) noexcept nogil:
    return agent.settings.n_actions if agent.choices == NULL else agent.n_legal[state]


cdef inline int64_t nth_legal(const Agent* agent, int64_t state, int64_t rank) noexcept nogil:
    return rank if agent.choices == NULL else agent.choices[state * agent.settings.n_actions + rank]


cdef inline int64_t any_legal(const Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    if agent.choices == NULL:
        return below(bits, agent.settings.n_actions)
    return nth_legal(agent, state, below(bits, agent.n_legal[state]))


cdef inline int64_t fixed_policy_action(const Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    """The first action whose cumulative probability exceeds the draw, by a search without branches."""
    if agent.cumulative == NULL:
        return any_legal(agent, state, bits)
    cdef int64_t half, action = 0, candidates = agent.settings.n_actions
    cdef const double* row = agent.cumulative + state * candidates
    cdef double uniform = unit(bits)
    while candidates > 1:
        half = candidates >> 1
        action += half * (row[action + half - 1] <= uniform)
        candidates -= half
    return action
