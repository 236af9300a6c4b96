# Each lane's policy over its row of values. An illegal action's value is -inf, so masks cost nothing here.

cdef inline void find_top(double* top, const double* rows, int64_t width) noexcept nogil:
    cdef double best[LANE_BLOCK]
    cdef int64_t action
    cdef int lane
    for lane in range(LANE_BLOCK):
        best[lane] = rows[lane]
    for action in range(1, width):
        for lane in range(LANE_BLOCK):
            best[lane] = max(best[lane], rows[action * LANE_BLOCK + lane])
    for lane in range(LANE_BLOCK):
        top[lane] = best[lane]


cdef inline void choose_epsilon_greedy(Block* block, int64_t width) noexcept nogil:
    """Pick evenly among the candidates: every legal action when exploring, and otherwise the best."""
    cdef double floor[LANE_BLOCK]
    cdef double position[LANE_BLOCK]
    cdef double count[LANE_BLOCK]
    cdef double chosen[LANE_BLOCK]
    cdef uint64_t taken[LANE_BLOCK]
    cdef uint64_t bits
    cdef int64_t action
    cdef int lane
    for lane in range(LANE_BLOCK):
        bits = draw_lane(&block.acting, lane)
        floor[lane] = -DBL_MAX if explores(bits, block.explore.value[lane]) else block.top[lane]
        position[lane] = low_unit(bits)
        count[lane] = 0.0
    for action in range(width):
        for lane in range(LANE_BLOCK):
            count[lane] += 1.0 if block.rows[action][lane] >= floor[lane] else 0.0
    for lane in range(LANE_BLOCK):
        position[lane] *= count[lane]
        chosen[lane] = block.rows[0][lane]
        taken[lane] = 0
    for action in range(1, width):
        for lane in range(LANE_BLOCK):
            position[lane] -= 1.0 if block.rows[action - 1][lane] >= floor[lane] else 0.0
            chosen[lane] = block.rows[action][lane] if position[lane] >= 0.0 else chosen[lane]
            taken[lane] = action if position[lane] >= 0.0 else taken[lane]
    for lane in range(LANE_BLOCK):
        block.action[lane] = taken[lane]
        block.chosen[lane] = chosen[lane]


cdef inline void weigh_softmax(Block* block, int64_t width) noexcept nogil:
    cdef double sharpness[LANE_BLOCK]
    cdef int64_t action
    cdef int lane
    for lane in range(LANE_BLOCK):
        sharpness[lane] = sharpness_at(block.explore.value[lane])
    for action in range(width):
        for lane in range(LANE_BLOCK):
            block.weights[action][lane] = softmax_weight(block.rows[action][lane], block.top[lane], sharpness[lane])


cdef inline void weigh_upper_bounds(Block* block, int64_t width) noexcept nogil:
    cdef double log_visits[LANE_BLOCK]
    cdef double top[LANE_BLOCK]
    cdef int64_t action
    cdef int lane
    load_at(block.weights[0], block.tries, block.state, 8 * width, width)
    add_weights(block, width, log_visits)
    for lane in range(LANE_BLOCK):
        log_visits[lane] = log_of_positive(max(log_visits[lane], 1.0))
    for action in range(width):
        for lane in range(LANE_BLOCK):
            block.weights[action][lane] = upper_bound(
                block.rows[action][lane], block.explore.value[lane], log_visits[lane], block.weights[action][lane]
            )
    find_top(top, block.weights[0], width)
    for action in range(width):
        for lane in range(LANE_BLOCK):
            block.weights[action][lane] = 1.0 if block.weights[action][lane] == top[lane] else 0.0


cdef inline void add_weights(const Block* block, int64_t width, double* total) noexcept nogil:
    cdef int64_t action
    cdef int lane
    for lane in range(LANE_BLOCK):
        total[lane] = 0.0
    for action in range(width):
        for lane in range(LANE_BLOCK):
            total[lane] += block.weights[action][lane]


cdef void weigh(Block* block, const Plan* plan) noexcept nogil:
    if plan.acting == SOFTMAX:
        weigh_softmax(block, plan.n_actions)
    else:
        weigh_upper_bounds(block, plan.n_actions)


cdef void choose_by_weight(Block* block, const Plan* plan) noexcept nogil:
    cdef double position[LANE_BLOCK]
    cdef double passed[LANE_BLOCK]
    cdef int64_t action
    cdef int lane
    weigh(block, plan)
    add_weights(block, plan.n_actions, position)
    for lane in range(LANE_BLOCK):
        position[lane] *= unit(draw_lane(&block.acting, lane))
        passed[lane] = 0.0
        block.action[lane] = 0
    for action in range(1, plan.n_actions):
        for lane in range(LANE_BLOCK):
            passed[lane] += block.weights[action - 1][lane]
            block.action[lane] = action if passed[lane] <= position[lane] else block.action[lane]


cdef inline void choose_by_policy(Block* block, const Plan* plan) noexcept nogil:
    cdef uint64_t n_actions = plan.n_actions
    cdef uint64_t bits[LANE_BLOCK]
    cdef int lane
    for lane in range(LANE_BLOCK):
        bits[lane] = draw_lane(&block.acting, lane)
    if plan.plain_policy:
        for lane in range(LANE_BLOCK):
            block.action[lane] = below(bits[lane], <uint32_t>n_actions)
    else:
        for lane in range(LANE_BLOCK):
            block.action[lane] = fixed_policy_action(block.agents[lane], block.state[lane], bits[lane])


cdef inline void choose(Rule rule, Block* block, const Plan* plan, int64_t width) noexcept nogil:
    """Set each lane's `action`, and its value in `chosen`."""
    cdef int lane
    if rule == TD_ZERO:
        choose_by_policy(block, plan)
        for lane in range(LANE_BLOCK):
            block.chosen[lane] = block.rows[0][lane]
    elif plan.acting == EPSILON_GREEDY:
        choose_epsilon_greedy(block, width)
    else:
        if plan.acting == FIXED_POLICY:
            choose_by_policy(block, plan)
        else:
            choose_by_weight(block, plan)
        load_at(block.chosen, block.row, block.action, 8, 1)


cdef inline void expect(Block* block, const Plan* plan, int64_t width, double* expected) noexcept nogil:
    """Each row's expected value under the lane's own exploration."""
    cdef double total[LANE_BLOCK]
    cdef double weight[LANE_BLOCK]
    cdef double value
    cdef int64_t action
    cdef int lane
    for lane in range(LANE_BLOCK):
        total[lane] = weight[lane] = 0.0
    if plan.acting == EPSILON_GREEDY:
        for action in range(width):
            for lane in range(LANE_BLOCK):
                value = block.rows[action][lane]
                total[lane] += value if value >= -DBL_MAX else 0.0
                weight[lane] += 1.0 if value >= -DBL_MAX else 0.0
        for lane in range(LANE_BLOCK):
            expected[lane] = epsilon_greedy_value(
                block.explore.value[lane], block.top[lane], total[lane], weight[lane]
            )
    else:
        weigh(block, plan)
        for action in range(width):
            for lane in range(LANE_BLOCK):
                total[lane] += block.weights[action][lane] * max(block.rows[action][lane], -DBL_MAX)
                weight[lane] += block.weights[action][lane]
        for lane in range(LANE_BLOCK):
            expected[lane] = total[lane] / weight[lane]
