"""A slippery corridor of ten cells, and a loop that drives an agent along it, in Numba."""

import numba

import pyrltab as rl

CONTINUE, TERMINATED = rl.CompiledEnv.CONTINUE, rl.CompiledEnv.TERMINATED


@numba.cfunc(rl.CompiledEnv.RESET.numba)
def reset(memory, random, state):
    state[0] = 0
    return CONTINUE


@numba.cfunc(rl.CompiledEnv.STEP.numba)
def step(memory, random, action, state, reward):
    if random[0] >= memory[0]:  # memory[0] is the chance of slipping on the spot
        state[0] = max(state[0] + 2 * action - 1, 0)
    reward[0] = -1.0
    return TERMINATED if state[0] == 9 else CONTINUE


@numba.njit(nogil=True)
def train(agent, steps):
    state = 0
    for _ in range(steps):
        action = agent.act(agent.pointer, state)
        if action < 0:
            return action
        next_state = max(state + 2 * action - 1, 0)
        code = agent.update(agent.pointer, state, action, -1.0, next_state, next_state == 9, False)
        if code < 0:
            return code
        state = next_state % 9
    return 0
