# act and update for callers who own the loop. Python and the C interface share these checks.

cimport cython
from cpython.pycapsule cimport PyCapsule_GetContext
from cpython.ref cimport Py_DECREF
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

from agent cimport (
    ANY_RULE, DIVERGED, NO_FAULT, NO_STATE, PAST_HORIZON, REWARD_OUT_OF_RANGE, RULE_FAILED, TRUNCATED_AVERAGE,
    TRUNCATED_LATE, Agent, Fault, Step, uses_horizon,
)
from policies cimport count_legal
from portable cimport claim, rarely, release
from pyrltab.interface cimport (
    PYRLTAB_BAD_ACTION, PYRLTAB_BAD_REWARD, PYRLTAB_BAD_STATE, PYRLTAB_BUSY, PYRLTAB_CANNOT_TRUNCATE,
    PYRLTAB_DIVERGED, PYRLTAB_NO_LEGAL_ACTION, PYRLTAB_OUT_OF_MEMORY, PYRLTAB_RULE_FAILED,
)
from streams cimport draw


cdef inline bint is_state(const Agent* agent, int64_t state) noexcept nogil:
    return <uint64_t>state < <uint64_t>agent.n_states or (agent.is_continuous and state != NO_STATE)


cdef inline int64_t checked_action(Agent* agent, int64_t state) noexcept nogil:
    if rarely(not is_state(agent, state)):
        return PYRLTAB_BAD_STATE
    if rarely(count_legal(agent, state) == 0):
        return PYRLTAB_NO_LEGAL_ACTION
    return choose(ANY_RULE, agent, state, draw(&agent.acting))


cdef inline int32_t objection(const Agent* agent, const Step* step) noexcept nogil:
    """Why the agent cannot learn from a step, or 0."""
    if rarely(not is_state(agent, step.state) or not is_state(agent, step.next_state)):
        return PYRLTAB_BAD_STATE
    if rarely(<uint64_t>step.action >= <uint64_t>agent.n_actions):
        return PYRLTAB_BAD_ACTION
    cdef int64_t pair = pair_of(agent, step.state, step.action)
    if agent.legal != NULL:
        if not agent.legal[pair]:
            return PYRLTAB_BAD_ACTION
        if agent.has_declared_legal and not step.terminated and agent.n_legal[step.next_state] == 0:
            return PYRLTAB_NO_LEGAL_ACTION
    if agent.behavior != NULL and step.behavior == 0.0 and agent.behavior[pair] == 0.0:
        return PYRLTAB_BAD_ACTION
    if agent.on_policy_only and importance_ratio(agent, step) != 1.0:
        return PYRLTAB_BAD_ACTION
    if rarely(not fabs(step.reward) < INFINITY):
        return PYRLTAB_BAD_REWARD
    if rarely(agent.refuses_truncation):
        if (step.truncated and not step.terminated) or agent.state not in (NO_STATE, step.state):
            return PYRLTAB_CANNOT_TRUNCATE
    return 0


cdef inline int32_t take_fault_code(Agent* agent) noexcept nogil:
    cdef Fault fault = agent.fault
    if not rarely(fault != NO_FAULT):
        return 0
    agent.fault = NO_FAULT
    if fault == TRUNCATED_AVERAGE or fault == TRUNCATED_LATE:
        return PYRLTAB_CANNOT_TRUNCATE
    if fault == REWARD_OUT_OF_RANGE:
        return PYRLTAB_BAD_REWARD
    if fault == PAST_HORIZON:
        return PYRLTAB_BAD_STATE
    if fault == RULE_FAILED:
        return PYRLTAB_RULE_FAILED
    return PYRLTAB_DIVERGED if fault == DIVERGED else PYRLTAB_OUT_OF_MEMORY


cdef inline int32_t checked_update(Agent* agent, const Step* step) noexcept nogil:
    cdef int32_t code = objection(agent, step)
    if code != 0:
        return code
    agent.in_world = False
    learn_given_row(agent, step)
    return take_fault_code(agent)


cdef int64_t c_act(void* self, int64_t state) noexcept nogil:
    cdef Agent* agent = <Agent*>self
    if not claim(&agent.busy):
        return PYRLTAB_BUSY
    cdef int64_t action = checked_action(agent, NO_STATE if agent.is_continuous else state)
    release(&agent.busy)
    return action


cdef int32_t c_update(
    void* self, int64_t state, int64_t action, double reward, int64_t next_state,
    int32_t terminated, int32_t truncated,
) noexcept nogil:
    cdef Agent* agent = <Agent*>self
    cdef Step step = Step(state, action, reward, next_state, terminated != 0, truncated != 0, 0.0)
    if not claim(&agent.busy):
        return PYRLTAB_BUSY
    cdef int32_t code = PYRLTAB_BAD_STATE if agent.is_continuous else checked_update(agent, &step)
    release(&agent.busy)
    return code


