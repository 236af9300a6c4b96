"""Features, which an agent takes as `features=`. Each of its values is then `weights @ x(state)`."""

from pyrltab.features.base import Features
from pyrltab.features.bases import Basis, Fourier, Polynomial, RadialBasis
from pyrltab.features.matrices import Aggregate, Matrix
from pyrltab.features.tiles import Tiles

__all__ = ["Aggregate", "Basis", "Features", "Fourier", "Matrix", "Polynomial", "RadialBasis", "Tiles"]
