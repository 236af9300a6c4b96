# Moving a run between its agent and a lane. Whatever is rare is handed back to the single-run code.

from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t, uintptr_t

cimport scalar
from agent cimport (
    DIVERGED, NO_STATE, Agent, PendingUpdate, Rule, ScheduleState, Stream, has_own_state, is_sane,
)
from runs cimport LaneBatch, Run, count_episode
from sampling cimport sample_start
from schedule cimport BY_EPISODE
from schedule_state cimport tick
from vector cimport each, each_word, word


cdef inline void hold_nothing(Block* block, const LaneSpec* spec, int lane) noexcept nogil:
    each_word(block.held)[lane] = address(spec.sink)
    each(block.step_size)[lane] = each(block.alpha.value)[lane]


cdef inline void set_stream(Streams* streams, int lane, Stream stream) noexcept nogil:
    each_word(streams.low)[lane], each_word(streams.high)[lane] = stream.low, stream.high


cdef inline Stream stream_in(Streams* streams, int lane) noexcept nogil:
    return Stream(each_word(streams.low)[lane], each_word(streams.high)[lane])


cdef inline void set_schedule(
    ScheduleStates* states, int lane, ScheduleState state, const void* by_visit
) noexcept nogil:
    each(states.ticks)[lane], each(states.value)[lane] = state.ticks, state.value
    each_word(states.by_visit)[lane] = address(by_visit)


cdef inline ScheduleState schedule_in(ScheduleStates* states, int lane) noexcept nogil:
    return ScheduleState(each(states.ticks)[lane], each(states.value)[lane])


cdef inline void move_to(
    Block* block, const LaneSpec* spec, int lane, int64_t state, int64_t steps
) noexcept nogil:
    """Stand in `state`, that many steps into an episode."""
    each_word(block.code)[lane] = 2 * state
    each_word(block.row)[lane] = each_word(block.values)[lane] + 8 * spec.columns * state
    each_word(block.began)[lane] = spec.clock - steps
    cdef int64_t cut = spec.clock - steps + block.runs[lane].time_limit
    each_word(block.deadline)[lane] = min(<int64_t>each_word(block.due)[lane], cut)


cdef inline void start_episode(Block* block, const LaneSpec* spec, int lane) noexcept nogil:
    cdef int64_t state = sample_start(
        block.runs[lane].sampler, each_word(block.world.low) + lane, each_word(block.world.high) + lane
    )
    each(block.episode_return)[lane] = 0.0
    move_to(block, spec, lane, state, 0)


cdef void park(Block* block, const LaneSpec* spec, int lane) noexcept nogil:
    block.runs[lane] = NULL
    each_word(block.values)[lane] = address(spec.sink)
    each_word(block.row)[lane] = address(spec.sink)
    each_word(block.halves)[lane] = address(spec.sink)
    each_word(block.slots)[lane] = address(spec.zeros)
    each_word(block.spans)[lane] = address(spec.zeros)
    each_word(block.marks)[lane] = each_word(block.gaps)[lane] = address(spec.zeros)
    each_word(block.tries)[lane] = address(spec.scrap)
    set_schedule(&block.alpha, lane, ScheduleState(0.0, 0.0), spec.scrap)
    set_schedule(&block.explore, lane, ScheduleState(0.0, 0.0), spec.scrap)
    each_word(block.code)[lane] = 0
    each_word(block.width)[lane] = 0
    each_word(block.half)[lane] = 0
    each_word(block.half_size)[lane] = 0
    each(block.real_width)[lane] = 0.0
    each(block.gamma)[lane] = 0.0
    each(block.average)[lane] = 0.0
    each(block.beta)[lane] = 0.0
    each_word(block.deadline)[lane] = INT64_MAX
    hold_nothing(block, spec, lane)


cdef void take_run(Block* block, const LaneSpec* spec, int lane, Run* run) noexcept nogil:
    cdef const Agent* agent = run.agent
    cdef const double* cell
    block.runs[lane], block.agents[lane] = run, agent
    run.summaries_stale = True
    set_stream(&block.acting, lane, agent.acting)
    set_stream(&block.world, lane, agent.world)
    set_stream(&block.planning, lane, agent.planning)
    set_schedule(&block.alpha, lane, agent.alpha, agent.alpha_by_cell)
    set_schedule(&block.explore, lane, agent.explore, agent.explore_by_state)
    each_word(block.values)[lane] = address(agent.values)
    each_word(block.tries)[lane] = address(agent.ucb.tries)
    each_word(block.halves)[lane] = address(agent.double_q.halves)
    each_word(block.half)[lane] = 0
    each_word(block.half_size)[lane] = 8 * agent.n_states * spec.columns
    each(block.gamma)[lane] = agent.gamma
    each(block.beta)[lane] = agent.average.beta
    each(block.average)[lane] = agent.average.reward
    each(block.peak)[lane] = 0.0
    each_word(block.slots)[lane] = address(run.sampler.slots)
    each_word(block.spans)[lane] = address(run.sampler.spans)
    each_word(block.width)[lane] = run.sampler.width
    each(block.real_width)[lane] = run.sampler.width
    each_word(block.marks)[lane] = address(run.marks)
    each_word(block.gaps)[lane] = address(run.gaps)
    each(block.marked)[lane], each(block.regret)[lane] = 0.0, run.regret
    each_word(block.joined)[lane] = spec.clock
    each_word(block.due)[lane] = spec.clock + min(run.steps_left, spec.end - spec.clock)

    hold_nothing(block, spec, lane)
    if agent.pending.state != NO_STATE:
        cell = agent.values + agent.pending.state * spec.columns + agent.pending.action
        each_word(block.held)[lane] = address(cell)
        each(block.held_value)[lane] = cell[0]
        each(block.reward)[lane] = agent.pending.reward
        each(block.step_size)[lane] = agent.pending.step_size
    if agent.state == NO_STATE:
        start_episode(block, spec, lane)
    else:
        each(block.episode_return)[lane] = agent.episode_return
        move_to(block, spec, lane, agent.state, agent.episode_steps)


