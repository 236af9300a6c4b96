"""Pricing algorithms learn to collude, and punish a price cut (Calvano et al., 2020)."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import pyrltab as rl

GAME = rl.games.Pricing()


def experiment(runs: int = 1000) -> dict[str, np.ndarray]:
    profits = GAME.payoffs[..., 0]  # by a firm's own price and its rival's
    initial = np.tile(profits.mean(axis=1) / (1 - 0.95), (GAME.n_states, 1))
    epsilon = rl.schedules.Exponential(1, np.exp(-4e-6))
    firms = [rl.QLearning(gamma=0.95, alpha=0.15, epsilon=epsilon, initial=initial) for _ in range(2)]
    result = rl.sweep(firms, GAME, runs=runs, steps=10**9, stop_when_stable=100_000, keep_tables=True, seed=0)

    gains, lengths, prices = [], [], []
    for policies, last in zip(
        np.argmax(result.tables, axis=-1).swapaxes(0, 1), result.final_states, strict=True
    ):
        cycle = GAME.path(policies, GAME.states[last])
        gains.append(GAME.profit_gain(cycle.cycle_rewards.mean()))
        lengths.append(cycle.cycle_length)
        state = cycle.states[-1]
        cut = GAME.path(policies, state, force={0: profits[:, policies[1, state]].argmax()}, steps=15)
        prices.append(GAME.prices[[cycle.actions[-1], *cut.actions]])
    return {"gains": np.array(gains), "lengths": np.array(lengths), "prices": np.mean(prices, axis=0)}


def draw(found: dict[str, np.ndarray]) -> Figure:
    figure, (gain, cycle, cut) = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
    gain.hist(found["gains"], np.linspace(0, 1, 41))
    gain.set(
        xlabel="profit gain: 0 is Nash, 1 a cartel", ylabel="runs", title=f"mean {found['gains'].mean():.3f}"
    )
    cycle.bar(
        ["1", "2", "more"], np.bincount(found["lengths"].clip(max=3), minlength=4)[1:] / len(found["gains"])
    )
    cycle.set(xlabel="periods in the price cycle", ylabel="share of runs")
    cut.plot(found["prices"], marker="o", markersize=3, label=["the firm that cuts", "its rival"])
    cut.axhline(GAME.nash_price, color="gray", linestyle=":", label="Nash price")
    cut.set(xlabel="period", ylabel="mean price", title="a forced cut in period 1")
    cut.legend(frameon=False, loc="center right")
    return figure


if __name__ == "__main__":
    draw(experiment())
    plt.show()
