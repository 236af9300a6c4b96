"""A ledger on disk, from which an interrupted sweep goes on."""

import hashlib
import os
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from pyrltab._typing import Ints
from pyrltab.agents.control import QLearning
from pyrltab.agents.worlds import environment
from pyrltab.io import archive
from pyrltab.models.adapt import Stepped
from pyrltab.models.definitions import definition
from pyrltab.models.mdp import MDP
from pyrltab.sweeps.ledger import Ledger
from pyrltab.sweeps.scenes import TABLE_METRICS, scoring_horizon
from pyrltab.sweeps.study import Study, table_digest
from pyrltab.sweeps.tally import Subtree

KIND = "sweep checkpoint"
PROBE_STEPS = 500
ALIASES = {"behaviour": "environment", "terminal states": "environment"}
WRITING_SHARE = 0.05  # of a sweep's time


class Checkpoint:
    """`seed` is that of the sweep already in the file, or None if there is no file yet."""

    def __init__(self, path: str | os.PathLike[str], key: Any) -> None:
        if not isinstance(key, str | int | None):
            raise TypeError(f"checkpoint_key must be text, such as 'version 2', not {key!r}")
        self._path, self._key = path, key
        self._saved = archive.read(path) if Path(path).expanduser().exists() else None
        if self._saved is not None and self._saved.kind != KIND:
            raise ValueError(f"{os.fspath(path)!r} holds a saved {self._saved.kind}, and is no checkpoint")
        self.seed: int | None = None if self._saved is None else self._saved.meta.get("seed")
        self._due, self._harvests = 0.0, 0

    def attach(self, study: Study, ledger: Ledger, seed: int, seeds: Ints) -> None:
        """Fill the ledger from the file; or start the file, so that a bad path fails before any run."""
        self._study, self._ledger = study, ledger
        self._meta: dict[str, Any] = _identity(study, len(seeds)) | {"seed": seed, "key": self._key}
        self._meta["environment"] = [self._environment()]
        self._meta["behaviour"] = self._probe(int(seeds[0]))
        saved, self._saved = self._saved, None
        if saved is None:
            self._write()
            return
        if saved.version == 1:
            saved.meta["environment"] = [saved.meta.get("environment")]
            saved.meta["terminal states"] = self._meta["terminal states"]
        if not set(self._meta["environment"]).isdisjoint(saved.meta.get("environment", ())):
            self._meta["environment"] = saved.meta["environment"]
        if differing := [name for name, value in self._meta.items() if saved.meta.get(name) != value]:
            raise self._refusal(sorted({ALIASES.get(name, name) for name in differing}))
        if saved.version == 1 and _is_scored_anew(study):
            return
        with archive.blaming(self._path):
            for name, blank in ledger.arrays.items():
                if (saved.arrays[name].shape, saved.arrays[name].dtype) != (blank.shape, blank.dtype):
                    raise ValueError(f"its {name} has the wrong shape or type")
                ledger.arrays[name] = saved.arrays[name]
            trees = (Subtree(*row) for row in saved.arrays["subtrees"].tolist())
            ledger.forest.update(zip(trees, saved.arrays["moments"], strict=True))
        if study.notes_tables and study.draw is not None:
            for run in np.flatnonzero(ledger.arrays["done"][0]).tolist():
                digest = table_digest(environment(study.draw(int(seeds[run]))))
                if digest != ledger.arrays["environments"][0, run] or (digest == 0 and self._key is None):
                    raise self._refusal(["environment"])

    def _refusal(self, differing: list[str]) -> ValueError:
        is_simulator = "environment" in differing and not isinstance(self._study.env, MDP)
        return ValueError(
            f"the checkpoint {os.fspath(self._path)!r} is from a different sweep: it differs in its "
            f"{' and '.join(differing)}. Delete it, or choose another path"
            + ". To say yourself which simulators are the same, use checkpoint_key="
            * is_simulator
        )

    def _environment(self) -> str:
        env, draw = self._study.env, self._study.draw
        if isinstance(env, MDP):  # tables that are drawn are compared run by run
            return _digest([True, env.fingerprint] if draw is None else [False])
        if self._key is not None:
            return _digest([len(env.states), len(env.actions)])
        try:
            return definition((draw, env.env if isinstance(env, Stepped) else env))
        except (TypeError, OSError, RecursionError) as error:
            raise ValueError(
                f"a checkpoint cannot tell whether this environment has changed: {error}. Pass "
                "checkpoint_key='version 1', and change that key whenever you change the environment"
            ) from error

    def _probe(self, seed: int) -> str | None:
        """A seeded walk cannot show that two simulators are the same, but it can show that they differ.

        It also overwrites whatever episode the simulator was left in, so its state afterwards is noted too.
        """
        study, walks = self._study, set()
        if isinstance(study.env, MDP):
            return None
        for _ in range(2):
            with nullcontext(study.env) if study.lend is None else study.lend(seed) as env:
                walker = QLearning(gamma=0, epsilon=1, seed=0)
                log = walker.learn(env, steps=PROBE_STEPS, record=True).experience
                assert log is not None
                walks.add(_digest([log.state, log.reward, log.next_state, log.terminated, log.truncated]))
                with suppress(ValueError):
                    self._meta["environment"].append(self._environment())
        return walks.pop() if len(walks) == 1 else None  # one that ignores its seed never repeats a walk

    def keep_up(self) -> None:
        """Write what is new, unless writing has lately taken its share of the time."""
        if time.monotonic() >= self._due and self._ledger.harvests > self._harvests:
            began = time.monotonic()
            self._write()
            self._due = began + (time.monotonic() - began) / WRITING_SHARE

    def flush(self) -> None:
        """Running a simulator may fill its caches or counters, and it is the same simulator afterwards."""
        known = list(self._meta["environment"])
        with suppress(ValueError):
            self._meta["environment"] = sorted({*known, self._environment()})
        is_new = self._ledger.harvests > self._harvests or self._meta["environment"] != known
        if is_new and self._ledger.is_consistent:
            self._write()

    def _write(self) -> None:
        forest = self._ledger.forest
        trees = {"subtrees": np.array(list(forest), np.int64), "moments": np.array(list(forest.values()))}
        archive.write(self._path, KIND, self._meta, self._ledger.arrays | trees)
        self._harvests = self._ledger.harvests


