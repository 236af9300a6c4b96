# Schedules advance by recurrence, since a power or an exponential would cost as much as the step itself.

cdef inline real decayed(const Schedule* schedule, real ticks, real last) noexcept nogil:
    """The value after `ticks` ticks, given the one before. Early polynomial values come from a table."""
    cdef Shape shape = schedule.shape
    cdef const double* c = &schedule.binomial[0]
    cdef real h, end = splat(schedule.end)
    if shape == EXPONENTIAL:
        return larger(last * schedule.rate, end)
    if shape == LINEAR:
        return where(less(ticks, splat(schedule.span)), schedule.start + schedule.rate * ticks, end)
    if shape == POLYNOMIAL:
        h = splat(1.0) / (schedule.span + ticks)
        return larger(last * (1.0 + h * (c[0] + h * (c[1] + h * (c[2] + h * (c[3] + h * c[4]))))), end)
    return splat(1.0) / (ticks + 1.0)
