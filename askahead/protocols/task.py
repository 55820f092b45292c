"""A task: all that the pipeline, the gate, the store and the server know of a kind of model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from askahead.data.schema import Source
from askahead.protocols.inference import Inference
from askahead.protocols.monitoring import Monitoring
from askahead.protocols.recipe import Recipe
from askahead.records.traffic import LoggedRequest
from askahead.scoring.metrics import Scorecard
from askahead.spec.base import Spec


@dataclass(frozen=True)
class Task:
    """Its three parts are imported when first used, since no image holds all their libraries."""

    spec: Spec
    scorecard: Scorecard
    examples: Source
    """The table that holds the labels."""
    logged_tables: Callable[[Iterable[LoggedRequest]], dict[str, pa.Table]]
    """Turns the server's log into rows of the task's tables."""
    load_monitoring: Callable[[], Monitoring]
    load_recipe: Callable[[], Recipe]
    load_inference: Callable[[], Inference]
    context: tuple[Source, ...] = ()
    """Any other tables."""
    history_days: int = 0
    """How far back the model looks up what a user did before an example."""

    @property
    def sources(self) -> tuple[Source, ...]:
        return (self.examples, *self.context)

    @cached_property
    def monitoring(self) -> Monitoring:
        return self.load_monitoring()

    @cached_property
    def recipe(self) -> Recipe:
        return self.load_recipe()

    @cached_property
    def inference(self) -> Inference:
        return self.load_inference()
