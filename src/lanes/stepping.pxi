# Sampling every lane's outcome from its table.

cdef inline void find_slots(Block* block, const Plan* plan) noexcept nogil:
    cdef double span[2][LANE_BLOCK]
    cdef int lane
    if not plan.stochastic:
        for lane in range(LANE_BLOCK):
            block.slot[lane] = block.slots[lane] + block.pair[lane] * sizeof(Slot)
    elif plan.ragged:
        load_at(span[0], block.spans, block.pair, sizeof(Span), 2)
        for lane in range(LANE_BLOCK):
            place(block, lane, bits_of(span[0][lane]), span[1][lane])
    else:
        for lane in range(LANE_BLOCK):
            place(block, lane, product(block.pair[lane], block.width[lane]), block.real_width[lane])


cdef inline void place(Block* block, int lane, uint64_t first, double width) noexcept nogil:
    block.position[lane] = unit(draw_lane(&block.world, lane)) * width
    block.slot[lane] = block.slots[lane] + (first + <int32_t>block.position[lane]) * sizeof(Slot)


cdef void add_noise(Block* block) noexcept nogil:
    cdef const Sampler* sampler
    cdef const Slot* slot
    cdef Stream world
    cdef int lane
    for lane in range(LANE_BLOCK):
        if block.runs[lane] != NULL:
            sampler, slot = block.runs[lane].sampler, <const Slot*><uintptr_t>block.slot[lane]
            world = Stream(block.world.low[lane], block.world.high[lane])
            block.reward[lane] += standard_normal(&world) * sampler.noise[
                2 * (slot - sampler.slots) + is_second(slot.threshold, block.position[lane])
            ]
            block.world.low[lane], block.world.high[lane] = world.low, world.high


cdef inline void arrive(Block* block, int lane, uint64_t code, uint64_t row_size, int64_t clock) noexcept nogil:
    block.state[lane] = code >> 1
    block.row[lane] = block.values[lane] + product(code >> 1, row_size)
    block.terminated[lane] = <int64_t>(code << 63)
    block.attention[lane] = <int64_t>(code << 63) | (block.deadline[lane] - clock - 1)


cdef inline void take_outcomes(Block* block, const Plan* plan) noexcept nogil:
    cdef uint64_t row_size = 8 * plan.columns
    cdef int64_t clock = plan.clock
    cdef bint second
    cdef int lane
    if plan.stochastic:
        load_rows(block.outcome[0], block.slot, 4)
        for lane in range(LANE_BLOCK):
            second = is_second(bits_of(block.outcome[0][lane]), block.position[lane])
            block.reward[lane] = block.outcome[3][lane] if second else block.outcome[2][lane]
            arrive(block, lane, code_of(bits_of(block.outcome[1][lane]), second), row_size, clock)
        if plan.noisy:
            add_noise(block)
    else:
        load_two(block.outcome[1], block.slot, 1)
        for lane in range(LANE_BLOCK):
            block.reward[lane] = block.outcome[2][lane]
            arrive(block, lane, code_of(bits_of(block.outcome[1][lane]), False), row_size, clock)
    for lane in range(LANE_BLOCK):
        block.episode_return[lane] += block.reward[lane]
