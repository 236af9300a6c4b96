# The equations of one-step learning and of exploration.

cdef inline real td_error(real reward, real gamma, real next_value, real value) noexcept nogil:
    return reward + gamma * next_value - value


cdef inline real nudged(real value, real step_size, real error) noexcept nogil:
    return value + step_size * error


cdef inline real mean_of_halves(real one, real other) noexcept nogil:
    return 0.5 * (one + other)


cdef inline real epsilon_greedy_value(real epsilon, real top, real total, real n) noexcept nogil:
    """The expected value under epsilon-greedy, from the maximum and the sum of n action values."""
    return (1.0 - epsilon) * top + (epsilon / n) * total


cdef inline real sharpness_at(real temperature) noexcept nogil:
    return splat(1.0) / larger(temperature, splat(1e-300))


cdef inline real softmax_weight(real value, real top, real sharpness) noexcept nogil:
    return exp_of_negative((value - top) * sharpness)


cdef inline real first_bonus(real c, real visits) noexcept nogil:
    """UCB's bonus for an action tried once, in a state with that many visits."""
    return c * root(log_of_positive(larger(visits, splat(1.0))))


cdef inline real upper_bound(real value, real bonus, real tries) noexcept nogil:
    """Q + c sqrt(ln N(s) / N(s, a)). An untried action beats every tried one, unless its value is -inf."""
    cdef real untried = where(less(splat(-INFINITY), value), splat(INFINITY), value)
    return where(less(tries, splat(1.0)), untried, value + bonus * root(splat(1.0) / tries))
