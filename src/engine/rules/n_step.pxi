# n-step TD, n-step SARSA and tree backup. Sutton and Barto, sections 7.1 to 7.3 and 7.5.
#
# The window of n steps costs O(1) a step. Its older part holds, in each entry, the discounted sum from that
# entry to the end of the part; its recent part is one running sum. When the older part runs out, the recent
# one is summed backward and takes its place. Nothing is ever subtracted or divided, so errors do not grow.

cdef inline void widen_window(
    Agent* agent, int64_t state, int64_t action, double reward, double ratio
) noexcept nogil:
    append(agent, state, action, reward, ratio)
    agent.progress.recent_sum += agent.progress.recent_discount * reward
    agent.progress.recent_discount *= agent.settings.gamma
    agent.progress.recent_ratio *= ratio


cdef inline void sum_window(Agent* agent) noexcept nogil:
    cdef Progress* progress = &agent.progress
    cdef double gamma = agent.settings.gamma, total = 0.0, discount = 1.0, ratio = 1.0
    cdef int64_t index
    cdef Entry* entry
    for index in range(progress.n_entries - 1, progress.oldest - 1, -1):
        entry = agent.episode + index
        total = entry.reward + gamma * total
        discount *= gamma
        ratio *= entry.ratio
        entry.reward, entry.discount, entry.ratio = total, discount, ratio
    progress.n_summed = progress.n_entries
    progress.recent_sum = 0.0
    progress.recent_discount = progress.recent_ratio = 1.0


cdef inline void learn_oldest(Agent* agent, double last_value) noexcept nogil:
    """Move the oldest entry toward r_1 + gamma r_2 + ... + gamma^n * last_value, weighted by the ratios."""
    cdef Progress* progress = &agent.progress
    if progress.oldest >= progress.n_summed:
        sum_window(agent)
    cdef const Entry* entry = agent.episode + progress.oldest
    cdef double target = entry.reward + entry.discount * (
        progress.recent_sum + progress.recent_discount * last_value
    )
    progress.oldest += 1
    move_toward(agent, entry.state, entry.action, target, entry.ratio * progress.recent_ratio)


cdef void end_n_step(Agent* agent, int64_t state) noexcept nogil:
    """Learn from what is left of an episode that stopped at `state`, or terminated if that is NO_STATE."""
    cdef Held* held = &agent.progress.held
    if held.state != NO_STATE:
        widen_window(agent, held.state, held.action, held.reward, 1.0)
        held.state = NO_STATE
    while count_entries(agent) > 0:
        learn_oldest(agent, 0.0 if state == NO_STATE else policy_value(agent, state))
    forget_episode(agent)


cdef inline void observe_n_step_td(Agent* agent, const Step* step) noexcept nogil:
    widen_window(agent, step.state, step.action, step.reward, importance_ratio(agent, step))
    if step.terminated:
        end_n_step(agent, NO_STATE)
    elif count_entries(agent) >= agent.settings.n:
        learn_oldest(agent, agent.values[step.next_state])


cdef inline void observe_n_step_sarsa(Agent* agent, const Step* step) noexcept nogil:
    """A step joins the window when the next action arrives, and carries that action's ratio."""
    cdef Held* held = &agent.progress.held
    if held.state != NO_STATE:
        widen_window(agent, held.state, held.action, held.reward, importance_ratio(agent, step))
        if count_entries(agent) >= agent.settings.n:
            learn_oldest(agent, agent.values[pair_of(agent, step.state, step.action)])
    held.state, held.action, held.reward = step.state, step.action, step.reward
    if step.terminated:
        end_n_step(agent, NO_STATE)


cdef inline void back_up_oldest(Agent* agent, int64_t state) noexcept nogil:
    """G = r + gamma ((1 - pi) max Q + pi G'), where pi is the greedy policy's chance of the next action.

    It is unrolled forward, so that it stops at the first action that the greedy policy would not take.
    """
    cdef const Entry* first = agent.episode + agent.progress.oldest
    cdef const Entry* entry = first + 1
    cdef const Entry* end = agent.episode + agent.progress.n_entries
    cdef double target = first.reward, weight = agent.settings.gamma, share
    while entry < end and weight > 1e-100:  # short of the subnormal numbers, which are slow
        share = greedy_share(agent, entry.state, entry.action)
        target += weight * ((1.0 - share) * agent.greedy[entry.state].top + share * entry.reward)
        weight *= share * agent.settings.gamma
        entry += 1
    if state != NO_STATE:
        target += weight * agent.greedy[state].top
    agent.progress.oldest += 1
    move_toward(agent, first.state, first.action, target, 1.0)


cdef void end_tree_backup(Agent* agent, int64_t state) noexcept nogil:
    while count_entries(agent) > 0:
        back_up_oldest(agent, state)
    forget_episode(agent)


cdef inline void observe_tree_backup(Agent* agent, const Step* step) noexcept nogil:
    append(agent, step.state, step.action, step.reward, 1.0)
    if step.terminated:
        end_tree_backup(agent, NO_STATE)
    elif count_entries(agent) >= agent.settings.n:
        back_up_oldest(agent, step.next_state)