cdef int64_t c_box_act(void* self, const double* observation) noexcept nogil:
    cdef Agent* agent = <Agent*>self
    if not claim(&agent.busy):
        return PYRLTAB_BUSY
    cdef int64_t action = PYRLTAB_BAD_STATE
    if agent.is_continuous:
        action = checked_action(agent, state_showing(agent, observation))
    release(&agent.busy)
    return action


cdef int32_t c_box_update(
    void* self, const double* observation, int64_t action, double reward, const double* next_observation,
    int32_t terminated, int32_t truncated,
) noexcept nogil:
    cdef Agent* agent = <Agent*>self
    cdef Step step = Step(NO_STATE, action, reward, NO_STATE, terminated != 0, truncated != 0, 0.0)
    if not claim(&agent.busy):
        return PYRLTAB_BUSY
    if agent.is_continuous:
        step.state = state_showing(agent, observation)
    if step.state != NO_STATE:
        step.next_state = state_after(agent, step.state, next_observation)
    cdef int32_t code = checked_update(agent, &step)
    release(&agent.busy)
    return code


cdef int32_t c_end_episode(void* self) noexcept nogil:
    cdef Agent* agent = <Agent*>self
    if not claim(&agent.busy):
        return PYRLTAB_BUSY
    cut_open_episode(agent)
    cdef int32_t code = take_fault_code(agent)
    release(&agent.busy)
    return code


cdef void release_capsule(object capsule) noexcept:
    Py_DECREF(<object>PyCapsule_GetContext(capsule))


cdef class Stepwise:
    """The compiled base of every agent. `act` and `update` live here so that a call costs no Python frame."""

    cdef public Core _core

    @cython.final
    cdef inline Core entered(self):
        if self._core is None:
            raise TypeError(f"{type(self).__name__}.__init__ must call super().__init__")
        self._core.enter()
        return self._core

    def act(self, state, legal=None, *, bint greedy=False):
        """Choose an action in `state`.

        `legal` is a mask over the actions. The agent remembers it for that state. With `greedy=True` the
        action is a best one, the lowest on a tie, and no random number is used up.
        """
        cdef Core core = self.entered()
        cdef Agent* agent = &core.agent
        cdef int64_t index, action = -1, known = agent.n_states
        try:
            if greedy and not core.spec.is_control:
                raise ValueError(f"{core.spec.name} follows a given policy, and has no greedy action")
            if greedy and uses_horizon(agent.rule):
                raise ValueError("the best action depends on the step; use agent.action(state, step)")
            if greedy and legal is None and core.index is not None:
                index = core.row_of(state)
            else:
                index = core.index_of_state(state)
            if legal is not None and is_state(agent, index):
                core.set_mask(index, legal, False)
            if greedy and core.has_row(index) and count_legal(agent, index) > 0:
                core.solve()
                action = best_action(agent, index)
            else:
                action = checked_action(agent, index)
            if action < 0:
                core.refuse(REFUSALS[action], index, 0, 0.0, 0)
        finally:
            core.leave(known if action < 0 else agent.n_states)
        return action

    def update(
        self, state, action, double reward, next_state, bint terminated, bint truncated=False, *,
        next_legal=None, behavior_probability=None,
    ):
        """Learn from one step.

        `action` is the one learned from, whatever `act` returned. A rule that needs the next action finishes
        this update when that action arrives or the episode ends. `next_legal` is a mask over the actions in
        `next_state`, and `behavior_probability` the chance with which `action` was taken.
        """
        cdef Core core = self.entered()
        cdef Agent* agent = &core.agent
        cdef Step step = Step(0, 0, reward, 0, terminated, truncated, 0.0)
        cdef int64_t known = agent.n_states
        cdef int32_t code
        try:
            step.state, step.action = core.index_of_state(state), core.index_of(action, "action")
            if rarely(agent.is_continuous):
                shown = state if terminated and next_state is None else next_state
                step.next_state = core.state_of_point(shown, step.state)
            else:
                step.next_state = core.index_of_state(next_state)
            if behavior_probability is not None:
                step.behavior = behavior_probability
                if not 0.0 < step.behavior <= 1.0:
                    raise ValueError(f"behavior_probability must be in (0, 1], not {behavior_probability!r}")
            code = objection(agent, &step)
            if code != 0:
                place = step.next_state if code == PYRLTAB_NO_LEGAL_ACTION else step.state
                core.refuse(REFUSALS[code], place, step.action, reward, step.next_state)
            if next_legal is not None and not terminated:
                core.set_mask(step.next_state, next_legal, truncated)
            known, agent.in_world = agent.n_states, False
            learn_given_row(agent, &step)
            core.raise_fault()
        finally:
            core.leave(known)
