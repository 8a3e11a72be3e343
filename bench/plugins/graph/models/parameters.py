"""The parameters that the built-in models share."""

from typing import Annotated

Width = Annotated[int, (1, 65_536)]
Epochs = Annotated[int, (1, 1_000_000)]
Rate = Annotated[float, (1e-9, 10)]
Decay = Annotated[float, (0, 10)]
