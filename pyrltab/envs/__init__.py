"""Built-in environments. Each is an exact table, so what is learned on it can be scored."""

from pyrltab.envs.casino import Blackjack as Blackjack
from pyrltab.envs.casino import Gambler as Gambler
from pyrltab.envs.discretize import Discretize as Discretize
from pyrltab.envs.grids import CliffWalking as CliffWalking
from pyrltab.envs.grids import DynaMaze as DynaMaze
from pyrltab.envs.grids import GridWorld4x4 as GridWorld4x4
from pyrltab.envs.grids import GridWorld5x5 as GridWorld5x5
from pyrltab.envs.grids import WindyGridWorld as WindyGridWorld
from pyrltab.envs.gridworld import GridWorld as GridWorld
from pyrltab.envs.operations import AccessControl as AccessControl
from pyrltab.envs.operations import CarRental as CarRental
from pyrltab.envs.operations import Inventory as Inventory
from pyrltab.envs.racetrack import Racetrack as Racetrack
from pyrltab.envs.random_mdp import RandomMDP as RandomMDP
from pyrltab.envs.recorded import ab_batch as ab_batch
from pyrltab.envs.recorded import driving_home as driving_home
from pyrltab.envs.registry import REGISTRY as REGISTRY
from pyrltab.envs.registry import make as make
from pyrltab.envs.small import Baird as Baird
from pyrltab.envs.small import Bandit as Bandit
from pyrltab.envs.small import MaximizationBias as MaximizationBias
from pyrltab.envs.small import RandomWalk as RandomWalk
from pyrltab.envs.small import ShortCorridor as ShortCorridor
