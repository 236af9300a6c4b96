# The offline lambda-return. Sutton and Barto, section 12.1.

from libc.stdint cimport int64_t

from agent cimport Agent, EpisodeStep, Rule, Step, Storage, storage_of


cdef void learn_lambda_returns(Storage storage, Agent* agent, double last_value) noexcept nogil:
    """G = r + gamma ((1 - lambda) V' + lambda G'), with each step's ratio applied where it is taken.

    Every target comes from the table as it stands, before any is applied.
    """
    cdef double gamma = agent.gamma, lam = agent.lambda_return.lam, onward = last_value, target, value
    cdef int64_t index
    cdef EpisodeStep* step
    for index in range(agent.episode.size - 1, -1, -1):
        step = agent.episode.steps + index
        value = value_of(storage, agent, step.state, step.action)
        target = step.reward + gamma * onward
        if step.ratio != 1.0 and not agent.has_action_values:
            target = value + step.ratio * (target - value)
        onward = (1.0 - lam) * value + lam * target
        if agent.has_action_values:
            onward *= step.ratio
        step.reward = target
    for index in range(agent.episode.size):
        step = agent.episode.steps + index
        move_toward(storage, agent, step.state, step.action, step.reward, 1.0)
    forget_episode(agent)


cdef inline void observe_lambda_return(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    append(agent, step.state, step.action, step.reward, importance_ratio(agent, step))
    if step.terminated:
        learn_lambda_returns(storage_of(rule), agent, 0.0)


cdef inline void truncate_lambda_return(Rule rule, Agent* agent, int64_t state) noexcept nogil:
    learn_lambda_returns(storage_of(rule), agent, policy_value(agent, state))
