import numpy as np
from numpy.typing import NDArray

from ..checks import Floats

MAX_COMPONENTS: int

class Chain:
    def __init__(
        self,
        points: Floats,
        censored: NDArray[np.intp],
        components: int,
        start: Floats,
        generator: np.random.Generator,
    ) -> None: ...
    def tune(self, step: Floats, moves: int) -> None: ...
    def narrowest(self) -> float: ...
    def run(self, out: Floats) -> None: ...
