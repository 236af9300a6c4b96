# A dial is a hyperparameter that may follow a schedule. Schedules advance by recurrence or table.

cdef enum Shape:
    CONSTANT
    LINEAR
    EXPONENTIAL
    POLYNOMIAL
    RECIPROCAL  # 1/N, the step size of a running mean

cdef enum Clock:
    NEVER
    BY_STEP
    BY_EPISODE
    BY_VISIT

cdef enum:
    EARLY_TICKS = 1024


cdef struct Schedule:
    Shape shape
    Clock clock
    double start
    double end
    double rate  # linear: the change per tick; exponential: the factor per tick
    double span  # linear: ticks from start to end; polynomial: the scale of time
    double binomial[5]  # polynomial: the series of (1 - h)**power after its leading 1
    const double* early  # polynomial: the first EARLY_TICKS values, where that series is too short


cdef struct Dial:
    double ticks
    double value


cdef inline double formula(Shape shape, const Schedule* schedule, double ticks, double last) noexcept nogil:
    """The value after `ticks` ticks, given the one before. Polynomials follow it once past `is_early`."""
    cdef double h
    cdef const double* c = &schedule.binomial[0]
    if shape == LINEAR:
        return schedule.start + schedule.rate * ticks if ticks < schedule.span else schedule.end
    if shape == EXPONENTIAL:
        return max(last * schedule.rate, schedule.end)
    if shape == POLYNOMIAL:
        h = 1.0 / (schedule.span + ticks)
        return max(last + last * h * (c[0] + h * (c[1] + h * (c[2] + h * (c[3] + h * c[4])))), schedule.end)
    if shape == RECIPROCAL:
        return 1.0 / (ticks + 1.0)
    return last


cdef inline bint is_early(const Schedule* schedule, double ticks) noexcept nogil:
    return schedule.shape == POLYNOMIAL and ticks < <double>EARLY_TICKS


cdef inline void tick(const Schedule* schedule, double* ticks, double* value) noexcept nogil:
    cdef double now = ticks[0] + 1.0
    ticks[0] = now
    if is_early(schedule, now):
        value[0] = schedule.early[<int>now]
    else:
        value[0] = formula(schedule.shape, schedule, now, value[0])


cdef inline void turn(const Schedule* schedule, Dial* dial) noexcept nogil:
    tick(schedule, &dial.ticks, &dial.value)
