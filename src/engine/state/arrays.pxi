# Finding the memory of NumPy arrays, and reading schedules.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from agent cimport OUT_OF_MEMORY, Agent
from scalar cimport exp_of_negative, log_of_positive
from schedule cimport EARLY_TICKS, POLYNOMIAL, Schedule


cdef enum:
    MAX_REGIONS = 32


cdef struct Region:
    void* start
    size_t size


# The arrays that a sweep copies from a template to start each run.
cdef struct Regions:
    Region items[MAX_REGIONS]
    int count


cdef void* start_of(object array) except? NULL:
    """The start of a contiguous array, or NULL for None. The caller keeps it alive."""
    return address_of(array, -1)


cdef void* address_of(object array, int64_t n_bytes) except? NULL:
    """The same, for an array that must have exactly that size."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* start = view.buf
    cdef Py_ssize_t size = view.len
    PyBuffer_Release(&view)
    if size != n_bytes >= 0:
        raise ValueError(f"an array of {size} bytes cannot stand for one of {n_bytes}")
    return start


cdef int find_regions(dict arrays, Regions* regions) except -1:
    regions.count = 0
    for key, array in arrays.items():
        if key not in UNCOPIED_ARRAYS:
            regions.items[regions.count] = Region(start_of(array), array.nbytes)
            regions.count += 1
    return 0


cdef bint enlarge(Agent* agent, const char* name, int64_t capacity) noexcept with gil:
    """Enlarge an array that grows with experience. No Python code runs here, so Ctrl-C cannot split it."""
    cdef dict arrays = (<Core>agent.owner).arrays
    try:
        key = name.decode()
        old = arrays[key]
        new = np.zeros((capacity, *old.shape[1:]), old.dtype)
        memcpy(start_of(new), start_of(old), old.nbytes)
        arrays[key] = new
        bind_arrays(agent, arrays)
    except MemoryError:
        fail(agent, OUT_OF_MEMORY, 0)
        return False
    return True


cdef Schedule read_schedule(object given) except *:
    cdef Schedule schedule
    memset(&schedule, 0, sizeof(Schedule))
    schedule.shape = SHAPES[given.shape]
    schedule.clock = CLOCKS[given.clock]
    schedule.start, schedule.end = given.start, given.end
    schedule.rate, schedule.span = given.rate, given.span
    if schedule.shape == POLYNOMIAL:
        schedule.binomial = given.binomial
    return schedule


def early_values(double start, double end, double power, double scale):
    """The first values of start * (1 + t / scale) ** -power, with the same bits on every machine."""
    cdef int ticks
    return np.array([
        max(start * exp_of_negative(-power * log_of_positive(1.0 + ticks / scale)), end)
        for ticks in range(EARLY_TICKS)
    ])
