# A planner's model: for each pair, the outcomes seen, how often, and their mean rewards.

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t

from agent cimport MODEL_COUNTS, MODEL_LAST, OUT_OF_MEMORY, Agent, Outcome, PairModel, Step, model_family
from portable cimport rarely
from scalar cimport low_unit
from streams cimport below


cdef enum:
    LEFT_TO_CHANCE = 2  # this many surprises in a row are chance, and not a change
    RECENT_VISITS = 100

cdef inline bint make_room_to_remember(Agent* agent) noexcept nogil:
    cdef int64_t needed = agent.model.n_outcomes + agent.n_actions
    if not rarely(needed > agent.model.outcomes_capacity):
        return True
    if needed > INT32_MAX:
        fail(agent, OUT_OF_MEMORY, 0)
        return False
    return enlarge(agent, b"memories", 2 * needed)


cdef void link_outcome(Agent* agent, int32_t index) noexcept nogil:
    """Put an outcome last in its pair's list."""
    cdef model_family* model = &agent.model
    cdef Outcome* outcome = model.outcomes + index
    cdef int32_t* link = &model.pairs[pair_of(agent, outcome.state, outcome.action)].first
    if link[0] < 0:
        model.modelled[model.n_modelled] = index
        model.n_modelled += 1
    while link[0] >= 0:
        link = &model.outcomes[link[0]].same_pair
    link[0] = index
    outcome.same_pair = outcome.same_next_state = -1


cdef int32_t add_outcome(
    Agent* agent, int64_t state, int64_t action, int64_t next_state, bint terminated
) noexcept nogil:
    cdef int32_t index = <int32_t>agent.model.n_outcomes
    agent.model.outcomes[index] = Outcome(
        <int32_t>state, <int32_t>action, <int32_t>next_state, terminated, 0, 0, -1, -1
    )
    agent.model.n_outcomes += 1
    link_outcome(agent, index)
    return index


cdef void forget_outcome(Agent* agent, PairModel* known) noexcept nogil:
    """Empty a pair that holds one outcome, so that the next takes its place."""
    known.count = agent.model.outcomes[known.first].count = agent.model.outcomes[known.first].reward = 0.0


cdef void forget_stale(Agent* agent, const Step* step) noexcept nogil:
    """Make way for a step, in a model that is not to count every outcome.

    A recent model takes a surprise for a change in the world. If the next visit is a surprise too, the pair
    is ruled by chance, and from then on it keeps counts that fade.
    """
    cdef model_family* model = &agent.model
    cdef int64_t pair = pair_of(agent, step.state, step.action)
    cdef PairModel* known = model.pairs + pair
    cdef const Outcome* last = model.outcomes + known.first
    cdef int32_t index = known.first
    if model.kind == MODEL_LAST:
        forget_outcome(agent, known)
    elif model.surprises[pair] < LEFT_TO_CHANCE:
        if (
            last.next_state == step.next_state and last.reward == step.reward
            and last.terminated == step.terminated
        ):
            model.surprises[pair] = 0
            return
        model.surprises[pair] += 1
        if model.surprises[pair] < LEFT_TO_CHANCE:
            forget_outcome(agent, known)
    elif known.count >= RECENT_VISITS:
        known.count *= 0.75
        while index >= 0:
            model.outcomes[index].count = max(0.75 * model.outcomes[index].count, 1e-100)
            index = model.outcomes[index].same_pair


cdef inline double remember(Agent* agent, const Step* step) noexcept nogil:
    """Returns what the reward adds to its outcome's sum of squared deviations."""
    cdef PairModel* known = agent.model.pairs + pair_of(agent, step.state, step.action)
    cdef int32_t index = known.first
    cdef Outcome* outcome
    if agent.model.kind != MODEL_COUNTS and index >= 0 and known.count > 0.0:
        forget_stale(agent, step)
    while index >= 0:
        outcome = agent.model.outcomes + index
        if outcome.count == 0.0:  # forgotten, or only imagined by Dyna-Q+
            outcome.next_state, outcome.terminated = <int32_t>step.next_state, step.terminated
        if outcome.next_state == step.next_state and outcome.terminated == step.terminated:
            break
        index = outcome.same_pair
    if index < 0:
        index = add_outcome(agent, step.state, step.action, step.next_state, step.terminated)
    outcome = agent.model.outcomes + index
    outcome.count += 1.0
    cdef double surprise = step.reward - outcome.reward
    outcome.reward += surprise / outcome.count
    agent.model.steps += 1.0
    known.count += 1.0
    known.last_tried = agent.model.steps
    return surprise * (step.reward - outcome.reward)


cdef inline const Outcome* recall(const Agent* agent, uint64_t bits) noexcept nogil:
    """A modelled pair at random, then one of its outcomes as often as it was seen."""
    cdef const model_family* model = &agent.model
    cdef const Outcome* outcome = model.outcomes + model.modelled[below(bits >> 32, model.n_modelled)]
    cdef double position
    if outcome.same_pair >= 0:
        position = low_unit(bits) * model.pairs[pair_of(agent, outcome.state, outcome.action)].count
        while position >= outcome.count and outcome.same_pair >= 0:
            position -= outcome.count
            outcome = model.outcomes + outcome.same_pair
    return outcome


cdef inline double value_after(const Agent* agent, const Outcome* outcome) noexcept nogil:
    return 0.0 if outcome.terminated else agent.greedy[outcome.next_state].top


cdef inline double expected_target(const Agent* agent, int64_t pair) noexcept nogil:
    cdef int32_t index = agent.model.pairs[pair].first
    cdef const Outcome* outcome
    cdef double total = 0.0
    while index >= 0:
        outcome = agent.model.outcomes + index
        total += outcome.count * (outcome.reward + agent.gamma * value_after(agent, outcome))
        index = outcome.same_pair
    return total / agent.model.pairs[pair].count


cdef void link_model(Agent* agent) noexcept nogil:
    """Derive each pair's list from the outcomes alone."""
    cdef int64_t pair, index
    agent.model.n_modelled = 0
    for pair in range(count_cells(agent)):
        agent.model.pairs[pair].first = -1
    for index in range(agent.model.n_outcomes):
        link_outcome(agent, <int32_t>index)
