# The driver that acts in a table or a simulator.

from libc.stdint cimport int64_t

from agent cimport ANY_RULE, NO_FAULT, NO_STATE, Agent, Rule, Step, Stream
from portable cimport prefetch, rarely
from runs cimport Run, count_episode
from sampling cimport Sample, Sampler, Slot, outcome_in, sample_outcome, sample_start
from scalar cimport unit
from streams cimport draw, standard_normal


cdef struct Task:
    Run* run
    Simulator* simulator  # NULL: the run has a sampler
    Curve* curve  # may be NULL
    LogColumns* recording  # may be NULL


cdef void watch(const Task* task, const Step* step, int64_t later_steps) noexcept nogil:
    """Note a step for the caller, before the agent learns from it. The time limit allows `later_steps`."""
    cdef Run* run = task.run
    cdef int64_t pair = pair_of(run.agent, step.state, step.action)
    if run.marks != NULL:
        run.tally.marks += run.marks[pair]
    if run.gaps != NULL:
        pair += min(later_steps, run.gap_rows - 1) * run.agent.n_states * run.agent.n_actions
        run.regret += run.gaps[pair]
    if task.recording != NULL:
        record_step(task.recording, task.run.agent, step)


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
    for index in range(0, min(agent.n_actions * sampler.width, 16), 2):
        prefetch(slots + index)


cdef inline void end_run_episode(Run* run, int64_t state, bint terminated) noexcept nogil:
    cdef Agent* agent = run.agent
    count_episode(&run.tally, agent.episode_return, agent.episode_steps)
    agent.episode_return, agent.episode_steps = 0.0, 0
    run.episodes_left -= 1
    close_episode(agent, state, terminated)


cdef inline void interact(Rule rule, const Task* task, bint simulated, bint watched) noexcept nogil:
    """Act and learn until the run has no steps or no episodes left, or something fails."""
    cdef Run* run = task.run
    cdef Agent* agent = run.agent
    cdef Stream acting = agent.acting, world = agent.world
    cdef const Sampler* sampler = run.sampler
    cdef int64_t allowed, left, left_at_limit
    cdef double episode_return
    cdef bint truncated, failed = False
    cdef Step step
    while run.steps_left > 0 and run.episodes_left > 0 and agent.fault == NO_FAULT:
        step.state = agent.state
        if step.state == NO_STATE:
            if simulated:
                step.state = start_simulator(rule, agent, task.simulator, &world)
                if step.state == NO_STATE:
                    break
            else:
                step.state = sample_start(sampler, &world.low, &world.high)

        episode_return = agent.episode_return
        allowed = left = min(run.steps_left, run.time_limit - agent.episode_steps)
        left_at_limit = allowed + 1 - (run.time_limit - agent.episode_steps)
        step.terminated = truncated = False
        step.behavior = 0.0
        while left > 0:
            if not simulated and rarely(sampler.outgrows_cache):
                prefetch_outcomes(sampler, agent, step.state)
            step.action = choose(rule, agent, step.state, draw(&acting))
            if watched and task.recording != NULL:
                step.behavior = acting_probability(agent.rule, agent, step.state, step.action)
            if not simulated:
                step_table(sampler, pair_of(agent, step.state, step.action), &world, &step)
            elif not step_simulator(rule, agent, task.simulator, &world, &step, &truncated):
                failed = True
                break
            step.truncated = truncated | (left == left_at_limit)
            if watched:
                watch(task, &step, left - left_at_limit)
            if not observe(rule, agent, &step):
                failed = True
                break
            left -= 1
            episode_return += step.reward
            step.state = step.next_state
            if rarely(step.terminated or truncated):
                break

        run.steps_left -= allowed - left
        agent.steps += allowed - left
        agent.episode_steps += allowed - left
        agent.episode_return = episode_return
        agent.state = step.state if left < allowed else agent.state
        if failed:
            break
        if step.terminated or truncated or agent.episode_steps >= run.time_limit:
            end_run_episode(run, step.state, step.terminated)
            if task.curve != NULL:
                extend_curve(task.curve, &run.tally)
    agent.acting, agent.world = acting, world


cdef void perform(const Task* task) noexcept nogil:
    if task.recording != NULL or task.run.marks != NULL or task.run.gaps != NULL:
        interact(ANY_RULE, task, task.simulator != NULL, True)
    elif task.simulator != NULL:
        learn_in_simulator(task)
    else:
        learn_in_table(task)
