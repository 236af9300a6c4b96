"""A game in a file. When loaded, it is checked like any other."""

import math
from typing import Any

import numpy as np

from pyrltab.models import codec, inputs
from pyrltab.models.games.game import Game
from pyrltab.models.json_values import Arrays, decode, encode
from pyrltab.models.labels import as_labels


def pack(game: Game) -> tuple[dict[str, Any], Arrays]:
    joint, arrays = (None, {}) if game._joint is None else codec.pack(game._joint)
    arrays["payoffs"] = game._payoffs if game.payoffs is None else game.payoffs
    if game.turn is not None:
        arrays["turn"] = game.turn
    actions = [encode(labels, arrays) for labels in game.actions]
    return {"joint": joint, "actions": actions, "memory": game.memory, "max_steps": game.max_steps}, arrays


def unpack(meta: dict[str, Any], arrays: Arrays) -> Game:
    actions = tuple(as_labels("actions", decode(labels, arrays)) for labels in meta["actions"])
    if meta["joint"] is None:
        return Game.repeated(
            arrays["payoffs"], memory=meta["memory"], actions=actions, max_steps=meta["max_steps"]
        )
    joint, turn = codec.unpack(meta["joint"], arrays), arrays.get("turn")
    payoffs = inputs.floats("payoffs", arrays["payoffs"], (len(arrays["payoffs"]), len(actions))).copy()
    rows, counts = joint._rows, set(map(len, actions))
    is_sound = rows.reward_std is None and joint._junction is None
    is_sound &= bool(np.isin(rows.reward, np.arange(len(payoffs))).all())
    if turn is None:
        is_sound &= joint.n_actions == math.prod(map(len, actions))
    else:
        turn = inputs.integers("turn", turn, joint.terminal.shape)
        is_sound &= counts == {joint.n_actions}
        is_sound &= bool(np.where(joint.terminal, turn == -1, (turn >= 0) & (turn < len(actions))).all())
    game = Game.__new__(Game)
    game._hold(joint.states, actions, joint, payoffs, turn, meta["max_steps"])
    if is_sound and turn is None:  # any legal actions must make a legal joint one
        is_sound = np.array_equal(
            np.prod([each.sum(axis=1) for each in game.legal], axis=0), joint.legal.sum(axis=1)
        )
    if not is_sound:
        raise ValueError("its payoffs, turns or actions do not fit its table")
    return game
