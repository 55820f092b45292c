"""The interface between a kind of model and the pipeline, the gate, the store and the server."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from askahead.data.schema import Source, TableSchema
from askahead.data.snapshot import Rows, Table
from askahead.protocols.inference import Inference
from askahead.protocols.memory import Memory
from askahead.protocols.monitoring import Monitoring
from askahead.protocols.recipe import Recipe
from askahead.protocols.traffic import Traffic
from askahead.scoring.metrics import Scorecard
from askahead.spec.base import Spec


@dataclass(frozen=True)
class Task:
    """A spec together with its tables, its metrics, and the parts that do the task's own work.

    Each part is imported when first used, since no image holds the libraries of all of them.
    """

    spec: Spec
    scorecard: Scorecard
    """The metrics by which models are judged."""
    examples: Source
    """The table that holds the labels."""
    load_traffic: Callable[[], Traffic]
    load_monitoring: Callable[[], Monitoring]
    load_recipe: Callable[[], Recipe]
    load_inference: Callable[[], Inference]
    load_memory: Callable[[], Memory] | None = None
    """None for a task whose models remember nothing."""
    context: tuple[Source, ...] = ()
    """The task's other tables, such as the users' events."""
    history_days: int = 0
    """The number of days of a user's history that the model reads before an example."""
    counted_rows: int = 0
    """The most labelled rows, from before an example's day, whose features the model reads."""
    events: TableSchema | None = None
    """The schema of the users' events, if the server takes them."""
    unk_share: Callable[[Table, Rows], float] | None = None
    """For a task that may answer UNK: how much of the traffic deserves it, given labelled rows."""

    @property
    def sources(self) -> tuple[Source, ...]:
        return (self.examples, *self.context)

    @cached_property
    def traffic(self) -> Traffic:
        return self.load_traffic()

    @cached_property
    def monitoring(self) -> Monitoring:
        return self.load_monitoring()

    @cached_property
    def recipe(self) -> Recipe:
        return self.load_recipe()

    @cached_property
    def inference(self) -> Inference:
        return self.load_inference()

    @cached_property
    def memory(self) -> Memory | None:
        return self.load_memory() if self.load_memory else None
