# Many runs on one thread: each starts as a copy of a template, and leaves a curve of each metric asked for.

cdef int64_t CELLS_PER_SLICE = 1 << 24


# Rows are jobs, and columns points. A pointer is NULL if nobody asked for it.
cdef struct Outputs:
    double* returns
    double* lengths
    double* rewards
    double* marks
    double* errors
    double* estimates
    int32_t* policies
    double* tables
    double* totals  # five to a job; see Totals in pyrltab/sweeps/statistics.py
    int64_t* steps
    int64_t* faults  # the fault and its detail


@cython.final
cdef class Batch:
    """Jobs whose templates have arrays of the same shapes. In lanes they share a rule and schedules too."""

    cdef list scenarios, workers
    cdef dict arrays
    cdef World world
    cdef const Setup** setups
    cdef const uint64_t[::1] seeds
    cdef const int64_t[::1] edges
    cdef object setup_memory
    cdef bint by_episodes
    cdef Outputs outputs
    cdef Run runs[MAX_LANES]
    cdef RunLanes run_lanes
    cdef Crew crew
    cdef int64_t n_runs, n_jobs, n_points, next_job, fewest_in_lanes, cells_handled
    cdef readonly int64_t work_done  # steps or episodes, whichever the budget counts

    def __cinit__(self, list scenarios not None, seeds, edges, bint by_episodes, dict outputs not None):
        """`edges` holds 0 and then the steps or episodes done at each point."""
        cdef Core template = (<Scenario?>scenarios[0]).template
        cdef Scenario scenario
        self.scenarios, self.seeds, self.edges, self.by_episodes = scenarios, seeds, edges, by_episodes
        self.n_jobs, self.n_points = len(scenarios), len(edges) - 1
        self.world = (<Scenario>scenarios[0]).world
        self.setup_memory = np.empty(self.n_jobs, np.uintp)
        self.setups = <const Setup**>address_of(self.setup_memory, self.n_jobs * sizeof(void*))
        for job, scenario in enumerate(scenarios):
            self.setups[job] = &scenario.setup
        self.bind_outputs(outputs, &template.agent)

    cdef bind_outputs(self, dict arrays, const Agent* agent):
        cdef int64_t points = self.n_jobs * self.n_points
        self.arrays = arrays
        self.outputs = Outputs(
            <double*>address_of(arrays.get("return"), 8 * points),
            <double*>address_of(arrays.get("length"), 8 * points),
            <double*>address_of(arrays.get("reward"), 8 * points),
            <double*>address_of(arrays.get("optimal_action"), 8 * points),
            <double*>address_of(arrays.get("rms_error"), 8 * points),
            <double*>address_of(arrays.get("estimate"), 8 * points),
            <int32_t*>address_of(arrays.get("policies"), 4 * points * agent.settings.n_states),
            <double*>address_of(arrays.get("tables"), 8 * self.n_jobs * count_cells(agent)),
            <double*>address_of(arrays.get("totals"), 40 * self.n_jobs),
            <int64_t*>address_of(arrays["steps"], 8 * self.n_jobs),
            <int64_t*>address_of(arrays["faults"], 16 * self.n_jobs),
        )

    def begin(self, lanes=None, int64_t width=1, int64_t fewest=1):
        """Start `width` runs. They go through a tier's `lanes` while at least `fewest` are left."""
        cdef Core template = (<Scenario>self.scenarios[0]).template
        self.n_runs, self.fewest_in_lanes = min(width, self.n_jobs, <int64_t>MAX_LANES), fewest
        if lanes is not None:
            self.run_lanes = <RunLanes>PyCapsule_GetPointer(lanes, b"pyrltab.lanes")
        # A Python environment changes legal actions through the agent it was given.
        if self.world.needs_gil:
            self.workers = [template]
        else:
            self.workers = [blank_copy(template) for _ in range(self.n_runs)]
        for index in range(self.n_runs):
            self.runs[index].agent = &(<Core>self.workers[index]).agent
            self.take_job(&self.runs[index])

    def advance(self, int64_t steps):
        """Take about that many steps. Returns whether work remains."""
        if self.world.needs_gil:
            self.work(steps)
        else:
            with nogil:
                self.work(steps)
        self.world.raise_error()
        return self.n_runs > 0

    cdef void work(self, int64_t steps) noexcept nogil:
        cdef const Outputs* out = &self.outputs
        cdef bint reads_tables = out.errors != NULL or out.estimates != NULL or out.policies != NULL
        cdef int64_t index, kept = 0
        self.cells_handled = 0
        self.crew = Crew(
            &self.runs[0], self.n_runs, self.fewest_in_lanes, <void*>self, settle_step, close_point,
            reads_tables,
        )
        if self.run_lanes != NULL and self.n_runs >= self.fewest_in_lanes:
            self.run_lanes(&self.crew, max(steps // self.n_runs, 1))
        elif self.n_runs > 0:
            self.work_alone(&self.runs[0], steps)
        for index in range(self.n_runs):
            if self.runs[index].job >= 0:
                self.runs[kept] = self.runs[index]
                kept += 1
        self.n_runs = kept

    cdef void work_alone(self, Run* run, int64_t steps) noexcept nogil:
        cdef Task task = Task(run, self.world.simulator, NULL, NULL)
        cdef int64_t later, allowed
        if run.summaries_stale:
            rescan_all(run.agent)
            run.summaries_stale = False
        while steps > 0 and self.cells_handled < CELLS_PER_SLICE:
            allowed = min(steps, run.steps_left)
            later, run.steps_left = run.steps_left - allowed, allowed
            perform(&task)
            steps -= allowed - run.steps_left + 1
            run.steps_left += later
            if not self.move_on(run):
                break

    cdef inline void count_table(self, const Agent* agent) noexcept nogil:
        """Copying or scoring a large table takes far longer than a step, so it can end the slice."""
        self.cells_handled += count_cells(agent)
        if self.cells_handled >= CELLS_PER_SLICE:
            self.crew.fewest = MAX_LANES + 1

    cdef bint take_job(self, Run* run) noexcept nogil:
        if self.next_job == self.n_jobs:
            run.job = -1
            return False
        cdef const Setup* setup = self.setups[self.next_job]
        if run.agent != setup.template:
            copy_template(run.agent, setup, self.run_lanes == NULL)
            self.count_table(run.agent)
        restart(run.agent, self.seeds[self.next_job])
        self.world.prepare()
        run.sampler, run.marks, run.time_limit = setup.sampler, setup.marks, setup.time_limit
        run.job, run.points_left = self.next_job, self.n_points
        run.carried_return, run.summaries_stale = 0.0, self.run_lanes != NULL
        self.outputs.steps[run.job] = 0
        self.next_job += 1
        self.open_point(run)
        return True

    cdef inline int64_t point_size(self, const Run* run) noexcept nogil:
        cdef int64_t point = self.n_points - run.points_left
        return self.edges[point + 1] - self.edges[point]

    cdef inline void open_point(self, Run* run) noexcept nogil:
        run.tally = Tally(0, 0, 0.0, 0.0)
        run.steps_left = run.episodes_left = ENDLESS
        if self.by_episodes:
            run.episodes_left = self.point_size(run)
        else:
            run.steps_left = self.point_size(run)

    cdef bint move_on(self, Run* run) noexcept nogil:
        """Close the point if it is due, and the job if it is over. Returns whether the run has a job."""
        cdef Agent* agent = run.agent
        if agent.fault == NO_FAULT and (run.steps_left == 0 or run.episodes_left == 0):
            self.write_point(run)
        if agent.fault == NO_FAULT and run.points_left > 0:
            return True
        self.outputs.faults[2 * run.job] = agent.fault
        self.outputs.faults[2 * run.job + 1] = agent.fault_detail
        if self.outputs.tables != NULL:
            read_table(agent, self.outputs.tables + run.job * count_cells(agent))
        if agent.fault > DIVERGED:  # every run would meet it, so the caller raises
            self.next_job = self.n_jobs
        return self.take_job(run)

    cdef void write_point(self, Run* run) noexcept nogil:
        cdef const Outputs* out = &self.outputs
        cdef int64_t at = (run.job + 1) * self.n_points - run.points_left
        cdef int64_t steps = run.tally.lengths if self.by_episodes else self.point_size(run)
        cdef double episodes = run.tally.episodes if run.tally.episodes > 0 else NAN
        cdef double open_return = 0.0 if self.by_episodes else run.agent.progress.episode_return
        if out.returns != NULL:
            out.returns[at] = run.tally.returns / episodes
        if out.lengths != NULL:
            out.lengths[at] = run.tally.lengths / episodes
        if out.rewards != NULL:
            out.rewards[at] = (run.tally.returns + open_return - run.carried_return) / steps
        if out.marks != NULL:
            out.marks[at] = run.tally.marks / steps
        if out.errors != NULL or out.estimates != NULL:
            score(run.agent, self.setups[run.job], out, at)
        if out.policies != NULL:
            read_policy(run.agent, out.policies + at * run.agent.settings.n_states)
        if self.crew.points_read_tables:
            self.count_table(run.agent)
        if out.totals != NULL:
            out.totals[5 * run.job] += run.tally.episodes
            out.totals[5 * run.job + 1] += run.tally.lengths
            out.totals[5 * run.job + 2] += run.tally.returns
            out.totals[5 * run.job + 3] = open_return
            out.totals[5 * run.job + 4] += run.tally.marks
        out.steps[run.job] += steps
        self.work_done += self.point_size(run)
        run.carried_return = open_return
        run.points_left -= 1
        if run.points_left > 0:
            self.open_point(run)


cdef inline void score(Agent* agent, const Setup* setup, const Outputs* out, int64_t at) noexcept nogil:
    cdef double value, squares = 0.0, estimate = 0.0
    cdef int64_t index
    for index in range(setup.n_scored):
        value = state_estimate(agent, setup.scored[index])
        squares += (value - setup.exact[index]) * (value - setup.exact[index])
        estimate += setup.start[index] * value
    if out.errors != NULL:
        out.errors[at] = sqrt(squares / setup.n_scored)
    if out.estimates != NULL:
        out.estimates[at] = estimate


cdef bint settle_step(void* batch, Run* run, bint terminated) noexcept nogil:
    """Finish a step that a lane has handed back, exactly as a single run would have."""
    cdef Agent* agent = run.agent
    cdef Held held = agent.progress.held
    agent.progress.held.state = NO_STATE
    if agent.greedy != NULL:
        rescan(agent, agent.progress.state)
    finish_step(agent.settings.rule, agent, &held, agent.progress.state, terminated)
    if terminated or agent.progress.episode_steps >= run.time_limit:
        end_run_episode(run, agent.progress.state, terminated)
    return (<Batch>batch).move_on(run)


cdef void close_point(void* batch, Run* run) noexcept nogil:
    (<Batch>batch).write_point(run)
