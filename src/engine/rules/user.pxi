# A user's own rule: a function that is shown each step, and writes to the tables itself.
# USER_RULE is shown only the step. EXTENDED_USER_RULE also gets whatever costs time to work out.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset

from agent cimport (
    DIVERGED, NO_FAULT, NO_STATE, OPEN_TABLE, RULE_FAILED, TRUNCATED_LATE, Agent, PendingUpdate, Rule, Step,
    is_sane, user_family,
)
from policies cimport count_legal
from portable cimport rarely, usually
from pyrltab.interface cimport PYRLTAB_CONTINUE, pyrltab_learner, pyrltab_rule, pyrltab_transition
from scalar cimport unit
from streams cimport draw


cdef int bind_user_tables(Agent* agent, dict arrays) except -1:
    for index, key in enumerate((<Core>agent.owner).spec.user_rule.table_keys):
        agent.user.tables[index] = <double*>start_of(arrays[key])
        agent.user.table_sizes[index] = arrays[key].size
    return 0


cdef void show_agent(Agent* agent) noexcept nogil:
    """Fill in what stays the same from step to step."""
    cdef user_family* user = &agent.user
    user.learner = pyrltab_learner(
        agent.n_states, agent.n_actions, agent.capacity, agent.gamma, NAN, agent.values, user.params,
        &user.tables[0], NAN,
    )
    user.step.next_action, user.step.probability, user.step.ratio = -1, NAN, 1.0
    user.step.random, user.step.next_probabilities = user.random, user.next_probabilities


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


cdef void prepare_user_rule(Agent* agent) noexcept nogil:
    cdef int64_t state
    show_agent(agent)
    for state in range(agent.n_states):
        hide_illegal(agent, state)


cdef inline void restore_stand_ins(Agent* agent, int64_t state) noexcept nogil:
    """The rule may have written over them."""
    cdef const double* row = agent.values + pair_of(agent, state, 0)
    if rarely(count_below(agent, row, -DBL_MAX) + agent.n_legal[state] != agent.n_actions):
        hide_illegal(agent, state)


cdef void call_in_python(Agent* agent, bint to_explain) noexcept with gil:
    """Run the rule's Python source; or, if `to_explain`, learn from it why the compiled rule failed."""
    cdef Core core = <Core>agent.owner
    cdef const pyrltab_transition* step = &agent.user.step
    cdef int64_t index
    cdef object rule, shown
    try:
        rule = core.spec.user_rule
        if core.view is None or step.first:
            core.view = rule.view(core.spec, core.arrays, agent.n_states, agent.gamma)
        shown = (
            step.state, step.action, step.reward, step.next_state, step.next_action,
            <bint>step.terminated, <bint>step.truncated, <bint>step.first, step.probability, step.ratio,
            core.arrays.get("random"),
            core.arrays.get("next_probabilities"),
        )
        if to_explain:
            raise rule.explain(core.view, agent.user.learner.alpha, shown)
        agent.user.learner.td_error = rule.call(core.view, agent.user.learner.alpha, shown)
    except BaseException as raised:
        core.error = raised
        fail(agent, RULE_FAILED, step.state)


cdef void show_extras(Agent* agent, int64_t next_action, double probability, double ratio) noexcept nogil:
    cdef user_family* user = &agent.user
    cdef int64_t index
    user.learner.n_states = agent.n_states
    user.step.next_action, user.step.probability, user.step.ratio = next_action, probability, ratio
    for index in range(user.n_random):
        user.random[index] = unit(draw(&agent.planning))
    if user.next_probabilities != NULL:
        memset(user.next_probabilities, 0, agent.n_actions * sizeof(double))
        read_probabilities(agent, user.step.next_state, False, user.next_probabilities)


