# Exploring by upper bounds on the action values of a counted model.
#
# The bounds have their own units: the rewards seen so far are mapped onto -2 to -1, and a pair that was never
# tried is worth 0. So no scale has to be given. A bound is the model's backup, plus a margin for its noise,
# averaged with some imagined visits that were worth 0.
#
# Many imagined visits find what is hidden, and few spend the steps on close calls. So they come in waves.
# Each begins when the steps have about doubled, and fades from there.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from agent cimport Agent, Outcome, Rule, Step, optimism_family
from policies cimport count_legal, nth_legal
from scalar cimport exp_of_negative, log_of_positive


cdef enum:
    WORK_PER_STEP = 80  # in outcomes read
    BACKUP_WORK = 4  # besides its outcomes
    PATIENCE = 10  # with a state in which episodes are always cut


# Optimism wears off by gamma in each sweep, so it needs some discount.
cdef double MOST_GAMMA = 0.997


cdef struct Units:
    double gamma
    double highest
    double per_reward
    double ending  # what a terminal state is worth
    double errors  # the square of the margin, in standard errors
    double imagined  # visits


cdef inline Units units_of(const Agent* agent) noexcept nogil:
    cdef const optimism_family* own = &agent.optimism
    cdef double lowest = min(own.lowest, 0.0) if own.has_ended else own.lowest
    cdef double waves = 1.5 * log_of_positive(agent.model.steps + 2.0)
    cdef double usual_visits = agent.model.steps / agent.model.n_modelled
    cdef Units units
    units.gamma = min(agent.gamma, MOST_GAMMA)
    units.highest = max(own.highest, 0.0) if own.has_ended else own.highest
    units.per_reward = 1.0 / (units.highest - lowest) if units.highest - lowest > 1e-150 else 0.0
    units.errors = waves / 30.0
    units.imagined = (1.0 - units.gamma) * sqrt(usual_visits)
    units.imagined *= exp_of_negative(6.0 * (<int64_t>waves - waves))
    # An ending gets the optimism of a well-known pair, or the agent would explore only where it is safe.
    units.ending = -(units.highest * units.per_reward + 1.0)
    units.ending /= 1.0 - units.gamma + units.imagined / (2.0 * usual_visits)
    return units


cdef void find_top(Agent* agent, int64_t state) noexcept nogil:
    """A state that the time limit never lets the agent leave loses its appeal."""
    cdef const double* bounds = agent.optimism.bounds + pair_of(agent, state, 0)
    cdef double lowest = -2.0 / (1.0 - min(agent.gamma, MOST_GAMMA))
    cdef double stranded = agent.optimism.stranded[state]
    cdef double top = -INFINITY if count_legal(agent, state) > 0 else lowest
    cdef int64_t rank
    for rank in range(count_legal(agent, state)):
        top = max(top, bounds[nth_legal(agent, state, rank)])
    agent.optimism.tops[state] = top if stranded <= 0.0 else lowest * stranded / (stranded + PATIENCE)


cdef void find_all_tops(Agent* agent) noexcept nogil:
    cdef int64_t state
    for state in range(agent.n_states):
        find_top(agent, state)


cdef void note_stranded(Rule _rule, Agent* agent, int64_t state) noexcept nogil:
    if agent.optimism.stranded[state] >= 0.0:
        agent.optimism.stranded[state] += 1.0
        find_top(agent, state)


cdef inline int64_t back_up_bound(
    Agent* agent, const Units* units, int64_t state, int64_t pair
) noexcept nogil:
    """Returns the work that it took."""
    cdef optimism_family* own = &agent.optimism
    cdef int32_t index = agent.model.pairs[pair].first
    cdef const Outcome* outcome
    cdef int64_t work = BACKUP_WORK
    cdef double target, total = 0.0, squares = own.noise[pair] * units.per_reward * units.per_reward
    while index >= 0:
        outcome = agent.model.outcomes + index
        target = (outcome.reward - units.highest) * units.per_reward - 1.0
        target += units.gamma * (units.ending if outcome.terminated else own.tops[outcome.next_state])
        total += outcome.count * target
        squares += outcome.count * target * target
        index, work = outcome.same_pair, work + 1
    cdef double visits = agent.model.pairs[pair].count, old = own.bounds[pair]
    cdef double margin = sqrt(units.errors * max(squares - total * total / visits, 0.0))
    cdef double bound = min((total + margin) / (visits + units.imagined), 0.0)
    own.bounds[pair] = bound
    if max(bound, old) >= own.tops[state]:
        find_top(agent, state)
        work += agent.n_actions // 2
    return work


cdef inline void sweep_bounds(Agent* agent, const Units* units) noexcept nogil:
    """Go on round the pairs, newest first, which carries news of the frontier back toward the start."""
    cdef optimism_family* own = &agent.optimism
    cdef const Outcome* first
    own.credit += WORK_PER_STEP
    while own.credit > 0:
        if own.cursor == 0 or own.cursor > agent.model.n_modelled:
            own.cursor = agent.model.n_modelled
        own.cursor -= 1
        first = agent.model.outcomes + agent.model.modelled[own.cursor]
        own.credit -= back_up_bound(agent, units, first.state, pair_of(agent, first.state, first.action))


cdef void observe_model_based(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    cdef optimism_family* own = &agent.optimism
    cdef int64_t pair = pair_of(agent, step.state, step.action)
    own.lowest, own.highest = min(own.lowest, step.reward), max(own.highest, step.reward)
    own.has_ended |= step.terminated
    own.noise[pair] += remember(agent, step)
    forget_solution(agent)
    if own.stranded[step.state] >= 0.0:
        own.stranded[step.state] = -1.0
        find_top(agent, step.state)
    cdef Units units = units_of(agent)
    back_up_bound(agent, &units, step.state, pair)
    sweep_bounds(agent, &units)
