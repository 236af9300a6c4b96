# One agent's run in one world.

cdef class Lesson:
    """One call of `learn`. Python advances it in slices, between which it can be interrupted."""

    cdef Core core
    cdef World world
    cdef Run run
    cdef Curve curve
    cdef readonly object returns, lengths
    cdef readonly int64_t steps, episodes
    cdef double earlier_return

    def __cinit__(self, Core core not None, World world not None, int64_t capacity):
        cdef Progress* progress = &core.agent.progress
        self.core, self.world = core, world
        self.returns, self.lengths = np.empty(capacity), np.empty(capacity)
        self.curve = Curve(
            <double*>address_of(self.returns, 8 * capacity), <double*>address_of(self.lengths, 8 * capacity),
            0, capacity, 1, 1.0,
        )
        self.run.agent, self.run.sampler, self.run.time_limit = &core.agent, world.sampler, world.time_limit
        if progress.state == NO_STATE:
            progress.episode_return, progress.episode_steps = 0.0, 0
        self.earlier_return = progress.episode_return
        progress.in_world = world.sampler != NULL
        world.prepare()

    def advance(self, int64_t steps, int64_t episodes, recording=None):
        """Take up to that many steps and episodes, writing them into the columns of `recording` if given."""
        cdef Task task = Task(&self.run, NULL, &self.curve, NULL)
        cdef Rows rows
        if recording is not None:
            rows = rows_of(recording, steps)
            rows.size = 0
            task.recording = &rows
        self.run.steps_left, self.run.episodes_left = steps, episodes
        self.world.perform(&task)
        self.steps += steps - self.run.steps_left
        self.episodes += episodes - self.run.episodes_left
        self.world.raise_error()
        self.core.raise_fault()

    def summary(self):
        """The curve's points, episodes to a point, the unfinished point's tally, and reward off it."""
        loose_reward = self.run.tally.returns + self.core.agent.progress.episode_return - self.earlier_return
        return self.curve.size, self.curve.block, self.run.tally, loose_reward
