# Advancing a schedule by one tick.

from agent cimport ScheduleState
from scalar cimport decayed
from schedule cimport EARLY_TICKS, POLYNOMIAL, Schedule


cdef inline void tick(const Schedule* schedule, double* ticks, double* value) noexcept nogil:
    cdef double now = ticks[0] + 1.0
    ticks[0] = now
    if schedule.shape == POLYNOMIAL and now < <double>EARLY_TICKS:
        value[0] = schedule.early[<int>now]
    else:
        value[0] = decayed(schedule, now, value[0])


cdef inline void advance(const Schedule* schedule, ScheduleState* state) noexcept nogil:
    tick(schedule, &state.ticks, &state.value)
