# The driver that acts in a table or a simulator.
# It is inlined with each common rule as a constant, so that the C compiler drops what the rule does not use.

cdef struct Task:
    Run* run
    Simulator* simulator  # NULL: the run has a sampler
    Curve* curve  # may be NULL
    Rows* recording  # may be NULL


cdef void watch(const Task* task, const Step* step, bint truncated) noexcept nogil:
    """Note a step for the caller, before the agent learns from it."""
    cdef Agent* agent = task.run.agent
    cdef Rows* rows = task.recording
    if task.run.marks != NULL:
        task.run.tally.marks += task.run.marks[pair_of(agent, step.state, step.action)]
    if rows != NULL:
        rows.state[rows.size] = <int32_t>step.state
        rows.action[rows.size] = <int32_t>step.action
        rows.reward[rows.size] = step.reward
        rows.next_state[rows.size] = <int32_t>step.next_state
        rows.terminated[rows.size] = step.terminated
        rows.truncated[rows.size] = truncated and not step.terminated
        rows.behavior[rows.size] = step.behavior
        rows.size += 1


cdef inline void step_table(const Sampler* sampler, int64_t pair, Stream* world, Step* step) noexcept nogil:
    cdef Sample sample
    if sampler.stochastic:
        sample = sample_outcome(sampler, pair, unit(draw(world)))
        if rarely(sampler.noise != NULL):
            sample.reward += sampler.noise[sample.source] * standard_normal(world)
    else:
        sample = outcome_in(sampler.slots, pair, False)
    step.next_state, step.reward, step.terminated = sample.next_state, sample.reward, sample.terminated


cdef inline void prefetch_outcomes(const Sampler* sampler, const Agent* agent, int64_t state) noexcept nogil:
    """Fetch a state's first slots while its action is being chosen, so that the two misses overlap."""
    cdef const Slot* slots = sampler.slots + pair_of(agent, state, 0) * sampler.width
    cdef int64_t index
    for index in range(0, min(agent.settings.n_actions * sampler.width, 16), 2):
        prefetch(slots + index)


cdef inline void end_run_episode(Run* run, int64_t state, bint terminated) noexcept nogil:
    cdef Progress* progress = &run.agent.progress
    count_episode(&run.tally, progress.episode_return, progress.episode_steps)
    progress.episode_return, progress.episode_steps = 0.0, 0
    run.episodes_left -= 1
    close_episode(run.agent, state, terminated)


cdef inline void interact(Rule rule, const Task* task, bint simulated, bint watched) noexcept nogil:
    """Act and learn until the run has no steps or no episodes left, or something fails."""
    cdef Run* run = task.run
    cdef Agent* agent = run.agent
    cdef Progress* progress = &agent.progress
    cdef Stream acting = progress.acting, world = progress.world
    cdef const Sampler* sampler = run.sampler
    cdef int64_t allowed, left
    cdef double episode_return
    cdef bint truncated
    cdef Step step
    while run.steps_left > 0 and run.episodes_left > 0 and agent.fault == NO_FAULT:
        step.state = progress.state
        if step.state == NO_STATE:
            if simulated:
                step.state = start_simulator(agent, task.simulator, &world)
                if step.state == NO_STATE:
                    break
            else:
                step.state = sample_start(sampler, &world.low, &world.high)

        episode_return = progress.episode_return
        allowed = left = min(run.steps_left, run.time_limit - progress.episode_steps)
        step.terminated = truncated = False
        step.behavior = 0.0
        while left > 0:
            if not simulated and rarely(sampler.outgrows_cache):
                prefetch_outcomes(sampler, agent, step.state)
            step.action = choose(rule, agent, step.state, draw(&acting))
            if watched and task.recording != NULL:
                step.behavior = acting_probability(agent, step.state, step.action)
            if not simulated:
                step_table(sampler, pair_of(agent, step.state, step.action), &world, &step)
            elif not step_simulator(agent, task.simulator, &world, &step, &truncated):
                break
            if watched:
                watch(task, &step, truncated or progress.episode_steps + allowed - left + 1 == run.time_limit)
            if not observe(rule, agent, &step):
                break
            left -= 1
            episode_return += step.reward
            step.state = step.next_state
            if rarely(step.terminated or truncated):
                break

        run.steps_left -= allowed - left
        progress.steps += allowed - left
        progress.episode_steps += allowed - left
        progress.episode_return = episode_return
        progress.state = step.state if left < allowed else progress.state
        if agent.fault > DIVERGED:
            break
        if step.terminated or truncated or progress.episode_steps >= run.time_limit:
            end_run_episode(run, step.state, step.terminated)
            if task.curve != NULL:
                extend_curve(task.curve, &run.tally)
    progress.acting, progress.world = acting, world


cdef void interact_with_table(const Task* task) noexcept nogil:
    cdef Rule rule = task.run.agent.settings.rule
    if rule == Q_LEARNING:
        interact(Q_LEARNING, task, False, False)
    elif rule == SARSA:
        interact(SARSA, task, False, False)
    elif rule == EXPECTED_SARSA:
        interact(EXPECTED_SARSA, task, False, False)
    elif rule == TD_ZERO:
        interact(TD_ZERO, task, False, False)
    elif rule == DOUBLE_Q_LEARNING:
        interact(DOUBLE_Q_LEARNING, task, False, False)
    elif rule == DIFFERENTIAL_Q_LEARNING:
        interact(DIFFERENTIAL_Q_LEARNING, task, False, False)
    elif rule == DIFFERENTIAL_SARSA:
        interact(DIFFERENTIAL_SARSA, task, False, False)
    elif rule == TD_LAMBDA:
        interact(TD_LAMBDA, task, False, False)
    elif rule == SARSA_LAMBDA:
        interact(SARSA_LAMBDA, task, False, False)
    elif rule == Q_LAMBDA:
        interact(Q_LAMBDA, task, False, False)
    elif rule == N_STEP_TD:
        interact(N_STEP_TD, task, False, False)
    elif rule == N_STEP_SARSA:
        interact(N_STEP_SARSA, task, False, False)
    elif rule == MONTE_CARLO:
        interact(MONTE_CARLO, task, False, False)
    elif rule == OFF_POLICY_CONTROL:
        interact(OFF_POLICY_CONTROL, task, False, False)
    else:
        interact(ANY_RULE, task, False, False)


cdef void interact_with_simulator(const Task* task) noexcept nogil:
    cdef Rule rule = task.run.agent.settings.rule
    if rule == Q_LEARNING:
        interact(Q_LEARNING, task, True, False)
    elif rule == SARSA:
        interact(SARSA, task, True, False)
    else:
        interact(ANY_RULE, task, True, False)


cdef void perform(const Task* task) noexcept nogil:
    if task.recording != NULL or task.run.marks != NULL:
        interact(ANY_RULE, task, task.simulator != NULL, True)
    elif task.simulator != NULL:
        interact_with_simulator(task)
    else:
        interact_with_table(task)