def _identity(study: Study, runs: int) -> dict[str, Any]:
    """What the results depend on besides the environment, by the name to give a user when it has changed."""
    agents: list[Any] = []
    for scene in study.scenes:
        agent = scene.template
        # A setting that version 1 lacked counts only where it is used, so that its digests still hold.
        numbers = [float(value) for name, value in agent._settings.items() if name != "model" or value]
        agents += [type(agent).__name__, numbers, agent._alpha, agent._explore]
        agents += [agent._arrays.get(name) for name in ("values", "legal", "target", "behavior")]
    course = study.course
    return {
        "agents or grid": _digest(agents),
        "terminal states": _digest([getattr(study.env, "terminal", None)]),
        "time limit": sorted({scene.stage.limit for scene in study.scenes}),
        "runs": runs,
        "budget or points": _digest([course.by_episodes, course.edges]),
        "metrics": list(course.metrics),
        "keep_curves": study.keep_curves,
        "keep_tables": course.keep_tables,
    }


def _is_scored_anew(study: Study) -> bool:
    """Whether a version 1 checkpoint lacks what the scores need, so that its runs must be done again."""
    is_limited = any(scoring_horizon(scene.template.gamma, scene.stage.limit) for scene in study.scenes)
    uses_limit = (TABLE_METRICS - {"estimate", "rms_error"}).intersection(study.course.metrics)
    return study.course.needs_totals or bool(is_limited and uses_limit)


def _digest(parts: list[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(
            np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode()
        )
    return digest.hexdigest()
