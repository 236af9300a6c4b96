"""The episodes of a Minari dataset as the columns of a log."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrltab._optional import require
from pyrltab._progress import Progress
from pyrltab._typing import Ints
from pyrltab.models.labels import Labels
from pyrltab.models.spaces import space_labels


def minari_columns(dataset: Any) -> dict[str, Any]:
    """The arguments of `Experience.from_arrays`."""
    if isinstance(dataset, str):
        dataset = require("minari", "minari").load_dataset(dataset, download=False)
    if not hasattr(dataset, "iterate_episodes"):
        raise TypeError(f"expected a Minari dataset or its id, not {type(dataset).__name__}")
    states = space_labels(dataset.observation_space, "observation")
    actions = space_labels(dataset.action_space, "action")
    episodes = []
    with Progress(None, dataset.total_episodes, "episodes") as progress:
        for episode in dataset.iterate_episodes():
            # An episode has one more observation than steps.
            visited = _indices(episode.observations, dataset.observation_space, states, episode.id)
            taken = _indices(episode.actions, dataset.action_space, actions, episode.id)
            terminated, truncated = (
                np.ravel(episode.terminations),
                np.array(episode.truncations, bool).ravel(),
            )
            truncated[-1:] |= np.logical_not(terminated[-1:])  # the collector may have been stopped
            episodes.append(
                (visited[:-1], taken, np.ravel(episode.rewards), visited[1:], terminated, truncated)
            )
            progress.advance(1)
    if not episodes:
        raise ValueError("the dataset has no episodes")
    names = "state", "action", "reward", "next_state", "terminated", "truncated"
    columns = zip(names, map(np.concatenate, zip(*episodes, strict=True)), strict=True)
    return {**dict(columns), "states": states, "actions": actions}


def _indices(members: Any, space: Any, labels: Labels, episode: int) -> Ints:
    """Minari keeps a compound space as a tuple or dict of arrays, each with a row for every step."""
    if labels.factors is None:
        indices: Ints = np.ravel(members).astype(np.int64) - labels[0]
        if ((indices < 0) | (indices >= len(labels))).any():
            raise ValueError(f"episode {episode} holds an observation or action outside the space {space}")
        return indices
    if isinstance(members, Mapping):  # whose keys may be stored in another order
        parts = [(members[key], part) for key, part in space.items()]
    elif isinstance(members, tuple):
        parts = list(zip(members, space.spaces, strict=True))
    else:
        parts = [(column, space) for column in np.reshape(members, (-1, len(labels.factors))).T]
    digits = [_indices(*part, factor, episode) for part, factor in zip(parts, labels.factors, strict=True)]
    return np.asarray(np.ravel_multi_index(digits, [len(factor) for factor in labels.factors]))
