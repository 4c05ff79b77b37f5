"""Built from csrc/candles/_likelihood.pyx."""

from typing import Any

from ...checks import Floats
from ..expansion.nodes import Indices

class Likelihood:
    def __init__(self, data: Any, stations: Any, draws: Any, responses: Any) -> None: ...
    def fill(self, values: Any, draw: Indices, change: Indices, out: Floats, start: int, stop: int) -> None: ...

def chebyshev_sums(x: Floats, degrees: int) -> Floats: ...
