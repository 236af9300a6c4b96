# Pointing an agent's struct at its NumPy arrays.

cdef enum:
    MAX_REGIONS = 16


cdef struct Region:
    void* start
    size_t size


# The arrays that a sweep copies from a template to start each run.
cdef struct Regions:
    Region items[MAX_REGIONS]
    int count


cdef void* address_of(object array, int64_t n_bytes) except? NULL:
    """The start of a contiguous array of exactly that size, or NULL for None. The caller keeps it alive."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* start = view.buf
    cdef Py_ssize_t size = view.len
    PyBuffer_Release(&view)
    if size != n_bytes:
        raise ValueError(f"an array of {size} bytes cannot stand for one of {n_bytes}")
    return start


cdef void* learned(dict arrays, str name, int64_t n_bytes, Regions* regions) except? NULL:
    cdef void* start = address_of(arrays.get(name), n_bytes)
    if start != NULL:
        regions.items[regions.count] = Region(start, n_bytes)
        regions.count += 1
    return start


cdef int bind_growing(Agent* agent, dict arrays) except -1:
    agent.episode_capacity = len(arrays.get("episode", ()))
    agent.episode = <Entry*>address_of(arrays.get("episode"), agent.episode_capacity * sizeof(Entry))
    agent.memory_capacity = len(arrays.get("memories", ()))
    agent.memories = <Memory*>address_of(arrays.get("memories"), agent.memory_capacity * sizeof(Memory))
    return 0


cdef int bind_arrays(Agent* agent, dict arrays, Regions* regions) except -1:
    cdef int64_t states = agent.settings.n_states
    cdef int64_t pairs = pair_of(agent, states, 0), cells = count_cells(agent)
    cdef int64_t tables = 2 if agent.settings.rule == DOUBLE_Q_LEARNING else 1
    cdef int64_t scores = len(arrays.get("truncations", ()))
    regions.count = 0
    agent.values = <double*>learned(arrays, "values", 8 * cells, regions)
    agent.greedy = <Greedy*>learned(arrays, "greedy", states * sizeof(Greedy), regions)
    agent.alpha_by_cell = <Dial*>learned(arrays, "alpha_by_cell", tables * cells * sizeof(Dial), regions)
    agent.explore_by_state = <Dial*>learned(arrays, "explore_by_state", states * sizeof(Dial), regions)
    agent.tries = <double*>learned(arrays, "tries", 8 * pairs, regions)
    agent.halves = <double*>learned(arrays, "halves", 8 * tables * cells, regions)
    agent.traces = <Trace*>learned(arrays, "traces", cells * sizeof(Trace), regions)
    agent.trace_rates = <double*>learned(arrays, "trace_rates", 8 * cells, regions)
    agent.returns = <Returns*>learned(arrays, "returns", cells * sizeof(Returns), regions)
    agent.model = <PairModel*>learned(arrays, "model", pairs * sizeof(PairModel), regions)
    agent.surprises = <uint8_t*>learned(arrays, "surprises", pairs, regions)
    agent.predecessors = <int32_t*>learned(arrays, "predecessors", 4 * states, regions)

    agent.weights = <double*>address_of(arrays["weights"], 8 * agent.settings.n_actions)
    agent.traced = <int64_t*>address_of(arrays.get("traced"), 8 * (cells + 1))
    agent.modelled = <int32_t*>address_of(arrays.get("modelled"), 4 * pairs)
    agent.queue = <int64_t*>address_of(arrays.get("queue"), 8 * pairs)
    agent.discounted_returns = <double*>address_of(arrays.get("discounted_returns"), 8 * scores)
    agent.truncations = <uint8_t*>address_of(arrays.get("truncations"), scores)
    by_step = arrays.get("actions_by_step")
    agent.actions_by_step = <int32_t*>address_of(by_step, 0 if by_step is None else 4 * len(by_step) * states)

    agent.legal = <uint8_t*>address_of(arrays.get("legal"), pairs)
    agent.choices = <int32_t*>address_of(arrays.get("choices"), 4 * pairs)
    agent.n_legal = <int32_t*>address_of(arrays.get("n_legal"), 4 * states)
    agent.dead_end_values = <double*>address_of(arrays.get("dead_end_values"), 8 * states)
    agent.target = <double*>address_of(arrays.get("target"), 8 * pairs)
    agent.behavior = <double*>address_of(arrays.get("behavior"), 8 * pairs)
    agent.cumulative = <double*>address_of(arrays.get("cumulative"), 8 * pairs)
    agent.alpha.early = <double*>address_of(arrays.get("alpha_early"), 8 * EARLY_TICKS)
    agent.explore.early = <double*>address_of(arrays.get("explore_early"), 8 * EARLY_TICKS)
    return bind_growing(agent, arrays)


cdef bint grow(Agent* agent, const char* name, int64_t capacity) noexcept with gil:
    """Enlarge an array that grows with experience. No Python code runs here, so Ctrl-C cannot split it."""
    cdef dict arrays = (<Core>agent.owner)._arrays
    try:
        key = name.decode()
        old = arrays[key]
        new = np.zeros(capacity, old.dtype)
        memcpy(address_of(new, new.nbytes), address_of(old, old.nbytes), old.nbytes)
        arrays[key] = new
        bind_growing(agent, arrays)
    except MemoryError:
        fail(agent, OUT_OF_MEMORY, 0)
        return False
    return True


cdef Schedule read_schedule(object plan) except *:
    cdef Schedule schedule
    schedule.shape = SHAPES[plan.shape]
    schedule.clock = CLOCKS[plan.clock]
    schedule.start, schedule.end, schedule.rate, schedule.span = plan.start, plan.end, plan.rate, plan.span
    schedule.binomial = plan.binomial
    schedule.early = NULL
    return schedule


def early_values(double start, double end, double power, double scale):
    """The first values of start * (1 + t / scale) ** -power, with the same bits on every machine."""
    cdef int ticks
    return np.array([
        max(start * exp_of_negative(-power * log_of_positive(1.0 + ticks / scale)), end)
        for ticks in range(EARLY_TICKS)
    ])
