# Each lane's policy over its row of values. An illegal action's value is -inf, so masks cost nothing here.

from libc.float cimport DBL_MAX
from libc.stdint cimport int64_t

from agent cimport EPSILON_GREEDY_EXPLORER, Rule, has_state_values, needs_next_action
from policies cimport fixed_policy_action
from runs cimport MAX_LANE_ACTIONS
from vector cimport (
    WIDTH, at_most, count_if, each_word, epsilon_greedy_value, exceeds, first_bonus, larger, less, load_rows,
    mask, product, real, same, sharpness_at, softmax_weight, splat, splat_word, unit, upper_bound, where,
    where_word, word,
)


cdef struct Choice:
    word action
    real value


cdef inline real top_of(const real* rows, int64_t width) noexcept nogil:
    cdef real top = rows[0]
    cdef int64_t action
    for action in range(1, width):
        top = larger(top, rows[action])
    return top


cdef inline real sum_of(const real* rows, int64_t width) noexcept nogil:
    cdef real total = splat(0.0)
    cdef int64_t action
    for action in range(width):
        total += rows[action]
    return total


cdef inline void take_if(mask condition, Choice* choice, const real* rows, int64_t action) noexcept nogil:
    choice.action = where_word(condition, splat_word(action), choice.action)
    choice.value = where(condition, rows[action], choice.value)


cdef inline Choice choose_epsilon_greedy(
    Rule rule, Block* block, const LaneSpec* _spec, int64_t width
) noexcept nogil:
    """Pick evenly among the candidates: every legal action when exploring, and otherwise the best."""
    cdef real rows[MAX_LANE_ACTIONS]
    refresh(rule, block, rows, width)
    cdef word bits = draw_all(&block.acting), count = splat_word(0), rank
    cdef real floor = where(less(unit(bits), block.explore.value), splat(-DBL_MAX), top_of(rows, width))
    cdef word counts[MAX_LANE_ACTIONS]
    cdef Choice choice = Choice(splat_word(width - 1), rows[width - 1])
    cdef int64_t action
    for action in range(width):
        count = count_if(at_most(floor, rows[action]), count)
        counts[action] = count
    rank = product(bits, count) >> 32
    for action in range(width - 2, -1, -1):
        take_if(exceeds(counts[action], rank), &choice, rows, action)
    return choice


cdef inline void weigh_softmax(const Block* block, int64_t width, real* weights) noexcept nogil:
    cdef real top = top_of(block.rows, width), sharpness = sharpness_at(block.explore.value)
    cdef int64_t action
    for action in range(width):
        weights[action] = softmax_weight(block.rows[action], top, sharpness)


cdef inline void weigh_upper_bounds(const Block* block, int64_t width, real* weights) noexcept nogil:
    cdef word tries = block.tries + (block.row - block.values)
    cdef int64_t action
    load_rows(weights, &tries, width)
    cdef real bonus = first_bonus(block.explore.value, sum_of(weights, width))
    for action in range(width):
        weights[action] = upper_bound(block.rows[action], bonus, weights[action])
    cdef real top = top_of(weights, width)
    for action in range(width):
        weights[action] = where(at_most(top, weights[action]), splat(1.0), splat(0.0))


cdef inline Choice choose_by_weight(
    Rule rule, Block* block, const LaneSpec* spec, int64_t width
) noexcept nogil:
    refresh(rule, block, block.rows, width)
    cdef real weights[MAX_LANE_ACTIONS]
    cdef Choice choice = Choice(splat_word(0), block.rows[0])
    cdef int64_t action
    weigh(block, spec, weights)
    cdef real position = unit(draw_all(&block.acting)) * sum_of(weights, width), passed = splat(0.0)
    for action in range(1, width):
        passed += weights[action - 1]
        take_if(at_most(passed, position), &choice, block.rows, action)
    return choice


cdef inline word follow_policy(Block* block, const LaneSpec* spec) noexcept nogil:
    cdef word bits = draw_all(&block.acting)
    cdef int lane
    if spec.plain_policy:
        return product(bits, splat_word(spec.n_actions)) >> 32
    for lane in range(WIDTH):
        each_word(bits)[lane] = fixed_policy_action(
            block.agents[lane], state_in(block, lane), each_word(bits)[lane]
        )
    return bits


cdef inline void refresh(Rule rule, const Block* block, real* rows, int64_t width) noexcept nogil:
    """A lane that stayed in its state has just changed a value in the row that it loaded."""
    cdef word offset = block.held - block.row
    cdef int64_t action
    for action in range(width):
        rows[action] = block.rows[action]
        if not needs_next_action(rule):
            rows[action] = where(same(offset, splat_word(8 * action)), block.updated, rows[action])


cdef inline Choice choose_fixed(Rule rule, Block* block, const LaneSpec* spec, int64_t _width) noexcept nogil:
    cdef word action = follow_policy(block, spec)
    cdef real value
    if has_state_values(rule):
        refresh(rule, block, &value, 1)
        return Choice(action, value)
    return Choice(action, load_at(block.row + (action << 3)))


cdef inline real expected_value(const Block* block, const LaneSpec* spec, int64_t width) noexcept nogil:
    """Each row's expected value under the lane's own exploration."""
    cdef real weights[MAX_LANE_ACTIONS]
    cdef real total = splat(0.0), count = splat(0.0), lowest = splat(-DBL_MAX)
    cdef int64_t action
    if spec.explorer == EPSILON_GREEDY_EXPLORER:
        for action in range(width):
            total += where(at_most(lowest, block.rows[action]), block.rows[action], splat(0.0))
            count += where(at_most(lowest, block.rows[action]), splat(1.0), splat(0.0))
        return epsilon_greedy_value(block.explore.value, top_of(block.rows, width), total, count)
    weigh(block, spec, weights)
    for action in range(width):
        total += weights[action] * larger(block.rows[action], lowest)
    return total / sum_of(weights, width)