cdef inline void show_step(Agent* agent, const Step* step, double alpha) noexcept nogil:
    cdef pyrltab_transition* shown = &agent.user.step
    shown.first = False
    if rarely(not agent.user.in_episode):  # a sweep changes the parameters between runs
        show_agent(agent)
        shown.first = agent.user.in_episode = True
    shown.state, shown.action, shown.reward = step.state, step.action, step.reward
    shown.next_state, shown.terminated, shown.truncated = step.next_state, step.terminated, False
    if rarely(step.terminated or step.truncated):
        shown.truncated, agent.user.in_episode = not step.terminated, False
    agent.user.learner.alpha, agent.user.learner.td_error = alpha, NAN
    if agent.user.hidden != NULL and agent.legal != NULL:
        restore_stand_ins(agent, step.next_state)


cdef inline void call_user_rule(Agent* agent, int64_t state, int64_t cell) noexcept nogil:
    cdef double* value = agent.values + cell
    cdef double old = value[0]
    # A step may make its own action illegal, and the rule must still find that value.
    cdef double* hidden = agent.user.hidden
    cdef bint is_hidden = rarely(old == -INFINITY) and hidden != NULL and not isnan(hidden[cell])
    if is_hidden:
        value[0] = old = hidden[cell]
    cdef pyrltab_rule function = <pyrltab_rule><uintptr_t>agent.user.function
    if rarely(function == NULL):
        call_in_python(agent, False)
    elif rarely(function(&agent.user.learner, &agent.user.step) != PYRLTAB_CONTINUE):
        call_in_python(agent, True)
    agent.td_error = agent.user.learner.td_error
    if not accepts(agent, state, value[0]):
        value[0] = old
    if is_hidden:
        hidden[cell], value[0] = value[0], -INFINITY


cdef inline void observe_user_rule(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    cdef int64_t cell = cell_of(agent, step.state, step.action)
    show_step(agent, step, take_step_size(agent, cell))
    call_user_rule(agent, step.state, cell)


cdef void finish_user_step(Agent* agent, int64_t state, int64_t action, bint truncated) noexcept nogil:
    """Show the rule the step that waited for this next action."""
    cdef PendingUpdate pending = agent.pending
    cdef Step step = Step(pending.state, pending.action, pending.reward, state, False, truncated, 0.0)
    agent.pending.state = NO_STATE
    show_step(agent, &step, pending.step_size)
    show_extras(agent, action, agent.user.pending_probability, agent.user.pending_ratio)
    call_user_rule(agent, step.state, cell_of(agent, step.state, step.action))


cdef inline void observe_extended_user_rule(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    if agent.pending.state != NO_STATE:
        finish_user_step(agent, step.state, step.action, False)
        if agent.fault != NO_FAULT:
            return
    cdef int64_t cell = cell_of(agent, step.state, step.action)
    cdef double alpha = take_step_size(agent, cell), ratio = importance_ratio(agent, step)
    cdef double probability = step.behavior if agent.needs_probability else NAN
    if agent.user.next_action and not step.terminated:
        agent.pending = PendingUpdate(step.state, step.action, step.reward, alpha, 0)
        agent.user.pending_probability, agent.user.pending_ratio = probability, ratio
    else:
        show_step(agent, step, alpha)
        show_extras(agent, -1, probability, ratio)
        call_user_rule(agent, step.state, cell)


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
    """A step checks only its own entry. A fault in the rule's own table k is reported as -1 - k."""
    cdef int64_t cell, table, width = cell_of(agent, 1, 0)
    cdef bint masked = agent.has_action_values and agent.legal != NULL
    for cell in range(count_cells(agent)):
        if not (is_sane(agent.values[cell]) or (masked and not agent.legal[cell])):
            fail(agent, DIVERGED, cell // width)
    for table in range(<int64_t>(sizeof(agent.user.tables) // sizeof(double*))):
        for cell in range(agent.user.table_sizes[table]):
            if isnan(agent.user.tables[table][cell]):
                fail(agent, DIVERGED, -1 - table)
