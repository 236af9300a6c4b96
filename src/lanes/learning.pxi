# The one-step update of every lane's held step.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uintptr_t

from agent cimport UCB_EXPLORER, Rule, has_state_values, needs_next_action, uses_average, uses_double_q
from runs cimport MAX_LANE_ACTIONS
from schedule cimport BY_STEP, BY_VISIT
from vector cimport (
    WIDTH, each_word, larger, less, load_rows, magnitude, mask, mean_of_halves, nudged, product, real, same,
    splat, splat_word, store_one, td_error, where, where_word, word,
)


cdef inline void update_held(Rule rule, Block* block, const LaneSpec* spec, real next_value) noexcept nogil:
    cdef real reward = block.reward, error
    if uses_average(rule):
        reward -= block.average
    error = td_error(reward, block.gamma, next_value, block.held_value)
    block.updated = nudged(block.held_value, block.step_size, error)
    if uses_average(rule):  # the others cannot diverge on the rewards that lanes are given
        error = where(holds_nothing(block, spec), splat(0.0), error)
        block.average = nudged(block.average, block.beta, error)
        block.peak = larger(block.peak, larger(magnitude(error), magnitude(block.updated)))


cdef inline mask holds_nothing(const Block* block, const LaneSpec* spec) noexcept nogil:
    return same(block.held, splat_word(address(spec.sink)))


cdef inline void learn_double_q(Rule rule, Block* block, const LaneSpec* spec, int64_t width) noexcept nogil:
    """One half picks the next action and learns; the other values that action. `values` holds their mean."""
    cdef word to_own = block.halves + block.half - block.values
    cdef word to_other = block.halves + (block.half ^ block.half_size) - block.values
    cdef word own_row = block.row + to_own, best = splat_word(0)
    cdef word own = where_word(holds_nothing(block, spec), block.held, block.held + to_own)
    cdef word other = where_word(holds_nothing(block, spec), block.held, block.held + to_other)
    cdef real rows[MAX_LANE_ACTIONS]
    cdef real top = splat(-INFINITY)
    cdef int64_t action
    load_rows(rows, &own_row, width)
    for action in range(width):
        best = where_word(less(top, rows[action]), splat_word(8 * action), best)
        top = larger(top, rows[action])
    block.held_value = load_at(own)
    update_held(rule, block, spec, load_at(block.row + to_other + best))
    store_one(&block.updated, &own, 0)
    block.updated = mean_of_halves(block.updated, load_at(other))


cdef inline void learn_from_top(Rule rule, Block* block, const LaneSpec* spec, int64_t width) noexcept nogil:
    update_held(rule, block, spec, top_of(block.rows, width))


cdef inline void learn_from_mean(Rule rule, Block* block, const LaneSpec* spec, int64_t width) noexcept nogil:
    update_held(rule, block, spec, expected_value(block, spec, width))


cdef inline void wait_for_action(
    Rule _rule, Block* _block, const LaneSpec* _spec, int64_t _width
) noexcept nogil:
    """`act` makes the update, once it has chosen."""


cdef inline word pairs_of(Rule rule, const Block* block) noexcept nogil:
    """Of the held steps."""
    if has_state_values(rule):
        return block.pair
    return (block.held - block.values) >> 3


cdef inline void count_visits(Rule rule, Block* block, const LaneSpec* spec) noexcept nogil:
    """Advance the counts that schedules, UCB and the optimal-action metric keep."""
    cdef word pairs = pairs_of(rule, block)
    cdef int lane
    if spec.alpha.clock == BY_STEP or spec.alpha.clock == BY_VISIT:
        block.step_size = block.alpha.value
        advance_schedules(&block.alpha, &spec.alpha)
    if spec.explore.clock == BY_STEP or spec.explore.clock == BY_VISIT:
        advance_schedules(&block.explore, &spec.explore)
    if spec.explorer == UCB_EXPLORER:
        for lane in range(WIDTH):
            (<double*><uintptr_t>each_word(block.tries)[lane])[each_word(pairs)[lane]] += 1.0
    if spec.marked:
        block.marked += load_at(block.marks + (pairs << 3))
    if spec.has_gaps:
        block.regret += load_at(block.gaps + (pairs << 3))


cdef inline void act(Rule rule, Block* block, const LaneSpec* spec, int64_t width) noexcept nogil:
    """Choose each lane's action, and hold that step until its next value is known."""
    cdef Choice choice = choose(rule, block, spec, width)
    cdef word cell = block.row
    if not has_state_values(rule):
        cell += choice.action << 3
    if needs_next_action(rule):
        update_held(rule, block, spec, choice.value)
        choice.value = where(same(cell, block.held), block.updated, choice.value)
    block.written, block.held, block.held_value = block.held, cell, choice.value
    if has_state_values(rule):
        block.pair = product(states_of(block), splat_word(spec.n_actions)) + choice.action
    if uses_double_q(rule):
        block.half = block.half_size & -(draw_all(&block.planning) >> 63)
