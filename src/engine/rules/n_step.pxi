# n-step TD and n-step SARSA. Sutton and Barto, sections 7.1 to 7.3.
#
# The window of n steps costs O(1) a step. Its older part holds, in each step, the discounted sum from that
# step to the end of the part; its recent part is one running sum. When the older part runs out, the recent
# one is summed backward and takes its place. Nothing is ever subtracted or divided, so errors do not grow.

from libc.stdint cimport int64_t

from agent cimport NO_STATE, Agent, EpisodeStep, PendingUpdate, Rule, Step, Storage, storage_of, window_family


cdef inline void widen_window(
    Agent* agent, int64_t state, int64_t action, double reward, double ratio
) noexcept nogil:
    append(agent, state, action, reward, ratio)
    agent.window.recent_sum += agent.window.recent_discount * reward
    agent.window.recent_discount *= agent.gamma
    agent.window.recent_ratio *= ratio


cdef inline void clear_recent(Agent* agent) noexcept nogil:
    agent.window.recent_sum = 0.0
    agent.window.recent_discount = agent.window.recent_ratio = 1.0


cdef inline void sum_window(Agent* agent) noexcept nogil:
    cdef double gamma = agent.gamma, total = 0.0, discount = 1.0, ratio = 1.0
    cdef int64_t index
    cdef EpisodeStep* step
    for index in range(agent.episode.size - 1, agent.episode.oldest - 1, -1):
        step = agent.episode.steps + index
        total = step.reward + gamma * total
        discount *= gamma
        ratio *= step.ratio
        step.reward, step.discount, step.ratio = total, discount, ratio
    agent.episode.n_summed = agent.episode.size
    clear_recent(agent)


cdef inline void learn_oldest(Storage storage, Agent* agent, double last_value) noexcept nogil:
    """Move the oldest step toward r_1 + gamma r_2 + ... + gamma^n * last_value, weighted by the ratios."""
    cdef const window_family* window = &agent.window
    if agent.episode.oldest >= agent.episode.n_summed:
        sum_window(agent)
    cdef const EpisodeStep* step = agent.episode.steps + agent.episode.oldest
    cdef double rest = window.recent_sum + window.recent_discount * last_value
    cdef double target = step.reward + step.discount * rest
    agent.episode.oldest += 1
    move_toward(storage, agent, step.state, step.action, target, step.ratio * window.recent_ratio)


cdef void end_n_step(Rule rule, Agent* agent, int64_t state) noexcept nogil:
    """Learn from what is left of an episode that stopped at `state`, or terminated if that is NO_STATE."""
    cdef PendingUpdate* pending = &agent.pending
    if pending.state != NO_STATE:
        widen_window(agent, pending.state, pending.action, pending.reward, 1.0)
        pending.state = NO_STATE
    while count_kept(agent) > 0:
        learn_oldest(storage_of(rule), agent, 0.0 if state == NO_STATE else policy_value(agent, state))
    forget_episode(agent)
    clear_recent(agent)


cdef inline void observe_n_step_td(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    cdef Storage storage = storage_of(rule)
    widen_window(agent, step.state, step.action, step.reward, importance_ratio(agent, step))
    if step.terminated:
        end_n_step(rule, agent, NO_STATE)
    elif count_kept(agent) >= agent.window.n:
        learn_oldest(storage, agent, state_value(storage, agent, step.next_state))


cdef inline void observe_n_step_sarsa(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    """A step joins the window when the next action arrives, and carries that action's ratio."""
    cdef Storage storage = storage_of(rule)
    cdef PendingUpdate* pending = &agent.pending
    if pending.state != NO_STATE:
        widen_window(agent, pending.state, pending.action, pending.reward, importance_ratio(agent, step))
        if count_kept(agent) >= agent.window.n:
            learn_oldest(storage, agent, action_value(storage, agent, step.state, step.action))
    pending.state, pending.action, pending.reward = step.state, step.action, step.reward
    if step.terminated:
        end_n_step(rule, agent, NO_STATE)
