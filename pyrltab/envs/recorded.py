"""Two small logs from Sutton and Barto that set Monte Carlo and TD apart."""

import numpy as np

from pyrltab.logs.experience import Experience


def driving_home() -> Experience:
    """Example 6.1: one trip home, whose rewards are the minutes each leg took.

    The driver's predictions for its six states were 30, 35, 15, 10, 3 and 0 minutes to go.
    """
    places = ["leaving office", "reach car", "exiting highway", "secondary road", "home street", "home"]
    leg = np.arange(5)
    minutes = np.diff([0, 5, 20, 30, 40, 43])
    return Experience.from_arrays(leg, None, minutes, leg + 1, leg == 4, states=places)


def ab_batch() -> Experience:
    """Example 6.4: eight episodes, from which batch TD values A at 0.75 and batch Monte Carlo at 0.

    The episodes are A, 0, B, 0; then B, 1 six times; then B, 0. State 0 is A and state 1 is B.
    """
    state = np.array([0] + [1] * 8)
    reward = [0, 0, 1, 1, 1, 1, 1, 1, 0]
    return Experience.from_arrays(state, None, reward, np.ones(9, int), state == 1, states=["A", "B"])
