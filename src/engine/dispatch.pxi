# What every driver does with a step. A rule joins the engine with a line in `observe`, and one in
# `truncate` if it has unfinished business when an episode is cut short.

cdef inline bint has_room(Rule rule, Agent* agent) noexcept nogil:
    if N_STEP_TD <= rule <= LAMBDA_RETURN:
        return make_room(agent)
    if rule == DYNA_Q or rule == PRIORITIZED_SWEEPING:
        return make_room_to_remember(agent)
    return True


cdef inline bint observe(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    """Learn from one step. Returns false, having changed nothing, if there is no room to keep it."""
    cdef double behavior = step.behavior
    if rule == ANY_RULE:
        return observe_by_own_rule(agent, step)
    if not has_room(rule, agent):
        return False
    if rule == OFF_POLICY_CONTROL and behavior == 0.0:
        behavior = acting_probability(agent, step.state, step.action)
    if rarely(agent.ticks_each_step):
        count_choice(agent, step.state, step.action)

    if rule <= DIFFERENTIAL_SARSA:
        observe_one_step(rule, agent, step)
    elif rule == TD_LAMBDA:
        observe_td_lambda(agent, step)
    elif rule == SARSA_LAMBDA or rule == Q_LAMBDA:
        observe_action_traces(rule, agent, step)
    elif rule == N_STEP_TD:
        observe_n_step_td(agent, step)
    elif rule == N_STEP_SARSA:
        observe_n_step_sarsa(agent, step)
    elif rule == TREE_BACKUP:
        observe_tree_backup(agent, step)
    elif rule == MONTE_CARLO or rule == LAMBDA_RETURN:
        observe_whole_episode(agent, step, importance_ratio(agent, step))
    elif rule == OFF_POLICY_CONTROL:
        observe_whole_episode(agent, step, behavior)
    elif rule == DYNA_Q:
        observe_dyna_q(agent, step)
    elif rule == PRIORITIZED_SWEEPING:
        observe_prioritized_sweeping(agent, step)
    else:
        observe_rollout(agent, step)

    if rarely(agent.alpha.clock == BY_STEP):
        turn(&agent.alpha, &agent.progress.alpha)
    return True


cdef bint observe_by_own_rule(Agent* agent, const Step* step) noexcept nogil:
    return observe(agent.settings.rule, agent, step)


cdef void truncate "truncate_episode" (Agent* agent, int64_t state) noexcept nogil:
    """Finish what a rule has left undone, bootstrapping from the state where the episode stopped."""
    cdef Rule rule = agent.settings.rule
    if needs_next_action(rule):
        truncate_one_step(agent, state)
    elif has_traces(rule):
        truncate_traces(agent, state)
    elif rule == N_STEP_TD or rule == N_STEP_SARSA:
        end_n_step(agent, state)
    elif rule == TREE_BACKUP:
        end_tree_backup(agent, state)
    elif MONTE_CARLO <= rule <= LAMBDA_RETURN:
        truncate_whole_episode(agent, state)
    elif rule == ROLLOUT:
        end_rollout(agent, True)
    agent.progress.held.state = NO_STATE


cdef inline void close_episode(Agent* agent, int64_t state, bint terminated) noexcept nogil:
    if not terminated:
        truncate(agent, state)
    agent.progress.state = NO_STATE
    agent.progress.episodes += 1
    if agent.alpha.clock == BY_EPISODE:
        turn(&agent.alpha, &agent.progress.alpha)
    if agent.explore.clock == BY_EPISODE:
        turn(&agent.explore, &agent.progress.explore)


cdef void cut_open_episode(Agent* agent) noexcept nogil:
    if agent.progress.state != NO_STATE:
        close_episode(agent, agent.progress.state, False)


cdef inline void learn_row(Rule rule, Agent* agent, const Step* step, bint truncated) noexcept nogil:
    """Learn from a step that the caller took, which need not follow from the one before."""
    if step.state != agent.progress.state and agent.progress.state != NO_STATE:
        cut_open_episode(agent)
    if not observe(rule, agent, step):
        return
    agent.progress.steps += 1
    agent.progress.state = step.next_state
    if step.terminated or truncated:
        close_episode(agent, step.next_state, step.terminated)


cdef void restart(Agent* agent, uint64_t seed) noexcept nogil:
    """Give an agent the progress of one that has seen nothing."""
    memset(&agent.progress, 0, sizeof(Progress))
    seed_stream(&agent.progress.acting, &seed)
    seed_stream(&agent.progress.world, &seed)
    seed_stream(&agent.progress.planning, &seed)
    agent.progress.alpha.value = agent.alpha.start
    agent.progress.explore.value = agent.explore.start
    agent.progress.state = agent.progress.held.state = NO_STATE
    agent.progress.trace_decay = agent.progress.trace_scale = 1.0
    forget_episode(agent)
    agent.fault = NO_FAULT
