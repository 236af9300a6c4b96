"""A partial result on disk, from which an interrupted sweep goes on."""

import hashlib
import os
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from pyrltab._typing import Ints
from pyrltab.agents.control import QLearning
from pyrltab.agents.state import AgentState
from pyrltab.envs.classic_control import ControlTask
from pyrltab.features import Polynomial
from pyrltab.io import archive
from pyrltab.models.adapt import Stepped
from pyrltab.models.compiled_env import CompiledEnv
from pyrltab.models.definitions import definition
from pyrltab.models.games.game import Game
from pyrltab.models.mdp import MDP
from pyrltab.sweeps.runner import EnvSource, SweepRunner, table_digest
from pyrltab.sweeps.scheduling import PartialResult
from pyrltab.sweeps.settings import scoring_horizon
from pyrltab.sweeps.spec import TABLE_METRICS
from pyrltab.sweeps.statistics import Subtree

KIND = "sweep checkpoint"
PROBE_STEPS = 500
WALKERS: dict[str, dict[str, Any]] = {
    "indices": {},
    "values": {"states": "any"},
    "numbers": {"features": Polynomial(0, low=0, high=1)},
}
ALIASES = {"behaviour": "environment", "terminal states": "environment"}
WRITING_SHARE = 0.05  # of a sweep's time

