"""How a model asks to be trained."""

from collections.abc import Callable
from dataclasses import dataclass

_WARM_UP = 0.08  # of the run


@dataclass(frozen=True)
class TrainingPlan:
    epochs: int
    batch_size: int
    """In examples."""
    learning_rate: float
    schedule: Callable[[float], float]
    """The share of the learning rate to use, given the epochs done so far."""
    rate_of: Callable[[str], float] = lambda name: 1.0
    """The multiple of the learning rate that a parameter gets, given its name."""
    min_steps_per_epoch: int = 1
    weight_decay: float = 0.0
    gradient_clip: float = 1.0
    average_epochs: float = 0.0
    """The weights that are kept are a moving average over about this many epochs."""
    mixed_on_cpu: bool = False
    """Whether its matrices are large enough to gain from a CPU's bfloat16 instructions."""


def warm_up_then_fade(epochs: int) -> Callable[[float], float]:
    return lambda done: min(done / epochs / _WARM_UP, (1 - done / epochs) / (1 - _WARM_UP))
