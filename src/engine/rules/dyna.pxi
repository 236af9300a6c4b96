# Dyna-Q and Dyna-Q+. Sutton and Barto, sections 8.2 and 8.3.

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from agent cimport Q_LEARNING_RULE, Agent, Outcome, PendingUpdate, Rule, Step, Stream
from policies cimport count_legal, nth_legal
from streams cimport draw


cdef inline void imagine_untried(Agent* agent, int64_t state) noexcept nogil:
    """Dyna-Q+ plans with a visited state's untried actions too, as if they led back and paid nothing."""
    cdef int64_t rank, action
    for rank in range(count_legal(agent, state)):
        action = nth_legal(agent, state, rank)
        if agent.model.pairs[pair_of(agent, state, action)].first < 0:
            add_outcome(agent, state, action, state, False)


cdef void observe_dyna_q(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    """Q-learning on the real step, then on steps drawn from the model."""
    cdef double bonus = agent.dyna.bonus, reward, real_error
    cdef Stream stream = agent.planning
    cdef const Outcome* outcome
    cdef int64_t _, pair
    cdef PendingUpdate update
    observe_one_step(Q_LEARNING_RULE, agent, step)
    real_error = agent.td_error
    if bonus > 0.0 and agent.model.pairs[pair_of(agent, step.state, step.action)].first < 0:
        imagine_untried(agent, step.state)
    remember(agent, step)
    for _ in range(agent.dyna.planning_steps):
        outcome = recall(agent, draw(&stream))
        pair = pair_of(agent, outcome.state, outcome.action)
        reward = outcome.reward
        if bonus > 0.0:
            reward += bonus * sqrt(agent.model.steps - agent.model.pairs[pair].last_tried)
        update = PendingUpdate(outcome.state, outcome.action, reward, take_step_size(agent, pair), 0)
        apply_update(Q_LEARNING_RULE, agent, &update, value_after(agent, outcome))
    agent.planning, agent.td_error = stream, real_error
