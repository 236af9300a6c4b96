# Many runs on one thread: each starts as a copy of a template, and leaves a curve of each metric asked for.

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t
from libc.string cimport memcpy

from agent cimport DIVERGED, NO_FAULT, NO_STATE, OPEN_TABLE, Agent, PendingUpdate
from runs cimport MAX_LANES, LaneBatch, Run, RunLanes, Tally
from schedule_state cimport advance


cdef int64_t CELLS_PER_SLICE = 1 << 24


# Rows are jobs, and columns points. A pointer is NULL if nobody asked for it.
cdef struct Outputs:
    double* returns
    double* lengths
    double* rewards
    double* marks
    double* regrets
    double* errors
    double* weighted_errors
    double* estimates
    int32_t* policies
    double* probabilities  # in place of policies, for a policy that is not greedy
    double* measured  # the user's own metrics, side by side
    double* tables
    double* totals  # five to a job; see Totals in pyrltab/sweeps/statistics.py
    int64_t* steps
    uint8_t* stopped
    int64_t* faults  # the fault and its detail


@cython.final
cdef class Batch:
    """Jobs of one rule, whose templates have arrays of the same shapes. In lanes they share schedules too."""

    cdef list templates, workers
    cdef dict arrays
    cdef World world
    cdef const Setup** setups
    cdef const uint64_t[::1] seeds
    cdef const int64_t[::1] edges
    cdef object setup_memory, error
    cdef bint by_episodes, needs_gil
    cdef Outputs outputs
    cdef Run runs[MAX_LANES]
    cdef RunLanes run_lanes
    cdef LaneBatch lane_batch
    cdef Stability stability  # of the only run; lanes do not watch policies
    cdef int64_t n_runs, n_jobs, n_points, n_measured, next_job, fewest_in_lanes, cells_handled
    cdef readonly int64_t work_done  # steps or episodes, whichever the budget counts

    def __cinit__(
        self, list templates not None, seeds, edges, bint by_episodes, int64_t stable_steps,
        dict outputs not None,
    ):
        """`edges` holds 0 and then the steps or episodes done at each point."""
        cdef RunTemplate template, first = templates[0]
        self.templates, self.seeds, self.edges, self.by_episodes = templates, seeds, edges, by_episodes
        self.n_jobs, self.n_points, self.stability.span = len(templates), len(edges) - 1, stable_steps
        self.world, self.needs_gil = first.world, first.world.needs_gil or first.core.runs_in_python()
        self.setup_memory = np.empty(self.n_jobs, np.uintp)
        self.setups = <const Setup**>start_of(self.setup_memory)
        for job, template in enumerate(templates):
            self.setups[job] = &template.setup
            if template.world.simulator != NULL:  # which may keep them in its memory, and only the first runs
                template.setup.marks, template.setup.gaps = first.setup.marks, first.setup.gaps
        self.bind_outputs(outputs, &first.core.agent)

    cdef bind_outputs(self, dict arrays, Agent* agent):
        cdef int64_t points = self.n_jobs * self.n_points
        self.arrays = arrays
        self.n_measured = arrays["measured"].shape[2] if "measured" in arrays else 0
        self.outputs = Outputs(
            <double*>address_of(arrays.get("return"), 8 * points),
            <double*>address_of(arrays.get("length"), 8 * points),
            <double*>address_of(arrays.get("reward"), 8 * points),
            <double*>address_of(arrays.get("optimal_action"), 8 * points),
            <double*>address_of(arrays.get("cumulative_regret"), 8 * points),
            <double*>address_of(arrays.get("rms_error"), 8 * points),
            <double*>address_of(arrays.get("value_error"), 8 * points),
            <double*>address_of(arrays.get("estimate"), 8 * points),
            <int32_t*>address_of(arrays.get("policies"), 4 * points * agent.n_states),
            <double*>address_of(arrays.get("probabilities"), 8 * points * count_cells(agent)),
            <double*>address_of(arrays.get("measured"), 8 * points * self.n_measured),
            <double*>address_of(arrays.get("tables"), 8 * self.n_jobs * count_learned(agent)),
            <double*>address_of(arrays.get("totals"), 40 * self.n_jobs),
            <int64_t*>address_of(arrays["steps"], 8 * self.n_jobs),
            <uint8_t*>address_of(arrays.get("stopped"), self.n_jobs),
            <int64_t*>address_of(arrays["faults"], 16 * self.n_jobs),
        )

    def begin(self, lanes=None, int64_t width=1, int64_t fewest=1):
        """Start `width` runs. They go through a tier's `lanes` while at least `fewest` are left."""
        cdef Core template = (<RunTemplate>self.templates[0]).core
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
        if self.needs_gil:
            self.work(steps)
        else:
            with nogil:
                self.work(steps)
        self.world.raise_error()
        for error in (self.error, (<Core>self.workers[0]).error):
            if error is not None:
                raise error
        return self.n_runs > 0

    cdef void work(self, int64_t steps) noexcept nogil:
        cdef const Outputs* out = &self.outputs
        cdef int64_t index, kept = 0
        self.cells_handled = 0
        self.lane_batch = LaneBatch(
            &self.runs[0], self.n_runs, self.fewest_in_lanes, <void*>self, settle_step, close_point,
            scores_values(out) or out.policies != NULL or out.probabilities != NULL or out.measured != NULL,
        )
        if self.run_lanes != NULL and self.n_runs >= self.fewest_in_lanes:
            self.run_lanes(&self.lane_batch, max(steps // self.n_runs, 1))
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
            if self.stability.span > 0:
                allowed = min(allowed, steps_to_next_look(&self.stability, run.agent.steps))
            later, run.steps_left = run.steps_left - allowed, allowed
            perform(&task)
            steps -= allowed - run.steps_left + 1
            run.steps_left += later
            if self.stability.span > 0 and run.agent.fault == NO_FAULT:
                self.stop_if_stable(run)
            if not self.move_on(run):
                break

    cdef inline void count_work(self, int64_t cells) noexcept nogil:
        """Copying or scoring a large table takes far longer than a step, so it can end the slice."""
        self.cells_handled += cells
        if self.cells_handled >= CELLS_PER_SLICE:
            self.lane_batch.fewest = MAX_LANES + 1

    cdef bint take_job(self, Run* run) noexcept nogil:
        if self.next_job == self.n_jobs:
            run.job = -1
            return False
        cdef const Setup* setup = self.setups[self.next_job]
        if run.agent != setup.template:
            copy_template(run.agent, setup, self.run_lanes == NULL)
            self.count_work(count_learned(run.agent))
        restart(run.agent, self.seeds[self.next_job])
        self.world.prepare()
        self.stability = watch_policy(run.agent, self.stability.span)
        run.sampler, run.marks, run.time_limit = setup.sampler, setup.marks, setup.time_limit
        run.gaps, run.gap_rows, run.regret = setup.gaps, setup.gap_rows, 0.0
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

    cdef void stop_if_stable(self, Run* run) noexcept nogil:
        """A run that stops keeps its table for the points that are left, and takes no steps in them."""
        if run.agent.greedy == NULL:
            self.count_work(count_cells(run.agent))
        if is_stable(&self.stability, run.agent, run.agent.steps):
            self.outputs.stopped[run.job] = True
            self.write_point(run, run.agent.steps - self.outputs.steps[run.job], run.agent.episode_return)
            while run.points_left > 0:
                self.write_point(run, 0, run.agent.episode_return)

    cdef bint move_on(self, Run* run) noexcept nogil:
        """Close the point if it is due, and the job if it is over. Returns whether the run has a job."""
        cdef Agent* agent = run.agent
        cdef bint is_due = run.steps_left == 0 or run.episodes_left == 0
        if agent.fault == NO_FAULT and run.points_left > 0 and is_due:
            close_point(<void*>self, run)
        if agent.fault == NO_FAULT and run.points_left > 0:
            return True
        if agent.storage == OPEN_TABLE:
            check_user_table(agent)
        if self.outputs.tables != NULL:
            solve_model(agent)
        self.outputs.faults[2 * run.job] = agent.fault
        self.outputs.faults[2 * run.job + 1] = agent.fault_detail
        if self.outputs.tables != NULL:
            read_learned(agent, self.outputs.tables + run.job * count_learned(agent))
        if agent.fault > DIVERGED:  # every run would meet it, so the caller raises
            self.next_job = self.n_jobs
        return self.take_job(run)

    cdef void write_point(self, Run* run, int64_t steps, double open_return) noexcept nogil:
        """`steps` were taken since the last point, and the open episode has earned `open_return`."""
        cdef const Outputs* out = &self.outputs
        cdef int64_t at = (run.job + 1) * self.n_points - run.points_left
        cdef double episodes = run.tally.episodes if run.tally.episodes > 0 else NAN
        cdef double width = steps if steps > 0 else NAN
        if out.returns != NULL:
            out.returns[at] = run.tally.returns / episodes
        if out.lengths != NULL:
            out.lengths[at] = run.tally.lengths / episodes
        if out.rewards != NULL:
            out.rewards[at] = (run.tally.returns + open_return - run.carried_return) / width
        if out.marks != NULL:
            out.marks[at] = run.tally.marks / width
        if out.regrets != NULL:
            out.regrets[at] = run.regret if steps > 0 else NAN
        if self.lane_batch.points_read_tables:
            if steps > 0:
                self.score_table(run, at)
            else:
                self.repeat_scores(run.agent, at)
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

    cdef void score_table(self, Run* run, int64_t at) noexcept nogil:
        cdef const Outputs* out = &self.outputs
        cdef Agent* agent = run.agent
        solve_model(agent)
        if scores_values(out):
            score(agent, self.setups[run.job], out, at)
        if out.policies != NULL:
            read_policy(agent, 0, agent.n_states, out.policies + at * agent.n_states)
        if out.probabilities != NULL:
            read_all_probabilities(agent, out.probabilities + at * count_cells(agent))
        if out.measured != NULL:
            self.measure(run, out.measured + at * self.n_measured)
        self.count_work(count_cells(agent))

    cdef void repeat_scores(self, const Agent* agent, int64_t at) noexcept nogil:
        cdef const Outputs* out = &self.outputs
        repeat_row(out.errors, at, 8)
        repeat_row(out.weighted_errors, at, 8)
        repeat_row(out.estimates, at, 8)
        repeat_row(out.probabilities, at, 8 * count_cells(agent))
        repeat_row(out.policies, at, 4 * agent.n_states)
        repeat_row(out.measured, at, 8 * self.n_measured)

    cdef void measure(self, Run* run, double* out) noexcept with gil:
        if self.error is None:
            try:
                template = <RunTemplate>self.templates[run.job]
                for index, value in enumerate(template.measure(<Core>run.agent.owner)):
                    out[index] = value
            except BaseException as error:
                self.error = error
        # A user's function may be slow, so few calls end the slice, and an error ends it at once.
        self.count_work(CELLS_PER_SLICE // 64 if self.error is None else CELLS_PER_SLICE)


cdef inline void repeat_row(void* rows, int64_t at, int64_t n_bytes) noexcept nogil:
    if rows != NULL:
        memcpy(<char*>rows + at * n_bytes, <char*>rows + (at - 1) * n_bytes, n_bytes)


cdef inline bint scores_values(const Outputs* out) noexcept nogil:
    return out.errors != NULL or out.weighted_errors != NULL or out.estimates != NULL


cdef inline void score(Agent* agent, const Setup* setup, const Outputs* out, int64_t at) noexcept nogil:
    cdef double value, square, squares = 0.0, weighted = 0.0, estimate = 0.0
    cdef int64_t index
    for index in range(setup.n_scored):
        value = state_estimate(agent, setup.scored[index])
        square = (value - setup.exact[index]) * (value - setup.exact[index])
        squares += square
        if setup.shares != NULL and setup.shares[index] != 0.0:
            weighted += setup.shares[index] * square
        estimate += setup.start[index] * value
    if out.errors != NULL:
        out.errors[at] = sqrt(squares / setup.n_scored)
    if out.weighted_errors != NULL:
        out.weighted_errors[at] = sqrt(weighted)
    if out.estimates != NULL:
        out.estimates[at] = estimate


cdef bint settle_step(void* batch, Run* run, bint terminated) noexcept nogil:
    """Finish a step that a lane has handed back, exactly as a single run would have."""
    cdef Agent* agent = run.agent
    cdef PendingUpdate pending = agent.pending
    agent.pending.state = NO_STATE
    if agent.greedy != NULL:
        rescan(agent, agent.state)
    finish_step(agent.rule, agent, &pending, agent.state, terminated)
    if terminated or agent.episode_steps >= run.time_limit:
        end_run_episode(run, agent.state, terminated)
    return (<Batch>batch).move_on(run)


cdef void close_point(void* batch, Run* run) noexcept nogil:
    if (<Batch>batch).by_episodes:
        (<Batch>batch).write_point(run, run.tally.lengths, 0.0)
    else:
        (<Batch>batch).write_point(run, (<Batch>batch).point_size(run), run.agent.episode_return)