cdef void hand_back(Block* block, const LaneSpec* spec, int lane) noexcept nogil:
    cdef Run* run = block.runs[lane]
    cdef Agent* agent = run.agent
    cdef word pairs = pairs_of(spec.rule, block)
    cdef uint32_t pair = <uint32_t>each_word(pairs)[lane], n_actions = <uint32_t>spec.n_actions
    agent.acting = stream_in(&block.acting, lane)
    agent.world = stream_in(&block.world, lane)
    agent.planning = stream_in(&block.planning, lane)
    agent.alpha = schedule_in(&block.alpha, lane)
    agent.explore = schedule_in(&block.explore, lane)
    agent.average.reward = each(block.average)[lane]
    agent.pending = PendingUpdate(
        pair // n_actions, pair % n_actions, each(block.reward)[lane],
        each(block.step_size)[lane], each_word(block.half)[lane] != 0,
    )
    agent.state = state_in(block, lane)
    agent.episode_steps = spec.clock - each_word(block.began)[lane]
    agent.episode_return = each(block.episode_return)[lane]
    run.steps_left -= spec.clock - each_word(block.joined)[lane]
    hand_over_marks(block, run, lane)
    if not is_sane(each(block.peak)[lane]):
        run.agent.fault = DIVERGED


cdef inline bint end_in_place(
    Rule rule, Block* block, const LaneSpec* spec, const LaneBatch* batch, int lane
) noexcept nogil:
    """End a terminated episode without leaving the lane, if nothing else is due."""
    cdef Run* run = block.runs[lane]
    if has_own_state(rule) or not has_terminated(block, lane):
        return False
    if <uint64_t>spec.clock == each_word(block.due)[lane] or run.episodes_left == run.points_left == 1:
        return False
    cdef double old = each(block.held_value)[lane]
    cdef double error = scalar.td_error(each(block.reward)[lane], 0.0, 0.0, old)
    cdef double value = scalar.nudged(old, each(block.step_size)[lane], error)
    (<double*><uintptr_t>each_word(block.held)[lane])[0] = value
    count_episode(&run.tally, each(block.episode_return)[lane], spec.clock - each_word(block.began)[lane])
    if spec.alpha.clock == BY_EPISODE:
        tick(&spec.alpha, &each(block.alpha.ticks)[lane], &each(block.alpha.value)[lane])
    if spec.explore.clock == BY_EPISODE:
        tick(&spec.explore, &each(block.explore.ticks)[lane], &each(block.explore.value)[lane])
    hold_nothing(block, spec, lane)
    run.episodes_left -= 1
    if run.episodes_left == 0:
        hand_over_marks(block, run, lane)
        batch.close_point(batch.owner, run)
    start_episode(block, spec, lane)
    return True


cdef inline bint close_in_place(
    Block* block, const LaneSpec* spec, const LaneBatch* batch, int lane
) noexcept nogil:
    """Close a point of a step budget in mid-episode without leaving the lane, if nothing else is due."""
    cdef Run* run = block.runs[lane]
    cdef int64_t steps = spec.clock - each_word(block.began)[lane]
    if batch.points_read_tables or has_terminated(block, lane) or steps >= run.time_limit:
        return False
    if run.points_left == 1 or spec.clock >= spec.end or not is_sane(each(block.peak)[lane]):
        return False
    run.agent.episode_return = each(block.episode_return)[lane]
    hand_over_marks(block, run, lane)
    batch.close_point(batch.owner, run)
    each_word(block.joined)[lane] = spec.clock
    each_word(block.due)[lane] = spec.clock + min(run.steps_left, spec.end - spec.clock)
    move_to(block, spec, lane, state_in(block, lane), steps)
    return True


cdef void settle(Block* block, LaneSpec* spec, const LaneBatch* batch, int lane) noexcept nogil:
    cdef Run* run = block.runs[lane]
    hand_back(block, spec, lane)
    if batch.settle_step(batch.owner, run, has_terminated(block, lane)) and spec.clock < spec.end:
        take_run(block, spec, lane, run)
    else:
        park(block, spec, lane)
        spec.n_active -= 1


cdef inline void hand_over_marks(Block* block, Run* run, int64_t lane) noexcept nogil:
    run.tally.marks += each(block.marked)[lane]
    run.regret, each(block.marked)[lane] = each(block.regret)[lane], 0.0
