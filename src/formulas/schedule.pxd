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
