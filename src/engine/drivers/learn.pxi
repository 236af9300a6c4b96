# The driver behind `learn`.

from libc.stdint cimport int64_t

from agent cimport NO_STATE, Agent
from runs cimport Run
from schedule_state cimport advance


cdef class LearnCall:
    """One call of `learn`. Python advances it in slices, between which it can be interrupted."""

    cdef Core core
    cdef World world
    cdef Run run
    cdef Curve curve
    cdef Stability stability
    cdef readonly object returns, lengths
    cdef readonly int64_t steps, episodes
    cdef double earlier_return

    def __cinit__(self, Core core not None, World world not None, int64_t capacity, int64_t stable_steps):
        cdef Agent* agent = &core.agent
        self.core, self.world = core, world
        self.returns, self.lengths = np.empty(capacity), np.empty(capacity)
        self.curve = Curve(
            <double*>address_of(self.returns, 8 * capacity), <double*>address_of(self.lengths, 8 * capacity),
            0, capacity, 1, 1.0,
        )
        self.run.agent, self.run.sampler, self.run.time_limit = agent, world.sampler, world.time_limit
        if agent.state == NO_STATE:
            agent.episode_return, agent.episode_steps = 0.0, 0
        self.earlier_return = agent.episode_return
        agent.in_world = world.sampler != NULL
        self.stability = watch_policy(agent, stable_steps)
        world.prepare()

    def advance(self, int64_t steps, int64_t episodes, recording=None):
        """Take up to that many steps and episodes, writing them into the columns of `recording` if given."""
        cdef Task task = Task(&self.run, NULL, &self.curve, NULL)
        cdef LogColumns rows
        if recording is not None:
            rows = log_columns(recording, steps)
            rows.size = 0
            task.recording = &rows
        steps = min(steps, steps_to_next_look(&self.stability, self.steps))
        self.run.steps_left, self.run.episodes_left = steps, episodes
        self.world.perform(&task, self.core.runs_in_python())
        self.steps += steps - self.run.steps_left
        self.episodes += episodes - self.run.episodes_left
        self.world.raise_error()
        self.core.raise_fault()

    def is_stable(self):
        return is_stable(&self.stability, &self.core.agent, self.steps)

    def summary(self):
        """The curve's points, episodes to a point, the unfinished point's tally, and reward off it."""
        loose_reward = self.run.tally.returns + self.core.agent.episode_return - self.earlier_return
        return self.curve.size, self.curve.block, self.run.tally, loose_reward
