"""Tabular reinforcement learning: learners, exact solvers and tools for logged data."""

import importlib as _importlib
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING

from pyrltab._version import __version__ as __version__

if _find_spec("pyrltab._engine") is None:
    from pyrltab._checkout import built_twin as _built_twin

    __path__[0] = _built_twin(__path__[0])

# A name is imported on first use, so a program pays only for the parts that it needs. A new one goes both
# here and in the imports below, which editors and type checkers read.
_MODULES = ("envs", "features", "games", "plots", "schedules")
_EXPORTS = {
    "agents.bandits": ("GradientBandit", "Thompson"),
    "agents.base": ("Agent",),
    "agents.control": (
        "ControlAgent",
        "DifferentialQLearning",
        "DifferentialSarsa",
        "DoubleQLearning",
        "ExpectedSarsa",
        "QLearning",
        "Sarsa",
    ),
    "agents.exploring": ("ModelBased", "PSRL", "UCBVI"),
    "agents.games.play": ("GameHistory", "play"),
    "agents.gradients": ("ActorCritic", "EmphaticTD", "PolicyGradientAgent", "Reinforce", "TDC"),
    "agents.handle": ("AgentHandle",),
    "agents.history": ("History",),
    "agents.multi_step": (
        "MonteCarloControl",
        "NStepSarsa",
        "OffPolicyMonteCarloControl",
        "QLambda",
        "SarsaLambda",
        "TreeBackup",
    ),
    "agents.planning": ("DynaQ", "PrioritizedSweeping"),
    "agents.prediction": ("LambdaReturn", "MonteCarlo", "NStepTD", "PredictionAgent", "TD", "TDLambda"),
    "agents.rollouts": ("Rollouts", "rollout"),
    "agents.own_rules.decorator": ("rule",),
    "choices.fitting": ("fit",),
    "choices.likelihood": ("log_likelihood",),
    "choices.result": ("Fit",),
    "envs.discretize": ("Discretize",),
    "errors": (
        "ConvergenceError",
        "DivergenceError",
        "DivergenceWarning",
        "FitWarning",
        "SupportWarning",
        "TooLargeError",
    ),
    "exploration": ("EpsilonGreedy", "Softmax", "UCB"),
    "loading": ("load",),
    "logs.batch": ("batch_mc", "batch_td"),
    "logs.estimate": ("Estimate", "estimate"),
    "logs.experience": ("Experience",),
    "logs.least_squares": ("lstd",),
    "logs.improvement": ("Improvement", "improve"),
    "models.checker": ("check_env",),
    "models.compiled_env": ("CompiledEnv", "get_include"),
    "models.env": ("Env",),
    "models.games.game": ("Game",),
    "models.games.paths": ("Path",),
    "models.labels": ("Labels",),
    "models.mdp": ("MDP",),
    "solvers": (
        "AverageSolution",
        "Evaluation",
        "Solution",
        "Trace",
        "evaluate",
        "solve",
        "solve_average",
        "stationary",
    ),
    "solvers.fixed_points": ("LinearValues", "td_fixed_point"),
    "solvers.games": ("GameValues", "exploitability"),
    "sweeps.games.result": ("GameSweepResult",),
    "sweeps.batch_updating": ("sweep_batch",),
    "sweeps.result": ("SweepResult",),
    "sweeps.sweep": ("sweep",),
    "_tiers": ("show_config",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from pyrltab import envs as envs
    from pyrltab import features as features
    from pyrltab import games as games
    from pyrltab import plots as plots
    from pyrltab import schedules as schedules
    from pyrltab._tiers import show_config as show_config
    from pyrltab.agents.bandits import GradientBandit as GradientBandit
    from pyrltab.agents.bandits import Thompson as Thompson
    from pyrltab.agents.base import Agent as Agent
    from pyrltab.agents.control import ControlAgent as ControlAgent
    from pyrltab.agents.control import DifferentialQLearning as DifferentialQLearning
    from pyrltab.agents.control import DifferentialSarsa as DifferentialSarsa
    from pyrltab.agents.control import DoubleQLearning as DoubleQLearning
    from pyrltab.agents.control import ExpectedSarsa as ExpectedSarsa
    from pyrltab.agents.control import QLearning as QLearning
    from pyrltab.agents.control import Sarsa as Sarsa
    from pyrltab.agents.exploring import PSRL as PSRL
    from pyrltab.agents.exploring import UCBVI as UCBVI
    from pyrltab.agents.exploring import ModelBased as ModelBased
    from pyrltab.agents.games.play import GameHistory as GameHistory
    from pyrltab.agents.games.play import play as play
    from pyrltab.agents.gradients import TDC as TDC
    from pyrltab.agents.gradients import ActorCritic as ActorCritic
    from pyrltab.agents.gradients import EmphaticTD as EmphaticTD
    from pyrltab.agents.gradients import PolicyGradientAgent as PolicyGradientAgent
    from pyrltab.agents.gradients import Reinforce as Reinforce
    from pyrltab.agents.handle import AgentHandle as AgentHandle
    from pyrltab.agents.history import History as History
    from pyrltab.agents.multi_step import MonteCarloControl as MonteCarloControl
    from pyrltab.agents.multi_step import NStepSarsa as NStepSarsa
    from pyrltab.agents.multi_step import OffPolicyMonteCarloControl as OffPolicyMonteCarloControl
    from pyrltab.agents.multi_step import QLambda as QLambda
    from pyrltab.agents.multi_step import SarsaLambda as SarsaLambda
    from pyrltab.agents.multi_step import TreeBackup as TreeBackup
    from pyrltab.agents.own_rules.decorator import rule as rule
    from pyrltab.agents.planning import DynaQ as DynaQ
    from pyrltab.agents.planning import PrioritizedSweeping as PrioritizedSweeping
    from pyrltab.agents.prediction import TD as TD
    from pyrltab.agents.prediction import LambdaReturn as LambdaReturn
    from pyrltab.agents.prediction import MonteCarlo as MonteCarlo
    from pyrltab.agents.prediction import NStepTD as NStepTD
    from pyrltab.agents.prediction import PredictionAgent as PredictionAgent
    from pyrltab.agents.prediction import TDLambda as TDLambda
    from pyrltab.agents.rollouts import Rollouts as Rollouts
    from pyrltab.agents.rollouts import rollout as rollout
    from pyrltab.choices.fitting import fit as fit
    from pyrltab.choices.likelihood import log_likelihood as log_likelihood
    from pyrltab.choices.result import Fit as Fit
    from pyrltab.envs.discretize import Discretize as Discretize
    from pyrltab.errors import ConvergenceError as ConvergenceError
    from pyrltab.errors import DivergenceError as DivergenceError
    from pyrltab.errors import DivergenceWarning as DivergenceWarning
    from pyrltab.errors import FitWarning as FitWarning
    from pyrltab.errors import SupportWarning as SupportWarning
    from pyrltab.errors import TooLargeError as TooLargeError
    from pyrltab.exploration import UCB as UCB
    from pyrltab.exploration import EpsilonGreedy as EpsilonGreedy
    from pyrltab.exploration import Softmax as Softmax
    from pyrltab.loading import load as load
    from pyrltab.logs.batch import batch_mc as batch_mc
    from pyrltab.logs.batch import batch_td as batch_td
    from pyrltab.logs.estimate import Estimate as Estimate
    from pyrltab.logs.estimate import estimate as estimate
    from pyrltab.logs.experience import Experience as Experience
    from pyrltab.logs.improvement import Improvement as Improvement
    from pyrltab.logs.improvement import improve as improve
    from pyrltab.logs.least_squares import lstd as lstd
    from pyrltab.models.checker import check_env as check_env
    from pyrltab.models.compiled_env import CompiledEnv as CompiledEnv
    from pyrltab.models.compiled_env import get_include as get_include
    from pyrltab.models.env import Env as Env
    from pyrltab.models.games.game import Game as Game
    from pyrltab.models.games.paths import Path as Path
    from pyrltab.models.labels import Labels as Labels
    from pyrltab.models.mdp import MDP as MDP
    from pyrltab.solvers import AverageSolution as AverageSolution
    from pyrltab.solvers import Evaluation as Evaluation
    from pyrltab.solvers import Solution as Solution
    from pyrltab.solvers import Trace as Trace
    from pyrltab.solvers import evaluate as evaluate
    from pyrltab.solvers import solve as solve
    from pyrltab.solvers import solve_average as solve_average
    from pyrltab.solvers import stationary as stationary
    from pyrltab.solvers.fixed_points import LinearValues as LinearValues
    from pyrltab.solvers.fixed_points import td_fixed_point as td_fixed_point
    from pyrltab.solvers.games import GameValues as GameValues
    from pyrltab.solvers.games import exploitability as exploitability
    from pyrltab.sweeps.batch_updating import sweep_batch as sweep_batch
    from pyrltab.sweeps.games.result import GameSweepResult as GameSweepResult
    from pyrltab.sweeps.result import SweepResult as SweepResult
    from pyrltab.sweeps.sweep import sweep as sweep
else:
    __all__ = sorted([*_MODULES, *_HOMES])

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'pyrltab' has no attribute {name!r}")
        module = _importlib.import_module(f"pyrltab.{_HOMES.get(name, name)}")
        value = globals()[name] = module if name in _MODULES else getattr(module, name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
