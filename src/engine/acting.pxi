# The policy an agent follows: drawing an action from it, and its probabilities and expectations.

cdef inline double exploration_at(const Agent* agent, int64_t state) noexcept nogil:
    """Epsilon, the temperature or UCB's c."""
    if usually(agent.explore_by_state == NULL):
        return agent.progress.explore.value
    return agent.explore_by_state[state].value


cdef inline double target_probability(const Agent* agent, int64_t state, int64_t action) noexcept nogil:
    if agent.target == NULL:
        return 1.0 / count_legal(agent, state)
    return agent.target[pair_of(agent, state, action)]


cdef inline double importance_ratio(const Agent* agent, const Step* step) noexcept nogil:
    if usually(not agent.settings.uses_ratios):
        return 1.0
    cdef double behavior = step.behavior
    if behavior == 0.0 and agent.behavior != NULL:
        behavior = agent.behavior[pair_of(agent, step.state, step.action)]
    return target_probability(agent, step.state, step.action) / behavior if behavior > 0.0 else 1.0


cdef inline int64_t weigh_upper_bounds(Agent* agent, int64_t state, bint traced) noexcept nogil:
    """Returns the action with the highest bound, or -1 if there is a tie."""
    cdef int64_t rank, action, best = 0, ties = 0, n = count_legal(agent, state)
    cdef const double* tries = agent.tries + pair_of(agent, state, 0)
    cdef double visits = 0.0, top = -INFINITY
    for action in range(agent.settings.n_actions):
        visits += tries[action]
    cdef double bonus = first_bonus(exploration_at(agent, state), visits)
    for rank in range(n):
        action = nth_legal(agent, state, rank)
        agent.weights[rank] = upper_bound(legal_value(agent, state, rank, traced), bonus, tries[action])
        if agent.weights[rank] > top:
            top, best = agent.weights[rank], action
    for rank in range(n):
        ties += agent.weights[rank] >= top
        agent.weights[rank] = agent.weights[rank] >= top
    return best if ties == 1 else -1


cdef inline void weigh_softmax(Agent* agent, int64_t state, bint traced) noexcept nogil:
    cdef int64_t rank, n = count_legal(agent, state)
    cdef double sharpness = sharpness_at(exploration_at(agent, state)), top = -INFINITY
    cdef double* weights = agent.weights
    for rank in range(n):
        weights[rank] = legal_value(agent, state, rank, traced)
        top = max(top, weights[rank])
    for rank in range(n):
        weights[rank] = softmax_weight(weights[rank], top, sharpness)


cdef double weigh(Agent* agent, int64_t state) noexcept nogil:
    """Put each legal action's weight under the policy being valued in `weights`, and return their sum."""
    cdef int64_t rank, n = count_legal(agent, state)
    cdef bint traced = agent.traces != NULL
    cdef double total = 0.0, epsilon
    cdef Greedy greedy
    if agent.settings.acting == SOFTMAX:
        weigh_softmax(agent, state, traced)
    elif agent.settings.acting == UPPER_BOUND:
        weigh_upper_bounds(agent, state, traced)
    elif agent.settings.acting == FIXED_POLICY:
        for rank in range(n):
            agent.weights[rank] = target_probability(agent, state, nth_legal(agent, state, rank))
    else:
        greedy, epsilon = greedy_of(agent, state, traced), exploration_at(agent, state)
        for rank in range(n):
            agent.weights[rank] = epsilon_greedy_probability(
                epsilon, &greedy, legal_value(agent, state, rank, traced), n
            )
    for rank in range(n):
        total += agent.weights[rank]
    return total


cdef inline double epsilon_greedy_probability(
    double epsilon, const Greedy* greedy, double value, int64_t n_legal
) noexcept nogil:
    return epsilon / n_legal + ((1.0 - epsilon) / greedy.ties if value == greedy.top else 0.0)


