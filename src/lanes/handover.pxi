# Moving a run between its agent and a lane. Whatever is rare is handed back to the single-run code.

cdef inline void hold_nothing(Block* block, const Plan* plan, int lane) noexcept nogil:
    block.held[lane] = address(plan.sink)
    block.held_value[lane] = block.step_size[lane] = block.reward[lane] = 0.0


cdef inline void set_stream(Streams* streams, int lane, Stream stream) noexcept nogil:
    streams.low[lane], streams.high[lane] = stream.low, stream.high


cdef inline void set_dial(Dials* dials, int lane, Dial dial, const void* by_visit) noexcept nogil:
    dials.ticks[lane], dials.value[lane], dials.by_visit[lane] = dial.ticks, dial.value, address(by_visit)


cdef inline void move_to(Block* block, const Plan* plan, int lane, int64_t state, int64_t steps) noexcept nogil:
    """Stand in `state`, that many steps into an episode."""
    block.state[lane] = state
    block.row[lane] = block.values[lane] + 8 * plan.columns * state
    block.began[lane] = plan.clock - steps
    block.deadline[lane] = min(block.due[lane], block.began[lane] + block.runs[lane].time_limit)


cdef inline void start_episode(Block* block, const Plan* plan, int lane) noexcept nogil:
    cdef int64_t state = sample_start(block.runs[lane].sampler, &block.world.low[lane], &block.world.high[lane])
    block.episode_return[lane] = 0.0
    move_to(block, plan, lane, state, 0)


cdef void park(Block* block, const Plan* plan, int lane) noexcept nogil:
    block.runs[lane] = NULL
    block.values[lane] = block.row[lane] = block.halves[lane] = address(plan.sink)
    block.slots[lane] = block.spans[lane] = block.marks[lane] = address(plan.zeros)
    block.tries[lane] = address(plan.scrap)
    set_dial(&block.alpha, lane, Dial(0.0, 0.0), plan.scrap)
    set_dial(&block.explore, lane, Dial(0.0, 0.0), plan.scrap)
    block.state[lane] = block.width[lane] = block.half[lane] = block.half_size[lane] = 0
    block.real_width[lane] = block.gamma[lane] = block.average[lane] = block.beta[lane] = 0.0
    block.deadline[lane] = INT64_MAX
    hold_nothing(block, plan, lane)


cdef void take_run(Block* block, const Plan* plan, int lane, Run* run) noexcept nogil:
    cdef const Agent* agent = run.agent
    cdef const Progress* progress = &agent.progress
    block.runs[lane], block.agents[lane] = run, agent
    run.was_in_lane = True
    set_stream(&block.acting, lane, progress.acting)
    set_stream(&block.world, lane, progress.world)
    set_stream(&block.planning, lane, progress.planning)
    set_dial(&block.alpha, lane, progress.alpha, agent.alpha_by_cell)
    set_dial(&block.explore, lane, progress.explore, agent.explore_by_state)
    block.values[lane], block.tries[lane] = address(agent.values), address(agent.tries)
    block.halves[lane], block.half[lane] = address(agent.halves), 0
    block.half_size[lane] = 8 * agent.settings.n_states * plan.columns
    block.gamma[lane], block.beta[lane] = agent.settings.gamma, agent.settings.beta
    block.average[lane], block.peak[lane] = progress.average_reward, 0.0
    block.slots[lane], block.spans[lane] = address(run.sampler.slots), address(run.sampler.spans)
    block.width[lane], block.real_width[lane] = run.sampler.width, run.sampler.width
    block.marks[lane], block.marked[lane] = address(run.marks), 0.0
    block.joined[lane] = plan.clock
    block.due[lane] = plan.clock + min(run.steps_left, plan.end - plan.clock)

    hold_nothing(block, plan, lane)
    if progress.held.state != NO_STATE:
        block.held[lane] = address(agent.values + progress.held.state * plan.columns + progress.held.action)
        block.held_value[lane] = (<double*><uintptr_t>block.held[lane])[0]
        block.reward[lane], block.step_size[lane] = progress.held.reward, progress.held.step_size
    if progress.state == NO_STATE:
        start_episode(block, plan, lane)
    else:
        block.episode_return[lane] = progress.episode_return
        move_to(block, plan, lane, progress.state, progress.episode_steps)


cdef void hand_back(Block* block, const Plan* plan, int lane) noexcept nogil:
    cdef Run* run = block.runs[lane]
    cdef Progress* progress = &run.agent.progress
    progress.acting = Stream(block.acting.low[lane], block.acting.high[lane])
    progress.world = Stream(block.world.low[lane], block.world.high[lane])
    progress.planning = Stream(block.planning.low[lane], block.planning.high[lane])
    progress.alpha = Dial(block.alpha.ticks[lane], block.alpha.value[lane])
    progress.explore = Dial(block.explore.ticks[lane], block.explore.value[lane])
    progress.average_reward = block.average[lane]
    progress.held = Held(
        <uint32_t>block.pair[lane] // <uint32_t>plan.n_actions, block.action[lane], block.reward[lane],
        block.step_size[lane], block.half[lane] != 0,
    )
    progress.state = block.state[lane]
    progress.episode_steps = plan.clock - block.began[lane]
    progress.episode_return = block.episode_return[lane]
    run.steps_left -= plan.clock - block.joined[lane]
    run.tally.marks += block.marked[lane]
    if not is_sane(block.peak[lane]):
        run.agent.fault = DIVERGED


cdef inline bint end_in_place(Rule rule, Block* block, const Plan* plan, const Crew* crew, int lane) noexcept nogil:
    """End a terminated episode without leaving the lane, if nothing else is due."""
    cdef Run* run = block.runs[lane]
    cdef double old = block.held_value[lane]
    cdef double value = nudged(old, block.step_size[lane], td_error(block.reward[lane], 0.0, 0.0, old))
    if rule > TD_ZERO or block.terminated[lane] >= 0 or plan.clock == block.due[lane] or not is_sane(value):
        return False
    if run.episodes_left == 1 and run.points_left == 1:
        return False
    (<double*><uintptr_t>block.held[lane])[0] = value
    hold_nothing(block, plan, lane)
    count_episode(&run.tally, block.episode_return[lane], plan.clock - block.began[lane])
    if plan.alpha.clock == BY_EPISODE:
        tick(&plan.alpha, &block.alpha.ticks[lane], &block.alpha.value[lane])
    if plan.explore.clock == BY_EPISODE:
        tick(&plan.explore, &block.explore.ticks[lane], &block.explore.value[lane])
    run.episodes_left -= 1
    if run.episodes_left == 0:
        run.tally.marks += block.marked[lane]
        block.marked[lane] = 0.0
        crew.close_point(crew.batch, run)
    start_episode(block, plan, lane)
    return True


cdef void settle(Block* block, Plan* plan, const Crew* crew, int lane) noexcept nogil:
    cdef Run* run = block.runs[lane]
    hand_back(block, plan, lane)
    if crew.settle_step(crew.batch, run, block.terminated[lane] < 0) and plan.clock < plan.end:
        take_run(block, plan, lane, run)
    else:
        park(block, plan, lane)
        plan.n_active -= 1
