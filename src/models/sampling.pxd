# Constant-time sampling of outcomes by Walker's alias method.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from portable cimport bits_of, rarely
from scalar cimport draw_from, unit
from streams cimport split_mix


# A pair with n slots draws a position in [0, n). Its whole part picks a slot, and the threshold one of the
# slot's two outcomes. A slot is four doubles wide, so lanes load it as they load a row of values.
cdef struct Slot:
    uint64_t threshold  # the bits of a non-negative double, which order as the double does
    uint64_t codes  # 32 bits for each outcome: 2 * next_state + terminated
    double reward[2]


cdef struct Span:
    int64_t first
    double width


cdef struct Sampler:
    const Slot* slots
    const Span* spans  # where each pair's slots are; NULL if every pair has `width` of them
    const double* noise  # the reward's standard deviation, two to a slot; NULL if there is none
    const Slot* starts
    const Slot* junction_slots
    int64_t junction_width
    int64_t junction  # the next state that stands for a draw from those slots; -1 if there is none
    int64_t width
    double real_width
    int64_t start_width
    int64_t only_start  # negative if there are several
    bint outgrows_cache
    bint stochastic  # if not, sampling an outcome takes no draw


cdef struct Sample:
    int64_t next_state
    bint terminated
    double reward
    int64_t source  # an index into `noise`


cdef inline bint is_second(uint64_t threshold, double position) noexcept nogil:
    return <int64_t>bits_of(position) >= <int64_t>threshold


cdef inline Sample outcome_in(const Slot* slots, int64_t index, bint second) noexcept nogil:
    cdef uint32_t first_code = <uint32_t>slots[index].codes, second_code = slots[index].codes >> 32
    cdef uint32_t code = second_code if second else first_code
    return Sample(code >> 1, code & 1, slots[index].reward[second], 2 * index + second)


cdef inline Sample sample_slots(const Slot* slots, int64_t first, double position) noexcept nogil:
    cdef int64_t index = first + <int32_t>position
    return outcome_in(slots, index, is_second(slots[index].threshold, position))


cdef inline int64_t beyond_junction(const Sampler* sampler, double uniform) noexcept nogil:
    """The step's one draw, scrambled, serves as a second."""
    cdef uint64_t counter = bits_of(uniform)
    cdef double position = unit(split_mix(&counter)) * sampler.junction_width
    return sample_slots(sampler.junction_slots, 0, position).next_state


cdef inline Sample sample_outcome(const Sampler* sampler, int64_t pair, double uniform) noexcept nogil:
    cdef Sample sample
    if rarely(sampler.spans != NULL):
        sample = sample_slots(sampler.slots, sampler.spans[pair].first, uniform * sampler.spans[pair].width)
        if rarely(sample.next_state == sampler.junction):
            sample.next_state = beyond_junction(sampler, uniform)
        return sample
    return sample_slots(sampler.slots, pair * sampler.width, uniform * sampler.real_width)


cdef inline int64_t start_at(const Sampler* sampler, double uniform) noexcept nogil:
    return sample_slots(sampler.starts, 0, uniform * sampler.start_width).next_state


cdef inline int64_t sample_start(const Sampler* sampler, uint64_t* low, uint64_t* high) noexcept nogil:
    """The stream comes as its two words, which lanes keep apart."""
    return sampler.only_start if sampler.only_start >= 0 else start_at(sampler, unit(draw_from(low, high)))
