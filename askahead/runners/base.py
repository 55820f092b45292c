"""What every runner provides."""

from typing import Literal, Protocol

from askahead.errors import AskaheadError
from askahead.night.context import Night
from askahead.night.progress import Watcher
from askahead.registry.runs import Runs

RunnerName = Literal["local", "docker", "kubeflow", "vertex"]
Target = Literal["kubeflow", "vertex"]


class Runner(Protocol):
    def execute(self, night: Night, runs: Runs, watcher: Watcher) -> None:
        """Returns when the pipeline has ended. On Ctrl-C it stops the pipeline first."""


class StillRunning(AskaheadError):
    """The launcher lost sight of a run that goes on without it."""
