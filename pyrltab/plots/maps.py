"""Values and policies over states that lie on a grid."""

import math
from typing import Any

import numpy as np

from pyrltab._optional import require
from pyrltab._typing import Array, Floats
from pyrltab.envs.casino import HIT, Blackjack
from pyrltab.envs.gridworld import GridWorld
from pyrltab.models import inputs
from pyrltab.models.adapt import as_mdp
from pyrltab.models.mdp import MDP
from pyrltab.models.policy import policy_matrix
from pyrltab.plots.style import COLORMAP, COLORS, axes

WALL_COLOR = "0.6"
MAX_LETTERED_CELLS = 2500


def value_map(
    env: Any,
    values: Any,
    policy: Any = None,
    *,
    ax: Any = None,
    shape: tuple[int, int] | None = None,
    moves: Any = None,
    label: str = "value",
) -> Any:
    """A heat map of state values, with arrows for a policy. Cells where no action is ever taken are grey.

    Args:
        values: an (S,) array, or an agent, solution or evaluation.
        policy: in any form. Where it is random, an arrow's length shows the action's probability.
        shape: `(rows, columns)`, for a table other than a `GridWorld`, FrozenLake or CliffWalking.
        moves: (A, 2), each action's change of row and column, for arrows on such a table.
        label: of the colour bar.
    """
    mdp = as_mdp(env)
    own_shape, own_moves = _layout(env)
    shape = shape or own_shape
    if shape is None or len(shape) != 2 or math.prod(shape) != mdp.n_states:
        raise ValueError(f"give shape=(rows, columns) for these {mdp.n_states:,} states; it is {shape}")
    is_blank = mdp.terminal | ~mdp.reachable
    picture = np.ma.masked_array(_state_values(mdp, values), is_blank).reshape(shape)
    arrows = None if policy is None else _arrows(mdp, policy, own_moves if moves is None else moves)
    ax = axes(ax)
    image = ax.imshow(
        picture, require("matplotlib", "plot").colormaps[COLORMAP].with_extremes(bad=WALL_COLOR)
    )
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)
    ax.set(xlabel="column", ylabel="row")
    ax.locator_params(integer=True)
    ink = np.where(image.norm(picture).filled(1).ravel() > 0.55, "black", "white")
    if arrows is not None:
        state, action = np.nonzero(arrows.any(axis=2) & ~is_blank[:, None])
        (rows, columns), (down, right) = np.divmod(state, shape[1]), 0.42 * arrows[state, action].T
        units = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 1, "width": 0.05}
        ax.quiver(
            columns,
            rows,
            right,
            down,
            color=ink[state],
            headwidth=4,
            headlength=3.5,
            headaxislength=3,
            **units,
        )
    if hasattr(mdp, "cells") and mdp.n_states <= MAX_LETTERED_CELLS:
        for row, column in np.argwhere(~np.isin(mdp.cells, (".", "#"))).tolist():
            place = {"ha": "left", "va": "top", "color": ink[row * shape[1] + column], "fontsize": "small"}
            ax.text(column - 0.44, row - 0.44, mdp.cells[row, column], parse_math=False, **place)
    return ax


def blackjack_surface(env: Blackjack, values: Any, usable_ace: bool, *, ax: Any = None) -> Any:
    """State values over the player's total and the dealer's card. `ax` must have `projection="3d"`."""
    heights = _blackjack(env).surface(_state_values(env, values), usable_ace)
    ax = axes(ax, "3d")
    ax.plot_surface(
        *np.meshgrid(range(1, 11), range(12, 22)),
        heights,
        cmap=COLORMAP,
        vmin=-1,
        vmax=1,
        edgecolor="0.2",
        linewidth=0.3,
    )
    ax.set(zlim=(-1, max(heights.max(), 1)), zticks=(-1, 0, 1), zlabel="value")
    ax.set_box_aspect((4, 4, 2.2), zoom=0.88)
    return _label_hands(ax, usable_ace)


def blackjack_policy(env: Blackjack, policy: Any, usable_ace: bool, *, ax: Any = None) -> Any:
    """Where a policy, in any form, hits and where it sticks. A random one is shaded between the two."""
    hits = _blackjack(env).surface(_probabilities(env, policy)[:, HIT], usable_ace)
    ax, shades = axes(ax), {"stick": COLORS[5], "hit": COLORS[3]}
    scale = require("matplotlib.colors", "plot").LinearSegmentedColormap.from_list(
        "hit", list(shades.values())
    )
    ax.pcolormesh(
        range(1, 11), range(12, 22), hits, cmap=scale, vmin=0, vmax=1, edgecolor="white", linewidth=0.3
    )
    patch = require("matplotlib.patches", "plot").Patch
    ax.legend(
        handles=[patch(color=color, label=name) for name, color in shades.items()],
        ncols=2,
        fontsize="small",
        loc="upper center",
    )
    return _label_hands(ax, usable_ace)


def _layout(env: Any) -> tuple[Any, Any]:
    """An environment's shape and its actions' moves; None where they are not known."""
    if isinstance(env, MDP):
        return getattr(env, "shape", None), getattr(env, "moves", None)
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

    from pyrltab.models.gym_tables import make

    inner = make(env).unwrapped
    if isinstance(inner, FrozenLakeEnv):
        return (inner.nrow, inner.ncol), GridWorld.moves[::-1]  # left, down, right, up
    return (inner.shape, GridWorld.moves) if isinstance(inner, CliffWalkingEnv) else (None, None)


def _blackjack(env: Any) -> Blackjack:
    if not isinstance(env, Blackjack):
        raise TypeError(f"expected rl.envs.Blackjack, not {type(env).__name__}")
    return env


def _label_hands(ax: Any, usable_ace: bool) -> Any:
    ax.set_xticks((1, 4, 7, 10), ("A", "4", "7", "10"))
    ax.set(xlabel="dealer's card", ylabel="player's total", yticks=(12, 15, 18, 21))
    ax.set_title("usable ace" if usable_ace else "no usable ace")
    return ax


def _state_values(mdp: MDP, values: Any) -> Floats:
    if not hasattr(values, "v"):
        return inputs.floats("values", values, (mdp.n_states,))
    table: Floats = values.v
    if values.states == mdp.states or values.states.is_default:
        return inputs.floats("values", table, (mdp.n_states,))
    return table[[values.states.index(state) for state in mdp.states]]


def _probabilities(mdp: MDP, policy: Any) -> Floats:
    return policy_matrix(policy, mdp.states, mdp.actions, mdp.legal, needed=mdp.reachable)


def _arrows(mdp: MDP, policy: Any, moves: Any) -> Array:
    """(S, A, 2). The likeliest action of each state has full length."""
    if moves is None:
        raise ValueError("to draw arrows here, give moves=, each action's change of row and column")
    chances = _probabilities(mdp, policy)
    lengths = chances / chances.max(axis=1, keepdims=True)
    arrows: Array = lengths[:, :, None] * inputs.floats("moves", moves, (mdp.n_actions, 2))
    return arrows
