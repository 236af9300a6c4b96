"""Rules of a user's own, each beside the built-in agent that it must equal bit for bit."""

import pyrltab as rl


def best_ahead(agent, step):
    return 0.0 if step.terminated else agent.q[step.next_state].max()


@rl.rule
def MyQ(agent, step):
    s, a = step.state, step.action
    agent.td_error = step.reward + agent.gamma * best_ahead(agent, step) - agent.q[s, a]
    agent.q[s, a] += agent.alpha * agent.td_error


@rl.rule(next_action=True)
def MySarsa(agent, step):
    s, a = step.state, step.action
    ahead = 0.0 if step.terminated else agent.q[step.next_state, step.next_action]
    agent.q[s, a] += agent.alpha * (step.reward + agent.gamma * ahead - agent.q[s, a])


@rl.rule(prediction=True)
def MyTD(agent, step):
    ahead = 0.0 if step.terminated else agent.v[step.next_state]
    agent.v[step.state] += (
        agent.alpha * step.ratio * (step.reward + agent.gamma * ahead - agent.v[step.state])
    )


@rl.rule(params={"beta": 0.01}, tables={"average": ()})
def MyDifferential(agent, step):
    error = step.reward - agent.average + best_ahead(agent, step) - agent.q[step.state, step.action]
    agent.q[step.state, step.action] += agent.alpha * error
    agent.average += agent.beta * error


def with_everything(agent, step):
    """No method in particular. It uses all that a rule can: tables of each kind, chance and sums."""
    s, a, k = step.state, step.action, int(step.random[1] * agent.copies)
    agent.z *= 0.0 if step.first else agent.lam * step.probability
    agent.z[s, a] += 1.0
    error = step.reward + agent.gamma * best_ahead(agent, step) - agent.q[s, a]
    agent.errors[k, s] = error * step.next_probabilities.max()
    agent.q += agent.alpha * (error + 0.01 * agent.errors[k].sum() + 0.01 * agent.z.mean()) * agent.z


OPTIONS = {
    "params": {"lam": 0.5, "copies": 3},
    "tables": {"z": ("states", "actions"), "errors": ("copies", "states")},
}


@rl.rule(**OPTIONS)
def Everything(agent, step):
    with_everything(agent, step)


@rl.rule(**OPTIONS, compile=False)
def EverythingInPython(agent, step):
    with_everything(agent, step)


def largest(q):
    return q.max()