VERSION_1_PARAMS = (
    *("trace", "n", "planning_steps", "lam", "beta", "bonus", "theta", "first_visit", "weighted"),
    *("exploring_starts", "uses_ratios", "refuses_truncation", "has_action_values", "gamma"),
)
VERSION_1_RULES = (
    *("q-learning", "sarsa", "expected-sarsa", "td", "double-q-learning", "differential-q-learning"),
    *(
        "differential-sarsa",
        "td-lambda",
        "sarsa-lambda",
        "q-lambda",
        "n-step-td",
        "n-step-sarsa",
        "tree-backup",
    ),
    *("monte-carlo", "off-policy-control", "lambda-return", "dyna-q", "prioritized-sweeping"),
)
VERSION_1_EXPLORERS = ("epsilon-greedy", "softmax", "ucb", "fixed")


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
        self._due, self._n_chunks = 0.0, 0

    def attach(self, runner: SweepRunner, gathered: PartialResult, seed: int, seeds: Ints) -> None:
        """Fill `gathered` from the file; or start the file, so that a bad path fails before any run."""
        self._runner, self._gathered = runner, gathered
        self._meta: dict[str, Any] = _identity(runner, len(seeds)) | {"seed": seed, "key": self._key}
        self._meta["own rules or metrics"] = self._own_code()
        self._meta["environment"] = [self._environments()]
        self._meta["behaviour"] = _one_or_digest(
            [self._probe(source, int(seeds[0])) for source in runner.sources]
        )
        saved, self._saved = self._saved, None
        if saved is None:
            self._write()
            return
        if saved.version == 1:
            saved.meta["environment"] = [saved.meta.get("environment")]
            saved.meta["terminal states"] = self._meta["terminal states"]
            if saved.meta.get("agents or grid") == _agents_in_version_1(runner):
                saved.meta["agents or grid"] = self._meta["agents or grid"]
        if not set(self._meta["environment"]).isdisjoint(saved.meta.get("environment", ())):
            self._meta["environment"] = saved.meta["environment"]
        if differing := [name for name, value in self._meta.items() if saved.meta.get(name) != value]:
            raise self._refusal(sorted({ALIASES.get(name, name) for name in differing}))
        if saved.version == 1 and _is_scored_anew(runner):
            return
        with archive.blaming(self._path):
            for name, blank in gathered.arrays.items():
                if (saved.arrays[name].shape, saved.arrays[name].dtype) != (blank.shape, blank.dtype):
                    raise ValueError(f"its {name} has the wrong shape or type")
                gathered.arrays[name] = saved.arrays[name]
            trees = (Subtree(*row) for row in saved.arrays["subtrees"].tolist())
            gathered.moments.update(zip(trees, saved.arrays["moments"], strict=True))
        for source in (source for source in runner.sources if source.draws_tables):
            first = source.settings.start
            for run in np.flatnonzero(gathered.arrays["done"][first]).tolist():
                digest = table_digest(source.drawn(int(seeds[run])))
                if digest != gathered.arrays["environments"][first, run] or (
                    digest == 0 and self._key is None
                ):
                    raise self._refusal(["environment"])

    def _refusal(self, differing: list[str]) -> ValueError:
        are_tables = all(isinstance(source.env, MDP | Game) for source in self._runner.sources)
        is_simulator = "environment" in differing and not are_tables
        return ValueError(
            f"the checkpoint {os.fspath(self._path)!r} is from a different sweep: it differs in its "
            f"{' and '.join(differing)}. Delete it, or choose another path"
            + ". To say yourself which simulators are the same, use checkpoint_key="
            * is_simulator
        )

    def _environments(self) -> Any:
        return _one_or_digest(list(map(self._environment, self._runner.sources)))

    def _environment(self, source: EnvSource) -> str:
        env = source.env
        if isinstance(env, MDP):  # tables that are drawn are compared run by run
            return _digest([True, env.fingerprint] if source.draw is None else [False])
        if isinstance(env, Game) and source.draw is None:
            return env.fingerprint
        if isinstance(env, ControlTask) and source.draw is None:
            name, box, *rest = env._arguments
            return _digest([name, *box, *rest])
        if self._key is not None:
            return _digest([len(getattr(env, name, ())) for name in ("states", "actions")])
        return _defined("environment", (source.draw, source.given))

    def _own_code(self) -> str | None:
        runner = self._runner
        rules = (each.spec.user_rule for setting in runner.settings for each in setting.templates)
        code = list({id(rule): rule.function for rule in rules if rule is not None}.values())
        code += [] if runner.spec.own_metrics is None else runner.spec.own_metrics.functions.values()
        code += [each for setting in runner.settings for each in getattr(setting, "functions", ())]
        return _defined("rule or metric", code) if code and self._key is None else None

    def _probe(self, source: EnvSource, seed: int) -> str | None:
        """A seeded walk cannot show that two simulators are the same, but it can show that they differ.

        It also overwrites whatever episode the simulator was left in, so its state afterwards is noted too.
        """
        walks = set()
        if not isinstance(source.env, Stepped | CompiledEnv):
            return None
        for _ in range(2):
            with nullcontext(source.env) if source.lend is None else source.lend(seed) as env:
                walker = QLearning(gamma=0, epsilon=1, seed=0, **WALKERS[source.observes])
                log = walker.learn(env, steps=PROBE_STEPS, record=True).experience
                assert log is not None
                seen = [list(log.states)] if walker.states is None else []
                walks.add(
                    _digest([log.state, log.reward, log.next_state, log.terminated, log.truncated, *seen])
                )
                with suppress(ValueError):
                    self._meta["environment"].append(self._environments())
        return walks.pop() if len(walks) == 1 else None  # one that ignores its seed never repeats a walk

    def keep_up(self) -> None:
        """Write what is new, unless writing has lately taken its share of the time."""
        if time.monotonic() >= self._due and self._gathered.n_chunks > self._n_chunks:
            began = time.monotonic()
            self._write()
            self._due = began + (time.monotonic() - began) / WRITING_SHARE

    def flush(self) -> None:
        """Running a simulator may fill its caches or counters, and it is the same simulator afterwards."""
        known = list(self._meta["environment"])
        with suppress(ValueError):
            self._meta["environment"] = sorted({*known, self._environments()})
        is_new = self._gathered.n_chunks > self._n_chunks or self._meta["environment"] != known
        if is_new and self._gathered.is_consistent:
            self._write()

    def _write(self) -> None:
        moments = self._gathered.moments
        trees = {"subtrees": np.array(list(moments), np.int64), "moments": np.array(list(moments.values()))}
        archive.write(self._path, KIND, self._meta, self._gathered.arrays | trees)
        self._n_chunks = self._gathered.n_chunks


