"""The interface that every runner implements."""

from typing import Literal, Protocol

from askahead.errors import AskaheadError
from askahead.night.context import Night
from askahead.night.progress import Watcher
from askahead.registry.runs import Runs

RunnerName = Literal["local", "docker", "kubeflow", "vertex"]
Target = Literal["kubeflow", "vertex"]


class Runner(Protocol):
    def execute(self, night: Night, runs: Runs, watcher: Watcher) -> None:
        """Run the pipeline to its end. On Ctrl-C, stop the pipeline before raising."""


class StillRunning(AskaheadError):
    """The launcher lost contact with a run that is still going on the cluster."""
