"""A small MDP as a graph."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from pyrltab._optional import require
from pyrltab._typing import Floats
from pyrltab.models import inputs
from pyrltab.models.adapt import as_mdp
from pyrltab.models.mdp import MDP
from pyrltab.models.policy import policy_matrix
from pyrltab.plots.style import COLORS, axes, literal

MAX_STATES = 30
MAX_ARROWS = 200
RADIUS = 0.13  # of a state, where neighbours are 1 apart

# By (state, next state): each arrow's action, probability and reward.
Arrows = dict[tuple[int, int], list[tuple[int, float, float]]]


def mdp_graph(env: Any, policy: Any = None, *, ax: Any = None, positions: Any = None) -> Any:
    """States as circles, shaded if an episode can start there, and terminal ones as squares.

    An arrow has its action's colour, and shows its probability unless that is 1 and its reward unless 0.

    Args:
        policy: draw only the actions that this takes.
        positions: (S, 2), where each state goes. By default they are in a ring.
    """
    mdp = as_mdp(env)
    if mdp.n_states > MAX_STATES:
        raise ValueError(f"a graph of {mdp.n_states:,} states could not be read; the limit is {MAX_STATES}")
    arrows = _arrows(mdp, policy)
    names = [*mdp.states, "end"][: max(mdp.n_states, *(target + 1 for _, target in arrows), 0)]
    places = _ring(len(names))
    if positions is not None:
        given = inputs.floats("positions", positions, (mdp.n_states, 2))
        places = np.vstack([given, (given[:, 0].max() + 1, given[:, 1].mean())])[: len(names)]
    ax, patches = axes(ax), require("matplotlib.patches", "plot")
    for state, (name, place) in enumerate(zip(names, places, strict=True)):
        is_end = state == mdp.n_states or mdp.terminal[state]
        look = {
            "facecolor": "0.85" if not is_end and mdp.start[state] else "white",
            "edgecolor": "0.2",
            "zorder": 3,
        }
        square = patches.Rectangle(place - 0.8 * RADIUS, 1.6 * RADIUS, 1.6 * RADIUS, **look)
        ax.add_patch(square if is_end else patches.Circle(place, RADIUS, **look))
        ax.text(*place, literal(name), ha="center", va="center", fontsize="small", zorder=4)
    for (state, target), parallel in arrows.items():
        for rank, (action, chance, reward) in enumerate(parallel):
            outward = places[state] - places.mean(axis=0)
            path = (
                _loop(places[state], outward, rank)
                if state == target
                else _arc(places[state], places[target], rank)
            )
            caption = [f"p={chance:.2g}"] * (chance < 1 - 1e-9) + [f"r={reward:.3g}"] * (reward != 0)
            _draw_arrow(ax, path, COLORS[action % len(COLORS)], " ".join(caption))
    if mdp.n_actions > 1:
        taken = sorted({action for parallel in arrows.values() for action, _, _ in parallel})
        keys = [patches.Patch(color=COLORS[at % len(COLORS)], label=literal(mdp.actions[at])) for at in taken]
        ax.legend(
            handles=keys,
            title="action",
            fontsize="small",
            frameon=False,
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _arrows(mdp: MDP, policy: Any) -> Arrows:
    """An outcome that ends the episode in a state that is not terminal leads to an extra one."""
    taken = policy_matrix(policy, mdp.states, mdp.actions, mdp.legal, needed=mdp.reachable) > 0
    outcomes, chances = mdp.outcomes, Counter[tuple[int, int, int, float]]()
    for state, action in np.argwhere(taken & ~mdp.terminal[:, None]).tolist():
        pair = state * mdp.n_actions + action
        for at in range(*outcomes.offsets[pair : pair + 2]):
            target = int(outcomes.next_state[at])
            target = mdp.n_states if outcomes.terminated[at] and not mdp.terminal[target] else target
            chances[state, target, action, float(outcomes.reward[at])] += outcomes.probability[at]
        if len(chances) > MAX_ARROWS:
            raise ValueError(
                f"a graph of over {MAX_ARROWS} arrows could not be read; pass policy= to draw fewer"
            )
    arrows: Arrows = defaultdict(list)
    for (state, target, action, reward), chance in chances.items():
        arrows[state, target].append((action, float(chance), reward))
    return arrows


def _ring(count: int) -> Floats:
    angles = np.pi - 2 * np.pi * np.arange(count) / count
    ring: Floats = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.sin(np.pi / max(count, 2)))
    return ring


def _arc(origin: Floats, target: Floats, rank: int) -> Floats:
    """Points on a curve that bends left, so that the way back keeps clear of it, from rim to rim."""
    along, (across, up) = np.linspace(0, 1, 200)[:, None], target - origin
    bend = (0.55 + 0.6 * rank) * along * (1 - along) * np.array([-up, across])
    return _outside(origin + along * (target - origin) + bend, origin, target)


def _loop(place: Floats, outward: Floats, rank: int) -> Floats:
    heading = np.arctan2(outward[1], outward[0]) + (rank + 1) // 2 * (-1) ** rank * 1.1
    angles = heading + np.pi + np.linspace(0, 2 * np.pi, 200)
    centre = place + 1.5 * RADIUS * np.array([np.cos(heading), np.sin(heading)])
    return _outside(centre + 0.8 * RADIUS * np.column_stack([np.cos(angles), np.sin(angles)]), place, place)


def _outside(path: Floats, origin: Floats, target: Floats) -> Floats:
    is_clear = np.minimum(np.hypot(*(path - origin).T), np.hypot(*(path - target).T)) > RADIUS
    if is_clear.sum() < 10:
        raise ValueError("two states are drawn on top of each other; put neighbours about 1 apart")
    clear: Floats = path[is_clear]
    return clear


def _draw_arrow(ax: Any, path: Floats, color: str, caption: str) -> None:
    ax.plot(*path[:-3].T, color=color, linewidth=1.2)
    head = {"arrowstyle": "-|>", "color": color, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", path[-1], path[-6], arrowprops=head)
    if caption:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.6}
        ax.text(
            *path[len(path) // 2],
            caption,
            color=color,
            fontsize="x-small",
            ha="center",
            va="center",
            bbox=backing,
        )