def _identity(runner: SweepRunner, runs: int) -> dict[str, Any]:
    """What the results depend on besides the environment, by the name to give a user when it has changed."""
    agents: list[Any] = []
    for number, source in enumerate(runner.sources):
        for template in (each for at in source.settings for each in runner.settings[at].templates):
            agent = template.spec
            params = sorted(pair for pair in (agent.params | agent.user_params).items() if pair[1])
            agents += [number, agent.name, agent.rule_name, agent.explorer_name, params, agent.max_states]
            agents += [
                tuple(agent.alpha),
                tuple(agent.explore),
                template.read("table"),
                *_given_arrays(template),
            ]
            if agent.grows:
                agents += [agent.initial, list(template.sized().states)]
            if (features := template.sized().features) is not None:
                agents += [features._identity()]
            if (rule := agent.user_rule) is not None:
                agents += [rule.tables]
    for templates in (setting.templates for setting in runner.settings if len(setting.templates) > 1):
        agents += [list(map(templates.index, templates))]  # which seats share an agent
    spec = runner.spec
    return {
        "agents or grid": _digest(agents),
        "terminal states": _digest([getattr(source.env, "terminal", None) for source in runner.sources]),
        "time limit": [runner.settings[source.settings.start].limit for source in runner.sources],
        "runs": runs,
        "stop_when_stable": spec.stable_steps or None,
        "budget or points": _digest([spec.by_episodes, spec.edges]),
        "metrics": list(spec.metrics),
        "keep_curves": runner.spec.keep_curves,
        "keep_tables": spec.keep_tables,
    }


def _given_arrays(template: AgentState) -> list[Any]:
    return [template.arrays.get(name) for name in ("legal", "target", "behavior")]


def _agents_in_version_1(runner: SweepRunner) -> str | None:
    """The digest that format version 1 had of the agents. It knew rules and choices by their numbers."""
    parts: list[Any] = []
    for template in (setting.template for setting in runner.settings):
        agent, params = template.spec, dict(template.spec.params)
        if agent.rule_name not in VERSION_1_RULES or agent.grows or params.get("model", "counts") != "counts":
            return None
        params["trace"] = ("accumulating", "replacing", "dutch").index(params.get("trace", "accumulating"))
        numbers = [params.get(key, 0) for key in VERSION_1_PARAMS]
        numbers += [VERSION_1_RULES.index(agent.rule_name), VERSION_1_EXPLORERS.index(agent.explorer_name)]
        table = template.arrays["values"] if "traces" in template.arrays else template.read("table")
        schedules = (
            repr(each).replace(type(each).__name__, "Plan").encode() for each in (agent.alpha, agent.explore)
        )
        parts += [agent.name, list(map(float, numbers)), *map(np.frombuffer, schedules, "BB"), table]
        parts += _given_arrays(template)
    return _digest(parts)


def _defined(what: str, item: Any) -> str:
    try:
        return definition(item)
    except (TypeError, OSError, RecursionError) as error:
        raise ValueError(
            f"a checkpoint cannot tell whether this {what} has changed: {error}. Pass "
            f"checkpoint_key='version 1', and change that key whenever you change the {what}"
        ) from error


def _one_or_digest(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else _digest(parts)


def _is_scored_anew(runner: SweepRunner) -> bool:
    """Whether a version 1 checkpoint lacks what the scores need, so that its runs must be done again."""
    is_limited = any(
        scoring_horizon(setting.template.spec.gamma, setting.binding.limit) for setting in runner.settings
    )
    uses_limit = (TABLE_METRICS - {"estimate", "rms_error"}).intersection(runner.spec.metrics)
    return runner.spec.needs_totals or bool(is_limited and uses_limit)


def _digest(parts: list[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(
            np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode()
        )
    return digest.hexdigest()
