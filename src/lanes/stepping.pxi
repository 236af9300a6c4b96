# Sampling every lane's outcome from its table, as sampling.pxd does for one run.

from libc.stdint cimport int64_t, uint32_t, uintptr_t

from agent cimport Stream
from sampling cimport Sampler, Slot, is_second
from streams cimport standard_normal
from vector cimport (
    WIDTH, at_most, bits_of, each, each_word, from_bits, load_rows, load_two, mask, product, real, sign_bits,
    splat_word, unit, where, where_word, whole_part, word,
)


cdef inline void find_slots(Block* block, const LaneSpec* spec, word pairs) noexcept nogil:
    cdef word index = pairs, spans
    cdef real span[2]
    if spec.stochastic:
        if spec.ragged:
            spans = block.spans + (pairs << 4)
            load_two(span, &spans, 0)
        else:
            span[0], span[1] = from_bits(product(pairs, block.width)), block.real_width
        block.position = unit(draw_all(&block.world)) * span[1]
        index = bits_of(span[0]) + whole_part(block.position)
    block.slot = block.slots + (index << 5)


cdef void add_noise(Block* block) noexcept nogil:
    cdef const Sampler* sampler
    cdef const Slot* slot
    cdef Stream world
    cdef int lane
    for lane in range(WIDTH):
        if block.runs[lane] != NULL:
            sampler, slot = block.runs[lane].sampler, <const Slot*><uintptr_t>each_word(block.slot)[lane]
            world = stream_in(&block.world, lane)
            each(block.reward)[lane] += standard_normal(&world) * sampler.noise[
                2 * (slot - sampler.slots) + is_second(slot.threshold, each(block.position)[lane])
            ]
            set_stream(&block.world, lane, world)


cdef inline uint32_t take_outcomes(Block* block, const LaneSpec* spec, int64_t width) noexcept nogil:
    """Returns a bit for each lane whose episode has ended or whose time is up."""
    cdef real slot[4]  # threshold, codes and the two rewards
    cdef mask second
    cdef word code
    cdef real reward
    if spec.stochastic:
        load_rows(slot, &block.slot, 4)
        second = at_most(slot[0], block.position)
        block.reward = reward = where(second, slot[3], slot[2])
        code = where_word(second, bits_of(slot[1]) >> 32, bits_of(slot[1]))
        if spec.noisy:
            add_noise(block)
            reward = block.reward
    else:
        load_two(&slot[1], &block.slot, 1)
        block.reward = reward = slot[2]
        code = bits_of(slot[1])
    block.episode_return += reward
    block.code = code
    block.row = block.values + product((code << 32) >> 33, splat_word(8 * width))
    return sign_bits((code << 63) | (block.deadline - splat_word(spec.clock + 1)))
