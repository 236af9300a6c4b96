# act and update for callers who own the loop. Python and the C interface share these checks.

cdef inline bint is_state(const Agent* agent, int64_t state) noexcept nogil:
    return <uint64_t>state < <uint64_t>agent.settings.n_states


cdef inline int64_t checked_action(Agent* agent, int64_t state) noexcept nogil:
    if rarely(not is_state(agent, state)):
        return PYRLTAB_BAD_STATE
    if rarely(count_legal(agent, state) == 0):
        return PYRLTAB_NO_LEGAL_ACTION
    return choose(agent.settings.rule, agent, state, draw(&agent.progress.acting))


cdef inline int32_t objection(const Agent* agent, const Step* step, bint truncated) noexcept nogil:
    """Why the agent cannot learn from a step, or 0."""
    if rarely(not is_state(agent, step.state) or not is_state(agent, step.next_state)):
        return PYRLTAB_BAD_STATE
    if rarely(<uint64_t>step.action >= <uint64_t>agent.settings.n_actions):
        return PYRLTAB_BAD_ACTION
    cdef int64_t pair = pair_of(agent, step.state, step.action)
    if agent.legal != NULL:
        if not agent.legal[pair]:
            return PYRLTAB_BAD_ACTION
        if agent.has_declared_legal and not step.terminated and agent.n_legal[step.next_state] == 0:
            return PYRLTAB_NO_LEGAL_ACTION
    if agent.behavior != NULL and step.behavior == 0.0 and agent.behavior[pair] == 0.0:
        return PYRLTAB_BAD_ACTION
    if agent.settings.trace == DUTCH and importance_ratio(agent, step) != 1.0:
        return PYRLTAB_BAD_ACTION
    if rarely(not fabs(step.reward) < INFINITY):
        return PYRLTAB_BAD_REWARD
    if rarely(agent.settings.refuses_truncation):
        if (truncated and not step.terminated) or agent.progress.state not in (NO_STATE, step.state):
            return PYRLTAB_CANNOT_TRUNCATE
    return 0


cdef void learn_given_row(Agent* agent, const Step* step, bint truncated) noexcept nogil:
    """Each one-step rule is passed as a constant, so that the C compiler drops what it does not use."""
    agent.progress.in_world = False
    if agent.settings.rule == Q_LEARNING:
        learn_row(Q_LEARNING, agent, step, truncated)
    elif agent.settings.rule == SARSA:
        learn_row(SARSA, agent, step, truncated)
    elif agent.settings.rule == EXPECTED_SARSA:
        learn_row(EXPECTED_SARSA, agent, step, truncated)
    elif agent.settings.rule == TD_ZERO:
        learn_row(TD_ZERO, agent, step, truncated)
    elif agent.settings.rule == DOUBLE_Q_LEARNING:
        learn_row(DOUBLE_Q_LEARNING, agent, step, truncated)
    elif agent.settings.rule == DIFFERENTIAL_Q_LEARNING:
        learn_row(DIFFERENTIAL_Q_LEARNING, agent, step, truncated)
    elif agent.settings.rule == DIFFERENTIAL_SARSA:
        learn_row(DIFFERENTIAL_SARSA, agent, step, truncated)
    else:
        learn_row(ANY_RULE, agent, step, truncated)


cdef inline int32_t take_fault_code(Agent* agent) noexcept nogil:
    cdef Fault fault = agent.fault
    if not rarely(fault != NO_FAULT):
        return 0
    agent.fault = NO_FAULT
    if fault == TRUNCATED_AVERAGE:
        return PYRLTAB_CANNOT_TRUNCATE
    return PYRLTAB_DIVERGED if fault == DIVERGED else PYRLTAB_OUT_OF_MEMORY


cdef int64_t c_act(void* self, int64_t state) noexcept nogil:
    cdef Agent* agent = <Agent*>self
    if not claim(&agent.busy):
        return PYRLTAB_BUSY
    cdef int64_t action = checked_action(agent, state)
    release(&agent.busy)
    return action


cdef int32_t c_update(
    void* self, int64_t state, int64_t action, double reward, int64_t next_state,
    int32_t terminated, int32_t truncated,
) noexcept nogil:
    cdef Agent* agent = <Agent*>self
    cdef Step step = Step(state, action, reward, next_state, terminated != 0, 0.0)
    if not claim(&agent.busy):
        return PYRLTAB_BUSY
    cdef int32_t code = objection(agent, &step, truncated)
    if code == 0:
        learn_given_row(agent, &step, truncated)
        code = take_fault_code(agent)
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
