# Moving a run between its agent and a lane. Whatever is rare is handed back to the single-run code.

cdef inline void hold_nothing(Block* block, const Plan* plan, int lane) noexcept nogil:
    each_word(block.held)[lane] = address(plan.sink)
    each(block.step_size)[lane] = each(block.alpha.value)[lane]


cdef inline void set_stream(Streams* streams, int lane, Stream stream) noexcept nogil:
    each_word(streams.low)[lane], each_word(streams.high)[lane] = stream.low, stream.high


cdef inline Stream stream_in(Streams* streams, int lane) noexcept nogil:
    return Stream(each_word(streams.low)[lane], each_word(streams.high)[lane])


cdef inline void set_dial(Dials* dials, int lane, Dial dial, const void* by_visit) noexcept nogil:
    each(dials.ticks)[lane], each(dials.value)[lane] = dial.ticks, dial.value
    each_word(dials.by_visit)[lane] = address(by_visit)


cdef inline Dial dial_in(Dials* dials, int lane) noexcept nogil:
    return Dial(each(dials.ticks)[lane], each(dials.value)[lane])


cdef inline void move_to(
    Block* block, const Plan* plan, int lane, int64_t state, int64_t steps
) noexcept nogil:
    """Stand in `state`, that many steps into an episode."""
    each_word(block.code)[lane] = 2 * state
    each_word(block.row)[lane] = each_word(block.values)[lane] + 8 * plan.columns * state
    each_word(block.began)[lane] = plan.clock - steps
    cdef int64_t cut = plan.clock - steps + block.runs[lane].time_limit
    each_word(block.deadline)[lane] = min(<int64_t>each_word(block.due)[lane], cut)


cdef inline void start_episode(Block* block, const Plan* plan, int lane) noexcept nogil:
    cdef int64_t state = sample_start(
        block.runs[lane].sampler, each_word(block.world.low) + lane, each_word(block.world.high) + lane
    )
    each(block.episode_return)[lane] = 0.0
    move_to(block, plan, lane, state, 0)


cdef void park(Block* block, const Plan* plan, int lane) noexcept nogil:
    block.runs[lane] = NULL
    each_word(block.values)[lane] = address(plan.sink)
    each_word(block.row)[lane] = address(plan.sink)
    each_word(block.halves)[lane] = address(plan.sink)
    each_word(block.slots)[lane] = address(plan.zeros)
    each_word(block.spans)[lane] = address(plan.zeros)
    each_word(block.marks)[lane] = address(plan.zeros)
    each_word(block.tries)[lane] = address(plan.scrap)
    set_dial(&block.alpha, lane, Dial(0.0, 0.0), plan.scrap)
    set_dial(&block.explore, lane, Dial(0.0, 0.0), plan.scrap)
    each_word(block.code)[lane] = 0
    each_word(block.width)[lane] = 0
    each_word(block.half)[lane] = 0
    each_word(block.half_size)[lane] = 0
    each(block.real_width)[lane] = 0.0
    each(block.gamma)[lane] = 0.0
    each(block.average)[lane] = 0.0
    each(block.beta)[lane] = 0.0
    each_word(block.deadline)[lane] = INT64_MAX
    hold_nothing(block, plan, lane)


cdef void take_run(Block* block, const Plan* plan, int lane, Run* run) noexcept nogil:
    cdef const Agent* agent = run.agent
    cdef const Progress* progress = &agent.progress
    cdef const double* cell
    block.runs[lane], block.agents[lane] = run, agent
    run.summaries_stale = True
    set_stream(&block.acting, lane, progress.acting)
    set_stream(&block.world, lane, progress.world)
    set_stream(&block.planning, lane, progress.planning)
    set_dial(&block.alpha, lane, progress.alpha, agent.alpha_by_cell)
    set_dial(&block.explore, lane, progress.explore, agent.explore_by_state)
    each_word(block.values)[lane] = address(agent.values)
    each_word(block.tries)[lane] = address(agent.tries)
    each_word(block.halves)[lane] = address(agent.halves)
    each_word(block.half)[lane] = 0
    each_word(block.half_size)[lane] = 8 * agent.settings.n_states * plan.columns
    each(block.gamma)[lane] = agent.settings.gamma
    each(block.beta)[lane] = agent.settings.beta
    each(block.average)[lane] = progress.average_reward
    each(block.peak)[lane] = 0.0
    each_word(block.slots)[lane] = address(run.sampler.slots)
    each_word(block.spans)[lane] = address(run.sampler.spans)
    each_word(block.width)[lane] = run.sampler.width
    each(block.real_width)[lane] = run.sampler.width
    each_word(block.marks)[lane] = address(run.marks)
    each(block.marked)[lane] = 0.0
    each_word(block.joined)[lane] = plan.clock
    each_word(block.due)[lane] = plan.clock + min(run.steps_left, plan.end - plan.clock)

    hold_nothing(block, plan, lane)
    if progress.held.state != NO_STATE:
        cell = agent.values + progress.held.state * plan.columns + progress.held.action
        each_word(block.held)[lane] = address(cell)
        each(block.held_value)[lane] = cell[0]
        each(block.reward)[lane] = progress.held.reward
        each(block.step_size)[lane] = progress.held.step_size
    if progress.state == NO_STATE:
        start_episode(block, plan, lane)
    else:
        each(block.episode_return)[lane] = progress.episode_return
        move_to(block, plan, lane, progress.state, progress.episode_steps)


