# The one-step update of every lane's held step. The equations are the single run's, from equations.pxd.

cdef inline void update_held(Rule rule, Block* block, const Plan* plan, const double* next_value) noexcept nogil:
    cdef uint64_t sink = address(plan.sink)
    cdef double error, reward
    cdef int lane
    for lane in range(LANE_BLOCK):
        reward = block.reward[lane] - block.average[lane] if is_differential(rule) else block.reward[lane]
        error = td_error(reward, block.gamma[lane], next_value[lane], block.held_value[lane])
        block.updated[lane] = nudged(block.held_value[lane], block.step_size[lane], error)
        block.peak[lane] = max(block.peak[lane], fabs(block.updated[lane]))
        if is_differential(rule):
            error = 0.0 if block.held[lane] == sink else error
            block.average[lane] = nudged(block.average[lane], block.beta[lane], error)
            block.peak[lane] = max(block.peak[lane], fabs(error))


cdef void update_double_q(Block* block, const Plan* plan) noexcept nogil:
    """One half picks the next action and learns; the other values that action. `values` holds their mean."""
    cdef uint64_t own[LANE_BLOCK]
    cdef uint64_t other[LANE_BLOCK]
    cdef uint64_t best[LANE_BLOCK]
    cdef double top[LANE_BLOCK]
    cdef double value[LANE_BLOCK]
    cdef uint64_t offset, sink = address(plan.sink)
    cdef int64_t action
    cdef int lane
    for lane in range(LANE_BLOCK):
        offset = block.halves[lane] + (block.row[lane] - block.values[lane])
        own[lane] = offset + block.half[lane]
        other[lane] = offset + block.half_size[lane] - block.half[lane]
        top[lane], best[lane] = -INFINITY, 0
    load_rows(block.weights[0], own, plan.n_actions)
    for action in range(plan.n_actions):
        for lane in range(LANE_BLOCK):
            best[lane] = action if block.weights[action][lane] > top[lane] else best[lane]
            top[lane] = max(top[lane], block.weights[action][lane])
    load_at(value, other, best, 8, 1)

    for lane in range(LANE_BLOCK):
        offset = block.halves[lane] + (block.held[lane] - block.values[lane])
        own[lane] = sink if block.held[lane] == sink else offset + block.half[lane]
        other[lane] = sink if block.held[lane] == sink else offset + block.half_size[lane] - block.half[lane]
    load_rows(block.held_value, own, 1)
    update_held(DOUBLE_Q_LEARNING, block, plan, value)
    store_column(block.updated, own, 0)
    load_rows(value, other, 1)
    for lane in range(LANE_BLOCK):
        block.updated[lane] = mean_of_halves(block.updated[lane], value[lane])


cdef inline void refresh_rows(Block* block, int64_t width) noexcept nogil:
    """A lane that stayed in its state has just changed a value in the row that it loaded."""
    cdef uint64_t offset[LANE_BLOCK]
    cdef double top[LANE_BLOCK]
    cdef double value
    cdef int64_t action
    cdef int lane
    for lane in range(LANE_BLOCK):
        offset[lane] = block.held[lane] - block.row[lane]
        top[lane] = -INFINITY
    for action in range(width):
        for lane in range(LANE_BLOCK):
            value = block.updated[lane] if offset[lane] == <uint64_t>(8 * action) else block.rows[action][lane]
            block.rows[action][lane] = value
            top[lane] = max(top[lane], value)
    for lane in range(LANE_BLOCK):
        block.top[lane] = top[lane]


cdef inline void learn_from_row(Rule rule, Block* block, const Plan* plan, int64_t width) noexcept nogil:
    """For rules that need only the next state."""
    cdef double expected[LANE_BLOCK]
    if rule == DOUBLE_Q_LEARNING:
        update_double_q(block, plan)
    elif rule == EXPECTED_SARSA:
        expect(block, plan, width, expected)
        update_held(rule, block, plan, expected)
    else:
        update_held(rule, block, plan, block.top)
    store_column(block.updated, block.held, 0)
    refresh_rows(block, width)


cdef inline void learn_from_action(Rule rule, Block* block, const Plan* plan) noexcept nogil:
    """For rules that need the next action too."""
    cdef int lane
    update_held(rule, block, plan, block.chosen)
    store_column(block.updated, block.held, 0)
    for lane in range(LANE_BLOCK):
        block.chosen[lane] = (
            block.updated[lane] if block.row[lane] + 8 * block.action[lane] == block.held[lane]
            else block.chosen[lane]
        )


cdef void count_visits(Block* block, const Plan* plan) noexcept nogil:
    """Advance the counts that schedules, UCB and the optimal-action metric keep."""
    cdef uint64_t index[LANE_BLOCK]
    cdef double value[LANE_BLOCK]
    cdef int lane
    if plan.alpha.clock == BY_VISIT:
        for lane in range(LANE_BLOCK):
            index[lane] = (block.held[lane] - block.values[lane] + block.half[lane]) >> 3
        load_dials(&block.alpha, index)
        for lane in range(LANE_BLOCK):
            block.step_size[lane] = block.alpha.value[lane]
    if plan.alpha.clock == BY_STEP or plan.alpha.clock == BY_VISIT:
        turn_dials(&block.alpha, &plan.alpha)
    if plan.explore.clock == BY_STEP or plan.explore.clock == BY_VISIT:
        turn_dials(&block.explore, &plan.explore)
    if plan.acting == UPPER_BOUND:
        for lane in range(LANE_BLOCK):
            (<double*><uintptr_t>block.tries[lane])[block.pair[lane]] += 1.0
    if plan.marked:
        load_at(value, block.marks, block.pair, 8, 1)
        for lane in range(LANE_BLOCK):
            block.marked[lane] += value[lane]


cdef inline void hold(Rule rule, Block* block, const Plan* plan) noexcept nogil:
    """Keep the step just chosen until its next value is known."""
    cdef uint64_t n_actions = plan.n_actions
    cdef int lane
    for lane in range(LANE_BLOCK):
        block.pair[lane] = product(block.state[lane], n_actions) + block.action[lane]
        block.held[lane] = block.row[lane] if rule == TD_ZERO else block.row[lane] + 8 * block.action[lane]
        block.held_value[lane] = block.chosen[lane]
        block.step_size[lane] = block.alpha.value[lane]
        if rule == DOUBLE_Q_LEARNING:
            block.half[lane] = block.half_size[lane] & -(draw_lane(&block.planning, lane) >> 63)
    if plan.counts_visits:
        count_visits(block, plan)