cdef int64_t weighted_action(Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    cdef int64_t rank, chosen = 0
    if agent.settings.acting == UPPER_BOUND and agent.traces == NULL:
        rank = weigh_upper_bounds(agent, state, False)
        if rank >= 0:
            return rank
    cdef double position = unit(bits) * weigh(agent, state), passed = 0.0
    for rank in range(count_legal(agent, state) - 1):
        passed += agent.weights[rank]
        chosen += passed <= position
    return nth_legal(agent, state, chosen)


cdef int64_t nth_tied_action(const Agent* agent, int64_t state, double top, int64_t skip) noexcept nogil:
    cdef int64_t rank, last = count_legal(agent, state) - 1
    cdef bint traced = agent.traces != NULL
    for rank in range(last):
        skip -= legal_value(agent, state, rank, traced) == top
        if skip < 0:
            return nth_legal(agent, state, rank)
    return nth_legal(agent, state, max(last, 0))


cdef inline int64_t epsilon_greedy_action(
    Agent* agent, int64_t state, uint64_t bits, bint traced
) noexcept nogil:
    cdef Greedy scanned
    cdef const Greedy* greedy
    if rarely(unit(bits) < exploration_at(agent, state)):
        return any_legal(agent, state, bits)
    if traced:
        scanned = scan_traced(agent, state)
        greedy = &scanned
    else:
        greedy = agent.greedy + state
    if rarely(greedy.ties > 2):
        return nth_tied_action(agent, state, greedy.top, below(bits, greedy.ties))
    return greedy.action[below(bits, 2)]


cdef inline bint has_traces(Rule rule) noexcept nogil:
    return rule == TD_LAMBDA or rule == SARSA_LAMBDA or rule == Q_LAMBDA


cdef inline bint is_exploring_start(const Agent* agent) noexcept nogil:
    return agent.settings.exploring_starts and agent.progress.n_entries == 0


cdef inline int64_t planned_action(const Agent* agent, int64_t state) noexcept nogil:
    """The action for this step of a rollout, or -1 if a mask rules it out."""
    cdef int64_t action = agent.actions_by_step[agent.progress.n_summed * agent.settings.n_states + state]
    return action if agent.legal == NULL or agent.legal[pair_of(agent, state, action)] else -1


cdef inline int64_t choose(Rule rule, Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    """One draw settles the action, whatever the policy, so that lanes stay in step with single runs."""
    if rule == ANY_RULE:
        rule = agent.settings.rule
    if rule == MONTE_CARLO and is_exploring_start(agent):
        return any_legal(agent, state, bits)
    if rule == ROLLOUT and agent.actions_by_step != NULL and planned_action(agent, state) >= 0:
        return planned_action(agent, state)
    if rule != TD_ZERO and usually(agent.settings.acting == EPSILON_GREEDY):
        if has_traces(rule):
            return epsilon_greedy_action(agent, state, bits, True)
        return epsilon_greedy_action(agent, state, bits, False)
    if rule == TD_ZERO or agent.settings.acting == FIXED_POLICY:
        return fixed_policy_action(agent, state, bits)
    return weighted_action(agent, state, bits)


cdef inline double acting_probability(Agent* agent, int64_t state, int64_t action) noexcept nogil:
    """The probability that `choose` gives this legal action."""
    cdef int64_t rank = 0, pair = pair_of(agent, state, action)
    cdef double total
    if is_exploring_start(agent):
        return 1.0 / count_legal(agent, state)
    if agent.actions_by_step != NULL and planned_action(agent, state) >= 0:
        return 1.0
    if agent.settings.acting == FIXED_POLICY:
        return target_probability(agent, state, action) if agent.behavior == NULL else agent.behavior[pair]
    if agent.settings.acting == EPSILON_GREEDY and agent.greedy != NULL:
        return epsilon_greedy_probability(
            exploration_at(agent, state), agent.greedy + state, agent.values[pair], count_legal(agent, state)
        )
    total = weigh(agent, state)
    while rank < action and nth_legal(agent, state, rank) != action:
        rank += 1
    return agent.weights[rank] / total


cdef inline double expected_action_value(Agent* agent, int64_t state, bint traced) noexcept nogil:
    cdef int64_t rank, n = count_legal(agent, state)
    cdef double total = 0.0, top, weight
    if rarely(n == 0):
        return dead_end_value(agent, state)
    if usually(agent.settings.acting == EPSILON_GREEDY):
        for rank in range(n):
            total += legal_value(agent, state, rank, traced)
        top = scan_traced(agent, state).top if traced else top_of(agent, state)
        return epsilon_greedy_value(exploration_at(agent, state), top, total, n)
    weight = weigh(agent, state)
    for rank in range(n):
        total += agent.weights[rank] * legal_value(agent, state, rank, traced)
    return total / weight if weight > 0.0 else dead_end_value(agent, state)


cdef double policy_value(Agent* agent, int64_t state) noexcept nogil:
    """A state's value under the current policy: what stands in for the rest of a truncated episode."""
    if agent.settings.action_values:
        return expected_action_value(agent, state, agent.traces != NULL)
    return value_of(agent, state, agent.traces != NULL)


cdef inline double state_estimate(Agent* agent, int64_t state) noexcept nogil:
    """What `agent.v` shows. It reads no greedy summary, since lanes do not keep them."""
    if not agent.settings.action_values:
        return value_of(agent, state, agent.traces != NULL)
    if agent.settings.acting == FIXED_POLICY and agent.greedy == NULL:
        return policy_value(agent, state)
    return scan(agent, state, agent.traces != NULL).top


cdef inline void count_choice(Agent* agent, int64_t state, int64_t action) noexcept nogil:
    """Advance what exploration counts at each step."""
    if agent.explore.clock == BY_STEP:
        turn(&agent.explore, &agent.progress.explore)
    elif agent.explore_by_state != NULL:
        turn(&agent.explore, &agent.explore_by_state[state])
    if agent.tries != NULL:
        agent.tries[pair_of(agent, state, action)] += 1.0
