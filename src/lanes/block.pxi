# A block is one vector's worth of runs. Pointers are kept as integers, so that they too can be vectors.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t

from agent cimport Agent, Explorer, Rule
from runs cimport MAX_LANE_ACTIONS, Run
from schedule cimport BY_VISIT, EARLY_TICKS, POLYNOMIAL, Schedule
from vector cimport (
    WIDTH, bits_of, decayed, draw_from, each_word, less, load_one, load_two, mask, real, sign_bits, splat,
    store_two, where, whole_part, word,
)


cdef struct Streams:
    word low
    word high


# The first two fields are a ScheduleState transposed.
cdef struct ScheduleStates:
    real ticks
    real value
    word by_visit
    word current


cdef struct Block:
    Streams acting
    Streams world
    Streams planning
    ScheduleStates alpha
    ScheduleStates explore

    word row  # the address of the state's values

    # The step whose update waits for the next row. With none waiting, `held` points at a sink.
    word held
    real held_value
    real reward
    real step_size
    real updated  # the last update, and where it belongs
    word written
    word pair  # kept only for state values, where `held` does not tell it

    word slot
    real position
    real episode_return
    real peak  # the largest magnitude written, to tell if the run has diverged
    word code  # 2 * state + terminated, in the low 32 bits
    word deadline  # the clock at which the episode is cut or the lane is handed back
    word began
    word due
    word joined

    word values
    word slots
    word width
    real real_width
    real gamma

    word spans
    word tries
    word marks
    real marked
    word gaps
    real regret
    real average
    real beta
    word halves
    word half_size
    word half  # 0, or `half_size` if the second table learns from the held step

    real rows[MAX_LANE_ACTIONS]
    Run* runs[WIDTH]  # NULL where the lane is idle
    const Agent* agents[WIDTH]


# What all the lanes have in common.
cdef struct LaneSpec:
    Rule rule
    Explorer explorer
    int64_t n_actions
    int64_t columns  # values to a state
    Schedule alpha
    Schedule explore
    bint plain_policy  # uniform over all actions
    bint stochastic
    bint ragged
    bint noisy
    bint marked
    bint has_gaps
    bint counts_visits
    int64_t clock
    int64_t end
    int64_t n_active
    # Idle lanes keep stepping, in a world of zeros that leads nowhere.
    double sink[MAX_LANE_ACTIONS]
    double zeros[4 * MAX_LANE_ACTIONS]
    double scrap[2 * MAX_LANE_ACTIONS]


cdef inline uint64_t address(const void* pointer) noexcept nogil:
    return <uint64_t><uintptr_t>pointer


cdef inline word states_of(const Block* block) noexcept nogil:
    return (block.code << 32) >> 33


cdef inline int64_t state_in(Block* block, int lane) noexcept nogil:
    return <uint32_t>each_word(block.code)[lane] >> 1


cdef inline bint has_terminated(Block* block, int lane) noexcept nogil:
    return each_word(block.code)[lane] & 1


cdef inline word draw_all(Streams* streams) noexcept nogil:
    return draw_from(&streams.low, &streams.high)


cdef inline real load_at(word addresses) noexcept nogil:
    return load_one(&addresses, 0)


cdef inline void load_schedules(ScheduleStates* states, word index) noexcept nogil:
    states.current = states.by_visit + (index << 4)
    load_two(<real*>states, &states.current, 0)


cdef inline void advance_schedules(ScheduleStates* states, const Schedule* schedule) noexcept nogil:
    cdef real ticks = states.ticks + 1.0, value = decayed(schedule, ticks, states.value)
    cdef word entries
    cdef mask is_early
    if schedule.shape == POLYNOMIAL and sign_bits(bits_of(ticks - <double>EARLY_TICKS)):
        is_early = less(ticks, splat(<double>EARLY_TICKS))
        entries = whole_part(where(is_early, ticks, splat(0.0))) << 3
        value = where(is_early, load_at(entries + address(schedule.early)), value)
    states.ticks, states.value = ticks, value
    if schedule.clock == BY_VISIT:
        store_two(ticks, value, &states.current)
