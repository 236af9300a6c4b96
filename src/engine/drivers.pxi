# The loops that feed a rule: from a table, from a simulator, and from a log.
# Each is inlined with the commonest rules as constants, so that the C compiler drops what they do not use.

cdef struct Simulator:
    pyrltab_reset reset
    pyrltab_step step
    double* memory
    double* random
    int64_t n_random


cdef struct Rows:
    int32_t* state
    int32_t* action
    double* reward
    int32_t* next_state
    uint8_t* terminated
    uint8_t* truncated
    double* behavior  # may be NULL in a log
    int64_t size


# Each episode's return and length or, once those no longer fit, their means over blocks of episodes.
cdef struct Curve:
    double* returns
    double* lengths
    int64_t size
    int64_t capacity
    int64_t block
    double share  # 1 / block


cdef struct Task:
    Run* run
    Simulator* simulator  # NULL: the run has a sampler
    Curve* curve  # may be NULL
    Rows* recording  # may be NULL


cdef void halve_curve(Curve* curve) noexcept nogil:
    cdef int64_t index
    curve.size //= 2
    curve.block *= 2
    curve.share *= 0.5
    for index in range(curve.size):
        curve.returns[index] = 0.5 * (curve.returns[2 * index] + curve.returns[2 * index + 1])
        curve.lengths[index] = 0.5 * (curve.lengths[2 * index] + curve.lengths[2 * index + 1])


cdef inline void extend_curve(Curve* curve, Tally* tally) noexcept nogil:
    if rarely(curve.size == curve.capacity):
        halve_curve(curve)
    if tally.episodes == curve.block:
        curve.returns[curve.size] = tally.returns * curve.share
        curve.lengths[curve.size] = tally.lengths * curve.share
        curve.size += 1
        tally[0] = Tally(0, 0, 0.0, 0.0)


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


cdef inline void deal_random(const Simulator* simulator, Stream* world) noexcept nogil:
    cdef int64_t index
    for index in range(simulator.n_random):
        simulator.random[index] = unit(draw(world))


cdef inline bint simulator_obeyed(Agent* agent, bint known, int32_t status, int64_t state) noexcept nogil:
    if rarely(not known):
        fail(agent, SIMULATOR_FAILED, status)
    elif rarely(<uint64_t>state >= <uint64_t>agent.settings.n_states):
        fail(agent, SIMULATOR_STATE, state)
    else:
        return True
    return False


cdef inline int64_t start_simulator(Agent* agent, const Simulator* simulator, Stream* world) noexcept nogil:
    cdef int64_t state = NO_STATE
    deal_random(simulator, world)
    cdef int32_t status = simulator.reset(simulator.memory, simulator.random, &state)
    return state if simulator_obeyed(agent, status == PYRLTAB_CONTINUE, status, state) else NO_STATE


cdef inline bint step_simulator(
    Agent* agent, const Simulator* simulator, Stream* world, Step* step, bint* truncated
) noexcept nogil:
    cdef int64_t state = step.state
    cdef double reward = 0.0
    deal_random(simulator, world)
    cdef int32_t status = simulator.step(simulator.memory, simulator.random, step.action, &state, &reward)
    if not simulator_obeyed(agent, PYRLTAB_CONTINUE <= status <= PYRLTAB_TRUNCATED, status, state):
        return False
    if rarely(not fabs(reward) < INFINITY):
        fail(agent, SIMULATOR_REWARD, step.state)
        return False
    step.next_state, step.reward, step.terminated = state, reward, status == PYRLTAB_TERMINATED
    truncated[0] = status == PYRLTAB_TRUNCATED
    return True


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


cdef inline void replay_by(Rule rule, Agent* agent, Rows log, int64_t first, int64_t stop) noexcept nogil:
    cdef int64_t row
    cdef Step step
    for row in range(first, stop):
        step = Step(
            log.state[row], log.action[row], log.reward[row], log.next_state[row], log.terminated[row] != 0,
            0.0 if log.behavior == NULL else log.behavior[row],
        )
        learn_row(rule, agent, &step, log.truncated[row])
        if rarely(agent.fault != NO_FAULT):
            break


cdef void replay_rows(Agent* agent, Rows log, int64_t first, int64_t stop) noexcept nogil:
    cdef Rule rule = agent.settings.rule
    cdef Greedy* summaries = agent.greedy
    # With nothing to choose, reading a short row is cheaper than keeping its summary.
    if (rule == SARSA or (rule == Q_LEARNING and agent.settings.n_actions <= 8)) and (
        stop - first >= count_cells(agent)
    ):
        agent.greedy = NULL
    if rule == Q_LEARNING:
        replay_by(Q_LEARNING, agent, log, first, stop)
    elif rule == SARSA:
        replay_by(SARSA, agent, log, first, stop)
    elif rule == TD_ZERO:
        replay_by(TD_ZERO, agent, log, first, stop)
    else:
        replay_by(ANY_RULE, agent, log, first, stop)
    if agent.greedy != summaries:
        agent.greedy = summaries
        rescan_all(agent)
