# A user's own rule: a function that is shown each step, and writes to the tables itself.

cdef int bind_user_tables(Agent* agent, dict arrays) except -1:
    for index, key in enumerate((<Core>agent.owner).spec.user_rule.table_keys):
        agent.user.tables[index], agent.user.table_sizes[index] = <double*>start_of(arrays[key]), arrays[key].size
    return 0


cdef inline bint has_no_fault(Agent* agent) noexcept nogil:
    return not rarely(agent.fault != NO_FAULT)


cdef inline double stand_in(const Agent* agent, int64_t state) noexcept nogil:
    """What an illegal pair shows. Where none is legal, a maximum must still find the state's value."""
    return -INFINITY if usually(agent.n_legal[state] > 0) else dead_end_value(agent, state)


cdef void hide_illegal(Agent* agent, int64_t state) noexcept nogil:
    """Keep the values of illegal pairs aside, and give them back to pairs that have become legal."""
    cdef double* hidden = agent.user.hidden
    cdef int64_t pair
    for pair in range(pair_of(agent, state, 0), pair_of(agent, state + (hidden != NULL), 0)):
        if agent.legal != NULL and not agent.legal[pair]:
            if isnan(hidden[pair]):
                hidden[pair] = agent.values[pair]
            agent.values[pair] = stand_in(agent, state)
        elif not isnan(hidden[pair]):
            agent.values[pair], hidden[pair] = hidden[pair], NAN


cdef void hide_all_illegal(Agent* agent) noexcept nogil:
    cdef int64_t state
    for state in range(agent.n_states):
        hide_illegal(agent, state)


cdef inline void restore_stand_ins(Agent* agent, int64_t state) noexcept nogil:
    """The rule may have written over them."""
    cdef int64_t pair
    cdef double shown = stand_in(agent, state)
    if agent.n_legal[state] < agent.n_actions:
        for pair in range(pair_of(agent, state, 0), pair_of(agent, state + 1, 0)):
            if rarely((agent.values[pair] != shown) & (not agent.legal[pair])):
                agent.values[pair] = shown


cdef void call_in_python(Agent* agent, const pyrltab_transition* step, bint to_explain) noexcept with gil:
    """Run the rule's Python source; or, if `to_explain`, learn from it why the compiled rule failed."""
    cdef Core core = <Core>agent.owner
    cdef int64_t index
    cdef object rule, shown
    try:
        rule = core.spec.user_rule
        if core.view is None or step.first:  # a sweep changes the parameters between runs
            core.view = rule.view(core.spec, core.arrays, agent.n_states, agent.gamma)
        shown = (
            step.state, step.action, step.reward, step.next_state, step.next_action,
            <bint>step.terminated, <bint>step.truncated, <bint>step.first, step.probability, step.ratio,
            tuple([step.random[index] for index in range(agent.user.n_random)]),
            core.arrays.get("next_probabilities"),
        )
        if to_explain:
            raise rule.explain(core.view, agent.user.learner.alpha, shown)
        agent.user.learner.td_error = rule.call(core.view, agent.user.learner.alpha, shown)
    except BaseException as raised:
        core.error = raised
        fail(agent, RULE_FAILED, step.state)


cdef inline void call_user_rule(Agent* agent, pyrltab_transition* step, double alpha) noexcept nogil:
    cdef pyrltab_learner* learner = &agent.user.learner
    cdef int64_t index, cell = cell_of(agent, step.state, step.action)
    cdef double old = agent.values[cell]
    learner[0] = pyrltab_learner(
        agent.n_states, agent.n_actions, agent.capacity, agent.gamma, alpha, agent.values, agent.user.params,
        &agent.user.tables[0], NAN,
    )
    step.first, step.random = not agent.user.in_episode, agent.user.random
    step.next_probabilities = agent.user.next_probabilities
    if rarely(step.next_probabilities != NULL):
        memset(agent.user.next_probabilities, 0, agent.n_actions * sizeof(double))
        read_probabilities(agent, step.next_state, False, agent.user.next_probabilities)
    agent.user.in_episode = not (step.terminated | step.truncated)
    for index in range(agent.user.n_random):
        agent.user.random[index] = unit(draw(&agent.planning))
    if agent.legal != NULL and agent.has_action_values:
        restore_stand_ins(agent, step.next_state)

    if rarely(agent.user.function == 0):
        call_in_python(agent, step, False)
    elif rarely((<pyrltab_rule><uintptr_t>agent.user.function)(learner, step) != PYRLTAB_CONTINUE):
        call_in_python(agent, step, True)
    agent.td_error = learner.td_error
    if not accepts(agent, step.state, agent.values[cell]):
        agent.values[cell] = old


cdef void finish_user_step(Agent* agent, int64_t state, int64_t action, bint truncated) noexcept nogil:
    """Show the rule the step that waited for this next action."""
    cdef const PendingUpdate* pending = &agent.pending
    cdef pyrltab_transition shown = pyrltab_transition(
        pending.state, pending.action, pending.reward, state, action, False, truncated, False,
        agent.user.pending_probability, agent.user.pending_ratio, NULL, NULL, agent.n_actions,
    )
    agent.pending.state = NO_STATE
    call_user_rule(agent, &shown, pending.step_size)


cdef inline void observe_user_rule(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    if rarely(agent.pending.state != NO_STATE):
        finish_user_step(agent, step.state, step.action, False)
        if agent.fault != NO_FAULT:
            return
    cdef double alpha = take_step_size(agent, cell_of(agent, step.state, step.action))
    cdef pyrltab_transition shown = pyrltab_transition(
        step.state, step.action, step.reward, step.next_state, -1, step.terminated,
        step.truncated & (not step.terminated), False, step.behavior if agent.needs_probability else NAN,
        importance_ratio(agent, step), NULL, NULL, agent.n_actions,
    )
    if rarely(agent.user.next_action) and not step.terminated:
        agent.pending = PendingUpdate(step.state, step.action, step.reward, alpha, 0)
        agent.user.pending_probability, agent.user.pending_ratio = shown.probability, shown.ratio
    else:
        call_user_rule(agent, &shown, alpha)


cdef void truncate_user_rule(Rule _rule, Agent* agent, int64_t state) noexcept nogil:
    """No next action will be taken, so a rule that waits for one gets a draw from the policy it values."""
    cdef int64_t action = 0
    if agent.pending.state != NO_STATE and agent.fault == NO_FAULT:
        if count_legal(agent, state) > 0:
            action = action_by_weight(OPEN_TABLE, agent, state, draw(&agent.planning))
        finish_user_step(agent, state, action, True)
    elif agent.user.in_episode and agent.user.must_see_truncation:
        fail(agent, TRUNCATED_LATE, state)
    agent.user.in_episode = False


cdef void check_user_table(Agent* agent) noexcept nogil:
    """Each step checks only its own entry, and a rule may write to others. Own table k is reported as -1 - k."""
    cdef int64_t cell, table, width = cell_of(agent, 1, 0)
    cdef bint masked = agent.has_action_values and agent.legal != NULL
    for cell in range(count_cells(agent)):
        if not (is_sane(agent.values[cell]) or (masked and not agent.legal[cell])):
            fail(agent, DIVERGED, cell // width)
    for table in range(<int64_t>(sizeof(agent.user.tables) // sizeof(double*))):
        for cell in range(agent.user.table_sizes[table]):
            if isnan(agent.user.tables[table][cell]):
                fail(agent, DIVERGED, -1 - table)
