"""The places where the one DAG runs. This is the only part of the library that knows KFP."""

from typing import TYPE_CHECKING, Literal, Protocol, get_args

from askahead.errors import AskaheadError, Refusal, did_you_mean

if TYPE_CHECKING:
    from askahead.night.context import Night
    from askahead.night.progress import Watcher
    from askahead.night.runs import Runs
    from askahead.spec import Spec

RunnerName = Literal["local", "docker", "kubeflow", "vertex"]
Target = Literal["kubeflow", "vertex"]


class Runner(Protocol):
    def execute(self, night: "Night", runs: "Runs", watcher: "Watcher") -> None:
        """Returns when the pipeline has ended. On Ctrl-C it stops the pipeline first."""


class StillRunning(AskaheadError):
    """The launcher lost sight of a run that goes on without it."""


def runner_for(name: RunnerName, spec: "Spec") -> Runner:
    """Refuses a runner that cannot run this spec, before the night has a record."""
    if name == "local":
        from askahead.runners.local import LocalRunner

        return LocalRunner()
    if name == "docker":
        from askahead.runners.containers import ContainerRunner

        return ContainerRunner(spec)
    if name not in get_args(Target):
        raise Refusal(f"There is no runner '{name}'. {did_you_mean(name, get_args(RunnerName))}")
    from askahead.runners.cluster import ClusterRunner

    return ClusterRunner(spec, name)
