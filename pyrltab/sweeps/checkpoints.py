"""A ledger on disk, from which an interrupted sweep goes on."""

import hashlib
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from pyrltab._typing import Ints
from pyrltab._version import __version__
from pyrltab.agents.control import QLearning
from pyrltab.agents.worlds import Environment, environment
from pyrltab.models.adapt import Stepped
from pyrltab.models.mdp import MDP
from pyrltab.saving import archive
from pyrltab.sweeps.ledger import Ledger
from pyrltab.sweeps.study import Study
from pyrltab.sweeps.tally import Subtree

KIND = "sweep checkpoint"
WRITING_SHARE = 0.05  # of a sweep's time
DRAWS_COMPARED = 4
PROBE_STEPS = 500


class Checkpoint:
    """`seed` is that of the sweep already in the file, or None if there is no file yet."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self._saved = archive.read(path) if Path(path).expanduser().exists() else None
        if self._saved is not None and self._saved.kind != KIND:
            raise ValueError(f"{os.fspath(path)!r} holds a saved {self._saved.kind}, and is no checkpoint")
        self.seed: int | None = None if self._saved is None else self._saved.meta.get("seed")
        self._due, self._harvests = 0.0, 0

    def attach(self, study: Study, ledger: Ledger, seed: int, seeds: Ints) -> None:
        """Fill the ledger from the file; or start the file, so that a bad path fails before any run."""
        self._ledger, self._meta = ledger, _identity(study, seeds) | {"seed": seed}
        saved, self._saved = self._saved, None
        if saved is None:
            self._write()
            return
        if differing := [name for name, value in self._meta.items() if saved.meta.get(name) != value]:
            raise ValueError(
                f"the checkpoint {os.fspath(self._path)!r} is from a different sweep: it differs in its "
                f"{' and '.join(differing)}. Delete it, or choose another path"
            )
        with archive.blaming(self._path):
            for name, blank in ledger.arrays.items():
                if (saved.arrays[name].shape, saved.arrays[name].dtype) != (blank.shape, blank.dtype):
                    raise ValueError(f"its {name} has the wrong shape or type")
                ledger.arrays[name] = saved.arrays[name]
            trees = (Subtree(*row) for row in saved.arrays["subtrees"].tolist())
            ledger.forest.update(zip(trees, saved.arrays["moments"], strict=True))

    def keep_up(self) -> None:
        """Write what is new, unless writing has lately taken its share of the time."""
        if time.monotonic() >= self._due and self._ledger.harvests > self._harvests:
            began = time.monotonic()
            self._write()
            self._due = began + (time.monotonic() - began) / WRITING_SHARE

    def flush(self) -> None:
        if self._ledger.harvests > self._harvests and self._ledger.is_consistent:
            self._write()

    def _write(self) -> None:
        forest = self._ledger.forest
        trees = {"subtrees": np.array(list(forest), np.int64), "moments": np.array(list(forest.values()))}
        archive.write(self._path, KIND, self._meta, self._ledger.arrays | trees)
        self._harvests = self._ledger.harvests


def _identity(study: Study, seeds: Ints) -> dict[str, Any]:
    """All that the results depend on, by the name to give a user when it has changed."""
    agents: list[Any] = []
    for scene in study.scenes:
        agent = scene.template
        numbers = [float(value) for value in agent._settings.values()]
        agents += [type(agent).__name__, numbers, agent._alpha, agent._explore]
        agents += [agent._arrays.get(name) for name in ("values", "legal", "target", "behavior")]
    course, draw = study.course, study.draw
    envs = [study.env] if draw is None else [environment(draw(int(seed))) for seed in seeds[:DRAWS_COMPARED]]
    return {
        "agents or grid": _digest(agents),
        "environment": _digest([draw is None, *map(_fingerprint, envs)]),
        "time limit": sorted({scene.stage.limit for scene in study.scenes}),
        "runs": len(seeds),
        "budget or points": _digest([course.by_episodes, course.edges]),
        "metrics": list(course.metrics),
        "keep_curves": study.keep_curves,
        "keep_tables": course.keep_tables,
        "version of pyrltab": __version__,
    }


def _fingerprint(env: Environment) -> str:
    """Code cannot be hashed, so a simulator is known by what it does on a seeded random walk."""
    if isinstance(env, MDP):
        return env.fingerprint
    walks = set()
    for _ in range(2):
        log = QLearning(gamma=0, epsilon=1, seed=0).learn(env, steps=PROBE_STEPS, record=True).experience
        assert log is not None
        walks.add(_digest([log.state, log.reward, log.next_state, log.terminated, log.truncated]))
    kind = type(getattr(env.env, "unwrapped", env.env) if isinstance(env, Stepped) else env).__name__
    # One that ignores its seed never repeats a walk.
    return _digest([kind, len(env.states), len(env.actions), walks.pop() if len(walks) == 1 else None])


def _digest(parts: list[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(
            np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode()
        )
    return digest.hexdigest()
