"""The optimization settings that a model passes to the trainer."""

from collections.abc import Callable
from dataclasses import dataclass

_WARM_UP = 0.08  # the fraction of training during which the learning rate rises


@dataclass(frozen=True)
class TrainingPlan:
    epochs: int
    batch_size: int
    """The number of examples in a batch."""
    learning_rate: float
    schedule: Callable[[float], float]
    """Maps the epochs done so far, as a fractional number, to a multiplier of the learning rate."""
    rate_of: Callable[[str], float] = lambda name: 1.0
    """Maps a parameter's name to its own multiplier of the learning rate."""
    min_steps_per_epoch: int = 1
    weight_decay: float = 0.0
    gradient_clip: float = 1.0
    average_epochs: float = 0.0
    """The span, in epochs, of the moving average of the weights. 0 turns averaging off."""
    mixed_on_cpu: bool = False
    """Whether the model's matrices are large enough to gain from a CPU's bfloat16 instructions."""


def warm_up_then_fade(epochs: int) -> Callable[[float], float]:
    """A learning rate schedule with a linear warm-up, then a linear decay to zero."""
    return lambda done: min(done / epochs / _WARM_UP, (1 - done / epochs) / (1 - _WARM_UP))
