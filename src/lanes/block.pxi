# A block of runs as a structure of arrays. Every loop over `lane` is meant to become vector instructions.
# Pointers are kept as integers, so that they too can be computed in vectors.

cdef extern from "transpose.h" nogil:
    void load_rows "rl_load_rows" (double* out, const uint64_t* addresses, int64_t width)
    void load_two "rl_load_two" (double* out, const uint64_t* addresses, int64_t column)
    void store_column "rl_store_column" (const double* values, const uint64_t* addresses, int64_t column)
    uint32_t sign_bits "rl_sign_bits" (const int64_t* words)


cdef struct Streams:
    uint64_t low[LANE_BLOCK]
    uint64_t high[LANE_BLOCK]


# The first two fields are a Dial transposed.
cdef struct Dials:
    double ticks[LANE_BLOCK]
    double value[LANE_BLOCK]
    uint64_t by_visit[LANE_BLOCK]
    uint64_t current[LANE_BLOCK]


cdef struct Block:
    Streams acting
    Streams world
    Streams planning
    Dials alpha
    Dials explore

    uint64_t state[LANE_BLOCK]
    uint64_t row[LANE_BLOCK]  # the address of the state's values
    uint64_t action[LANE_BLOCK]
    uint64_t pair[LANE_BLOCK]
    double chosen[LANE_BLOCK]  # the action's value
    double top[LANE_BLOCK]

    # The step whose update waits for the next row. With none waiting, `held` points at a sink.
    uint64_t held[LANE_BLOCK]
    double held_value[LANE_BLOCK]
    double reward[LANE_BLOCK]
    double step_size[LANE_BLOCK]
    double updated[LANE_BLOCK]

    uint64_t slot[LANE_BLOCK]
    double position[LANE_BLOCK]
    double outcome[4][LANE_BLOCK]  # a Slot transposed
    double episode_return[LANE_BLOCK]
    double peak[LANE_BLOCK]  # the largest magnitude written, to tell if the run has diverged
    int64_t terminated[LANE_BLOCK]  # in the sign bit
    int64_t attention[LANE_BLOCK]  # likewise
    int64_t deadline[LANE_BLOCK]  # the clock at which the episode is cut or the lane is handed back
    int64_t began[LANE_BLOCK]
    int64_t due[LANE_BLOCK]
    int64_t joined[LANE_BLOCK]

    uint64_t values[LANE_BLOCK]
    uint64_t slots[LANE_BLOCK]
    uint64_t width[LANE_BLOCK]
    double real_width[LANE_BLOCK]
    double gamma[LANE_BLOCK]

    uint64_t spans[LANE_BLOCK]
    uint64_t tries[LANE_BLOCK]
    uint64_t marks[LANE_BLOCK]
    double marked[LANE_BLOCK]
    double average[LANE_BLOCK]
    double beta[LANE_BLOCK]
    uint64_t halves[LANE_BLOCK]
    uint64_t half_size[LANE_BLOCK]
    uint64_t half[LANE_BLOCK]  # 0, or `half_size` if the second table learns from the held step
    Run* runs[LANE_BLOCK]  # NULL where the lane is idle
    const Agent* agents[LANE_BLOCK]

    double rows[MAX_LANE_ACTIONS][LANE_BLOCK]
    double weights[MAX_LANE_ACTIONS][LANE_BLOCK]


# What all the lanes have in common.
cdef struct Plan:
    Rule rule
    Acting acting
    int64_t n_actions
    int64_t columns  # values to a state
    Schedule alpha
    Schedule explore
    bint plain_policy  # uniform over all actions
    bint stochastic
    bint ragged
    bint noisy
    bint marked
    bint counts_visits
    int64_t clock
    int64_t end
    int64_t n_active
    # Idle lanes keep stepping, in a world of zeros that leads nowhere.
    double sink[MAX_LANE_ACTIONS]
    double zeros[2 * MAX_LANE_ACTIONS]
    double scrap[4 * MAX_LANE_ACTIONS]


cdef inline uint64_t address(const void* pointer) noexcept nogil:
    return <uint64_t><uintptr_t>pointer


cdef inline uint64_t product(uint64_t small, uint64_t other) noexcept nogil:
    """Of two 32-bit numbers, which every vector unit can multiply."""
    return <uint64_t><uint32_t>small * <uint64_t><uint32_t>other


cdef inline uint64_t draw_lane(Streams* streams, int lane) noexcept nogil:
    return draw_from(&streams.low[lane], &streams.high[lane])


cdef inline void load_at(
    double* out, const uint64_t* bases, const uint64_t* index, uint64_t size, int64_t width
) noexcept nogil:
    """Load `width` doubles from element `index` of each lane's array."""
    cdef uint64_t addresses[LANE_BLOCK]
    cdef int lane
    for lane in range(LANE_BLOCK):
        addresses[lane] = bases[lane] + index[lane] * size
    load_rows(out, addresses, width)


cdef inline void load_dials(Dials* dials, const uint64_t* index) noexcept nogil:
    cdef int lane
    for lane in range(LANE_BLOCK):
        dials.current[lane] = dials.by_visit[lane] + index[lane] * sizeof(Dial)
    load_rows(<double*>dials, dials.current, 2)


cdef inline void turn_as(Shape shape, Dials* dials, const Schedule* schedule) noexcept nogil:
    cdef Schedule local = schedule[0]
    cdef int lane
    for lane in range(LANE_BLOCK):
        dials.ticks[lane] += 1.0
        dials.value[lane] = formula(shape, &local, dials.ticks[lane], dials.value[lane])


cdef void turn_dials(Dials* dials, const Schedule* schedule) noexcept nogil:
    cdef int64_t early[LANE_BLOCK]
    cdef uint32_t lanes
    cdef int lane
    if schedule.shape == LINEAR:
        turn_as(LINEAR, dials, schedule)
    elif schedule.shape == EXPONENTIAL:
        turn_as(EXPONENTIAL, dials, schedule)
    elif schedule.shape == RECIPROCAL:
        turn_as(RECIPROCAL, dials, schedule)
    else:
        turn_as(POLYNOMIAL, dials, schedule)
        for lane in range(LANE_BLOCK):
            early[lane] = <int64_t>bits_of(dials.ticks[lane] - <double>EARLY_TICKS)
        lanes = sign_bits(early)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            dials.value[lane] = schedule.early[<int>dials.ticks[lane]]
    if schedule.clock == BY_VISIT:
        store_column(dials.ticks, dials.current, 0)
        store_column(dials.value, dials.current, 1)
