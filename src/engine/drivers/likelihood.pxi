# Replaying a log as the agent's own choices, to find how likely each was.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t

from agent cimport (
    ANY_RULE, DIVERGED, EXPECTED_SARSA_RULE, LINEAR_EXPECTED_SARSA_RULE, NO_FAULT, NO_STATE, SOFTMAX_EXPLORER,
    Agent, Step, is_stochastic,
)
from scalar cimport log_of_positive, sharpness_at, td_error


cdef struct Trials:
    double* log_probabilities
    double* errors
    double* values  # a row of the table for each
    bint follows_choices  # a prediction error looks ahead to the next choice, and not to the best


cdef inline double log_probability(Agent* agent, int64_t state, int64_t action) noexcept nogil:
    cdef double chance = acting_probability(agent.rule, agent, state, action)
    if chance > 1e-290:
        return log_of_positive(chance)
    if agent.explorer != SOFTMAX_EXPLORER:
        return -INFINITY
    cdef double gap = action_value(agent.storage, agent, state, action) - top_of(agent.storage, agent, state)
    return gap * sharpness_at(exploration_at(agent, state)) - log_of_positive(weigh(agent, state))


cdef double prediction_error(Agent* agent, const Step* step, int64_t next_action) noexcept nogil:
    """By the values as they stand before the step. `next_action` is -1 if there is none to follow."""
    cdef double ahead = 0.0, value = action_value(agent.storage, agent, step.state, step.action)
    if is_stochastic(agent.rule):
        value = state_estimate(agent, step.state)
    if step.terminated:
        ahead = 0.0
    elif next_action >= 0:
        ahead = action_value(agent.storage, agent, step.next_state, next_action)
    elif agent.rule in (EXPECTED_SARSA_RULE, LINEAR_EXPECTED_SARSA_RULE):
        ahead = policy_value(agent, step.next_state)
    else:
        ahead = state_estimate(agent, step.next_state)
    return td_error(step.reward - agent.average.reward, agent.gamma, ahead, value)


cdef double score_rows(
    Agent* agent, const LogColumns* rows, int64_t first, int64_t stop, const Trials* trials, double floor
) noexcept nogil:
    cdef int64_t row
    cdef double chance, total = 0.0
    cdef bint goes_on
    cdef Step step
    for row in range(first, stop):
        step = logged_step(ANY_RULE, agent, rows, row)
        if agent.state not in (NO_STATE, step.state):
            cut_open_episode(agent)
        chance = log_probability(agent, step.state, step.action)
        total += max(chance, floor)
        if trials != NULL:
            goes_on = row + 1 < rows.size and rows.state[row + 1] == rows.next_state[row]
            goes_on &= trials.follows_choices and not step.truncated
            trials.log_probabilities[row] = chance
            trials.errors[row] = prediction_error(agent, &step, rows.action[row + 1] if goes_on else -1)
            read_table(agent, step.state, step.state + 1, trials.values + row * agent.n_actions)
        learn_given_row(agent, &step)
        if agent.fault != NO_FAULT:
            break
    return total


@cython.final
cdef class Likelihood:
    """A new agent that has been fitted to a log, and a copy of it to run."""

    cdef readonly Core template
    cdef readonly object log
    cdef Core worker
    cdef Setup setup
    cdef LogColumns rows
    cdef int64_t rows_at_once

    def __cinit__(self, Core template not None, log, int64_t rows_at_once):
        self.template, self.worker, self.log = template, blank_copy(template), log
        self.rows, self.rows_at_once = log_columns(log, len(log.state)), rows_at_once
        self.setup.template, self.setup.regions = &template.agent, &template.regions

    def totals(self, list names, const double[:, ::1] points, double floor):
        """For each row of values of those parameters; NaN if it diverges. No choice counts below `floor`."""
        cdef double[::1] totals = np.empty(len(points))
        cdef int64_t point, index
        for point in range(len(points)):
            self.begin({names[index]: points[point, index] for index in range(len(names))})
            totals[point] = self.run(NULL, floor)
        return totals.base

    def trials(self, bint follows_choices):
        """Each row's log-probability, prediction error and action values."""
        cdef int64_t size = self.rows.size
        columns = np.empty(size), np.empty(size), np.empty((size, self.worker.agent.n_actions))
        cdef Trials trials = Trials(
            <double*>start_of(columns[0]), <double*>start_of(columns[1]), <double*>start_of(columns[2]),
            follows_choices,
        )
        self.begin({})
        self.run(&trials, -INFINITY)
        return columns

    cdef int begin(self, dict changes) except -1:
        """Keys are "alpha", "explore", those of the registry, or the positions of a user's parameters."""
        cdef Agent* agent = &self.worker.agent
        copy_template(agent, &self.setup, True)
        agent.alpha_schedule.start = changes.pop("alpha", agent.alpha_schedule.start)
        agent.explore_schedule.start = changes.pop("explore", agent.explore_schedule.start)
        for key in [key for key in changes if type(key) is int]:
            self.worker.arrays["params"][key] = changes.pop(key)
        if changes:
            set_params(agent, self.template.spec.params | changes | {"function": agent.user.function})
        restart(agent, self.template.seed)
        return 0

    cdef double run(self, const Trials* trials, double floor) except? 1.0:
        cdef Agent* agent = &self.worker.agent
        cdef int64_t stop, first = 0
        cdef double total = 0.0
        while first < self.rows.size and agent.fault == NO_FAULT:
            stop = min(first + self.rows_at_once, self.rows.size)
            total += score_rows(agent, &self.rows, first, stop, trials, floor)
            first = stop
            PyErr_CheckSignals()
        if agent.fault == DIVERGED and trials == NULL:
            return NAN
        self.template.agent.fault, self.template.agent.fault_detail = agent.fault, agent.fault_detail
        self.template.error, self.worker.error = self.worker.error, None
        self.template.raise_fault()
        return total