cdef void hand_back(Block* block, const Plan* plan, int lane) noexcept nogil:
    cdef Run* run = block.runs[lane]
    cdef Progress* progress = &run.agent.progress
    cdef word pairs = pairs_of(plan.rule, block)
    cdef uint32_t pair = <uint32_t>each_word(pairs)[lane], n_actions = <uint32_t>plan.n_actions
    progress.acting = stream_in(&block.acting, lane)
    progress.world = stream_in(&block.world, lane)
    progress.planning = stream_in(&block.planning, lane)
    progress.alpha = dial_in(&block.alpha, lane)
    progress.explore = dial_in(&block.explore, lane)
    progress.average_reward = each(block.average)[lane]
    progress.held = Held(
        pair // n_actions, pair % n_actions, each(block.reward)[lane],
        each(block.step_size)[lane], each_word(block.half)[lane] != 0,
    )
    progress.state = state_in(block, lane)
    progress.episode_steps = plan.clock - each_word(block.began)[lane]
    progress.episode_return = each(block.episode_return)[lane]
    run.steps_left -= plan.clock - each_word(block.joined)[lane]
    run.tally.marks += each(block.marked)[lane]
    if not is_sane(each(block.peak)[lane]):
        run.agent.fault = DIVERGED


cdef inline bint end_in_place(
    Rule rule, Block* block, const Plan* plan, const Crew* crew, int lane
) noexcept nogil:
    """End a terminated episode without leaving the lane, if nothing else is due."""
    cdef Run* run = block.runs[lane]
    if rule > TD_ZERO or not has_terminated(block, lane):
        return False
    if <uint64_t>plan.clock == each_word(block.due)[lane] or run.episodes_left == run.points_left == 1:
        return False
    cdef double old = each(block.held_value)[lane]
    cdef double error = scalar.td_error(each(block.reward)[lane], 0.0, 0.0, old)
    cdef double value = scalar.nudged(old, each(block.step_size)[lane], error)
    (<double*><uintptr_t>each_word(block.held)[lane])[0] = value
    count_episode(&run.tally, each(block.episode_return)[lane], plan.clock - each_word(block.began)[lane])
    if plan.alpha.clock == BY_EPISODE:
        tick(&plan.alpha, &each(block.alpha.ticks)[lane], &each(block.alpha.value)[lane])
    if plan.explore.clock == BY_EPISODE:
        tick(&plan.explore, &each(block.explore.ticks)[lane], &each(block.explore.value)[lane])
    hold_nothing(block, plan, lane)
    run.episodes_left -= 1
    if run.episodes_left == 0:
        run.tally.marks += each(block.marked)[lane]
        each(block.marked)[lane] = 0.0
        crew.close_point(crew.batch, run)
    start_episode(block, plan, lane)
    return True


cdef inline bint close_in_place(Block* block, const Plan* plan, const Crew* crew, int lane) noexcept nogil:
    """Close a point of a step budget in mid-episode without leaving the lane, if nothing else is due."""
    cdef Run* run = block.runs[lane]
    cdef int64_t steps = plan.clock - each_word(block.began)[lane]
    if crew.points_read_tables or has_terminated(block, lane) or steps >= run.time_limit:
        return False
    if run.points_left == 1 or plan.clock >= plan.end or not is_sane(each(block.peak)[lane]):
        return False
    run.agent.progress.episode_return = each(block.episode_return)[lane]
    run.tally.marks += each(block.marked)[lane]
    each(block.marked)[lane] = 0.0
    crew.close_point(crew.batch, run)
    each_word(block.joined)[lane] = plan.clock
    each_word(block.due)[lane] = plan.clock + min(run.steps_left, plan.end - plan.clock)
    move_to(block, plan, lane, state_in(block, lane), steps)
    return True


cdef void settle(Block* block, Plan* plan, const Crew* crew, int lane) noexcept nogil:
    cdef Run* run = block.runs[lane]
    hand_back(block, plan, lane)
    if crew.settle_step(crew.batch, run, has_terminated(block, lane)) and plan.clock < plan.end:
        take_run(block, plan, lane, run)
    else:
        park(block, plan, lane)
        plan.n_active -= 1
