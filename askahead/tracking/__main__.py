"""The process that talks to MLflow. It reads a spec from stdin, and prints why it failed."""

import json
import sys

from askahead.errors import AskaheadError
from askahead.spec.base import Spec
from askahead.tasks.lookup import task_from

_LONGEST_CAUSE = 300


def _update(spec: Spec, backlog_seconds: float) -> None:
    try:
        from askahead.tracking.mirror import Mirror
    except ModuleNotFoundError as error:
        raise AskaheadError(
            "Its client is not installed. In the clone: pip install '.[mlflow]'"
        ) from error
    try:
        Mirror(spec, backlog_seconds).update()
    except AskaheadError:
        raise
    except Exception as error:  # the client raises those of several libraries
        raise AskaheadError(f"{spec.tracking.mlflow} {_describe(error)}") from error


def _describe(error: Exception) -> str:
    if isinstance(error.__context__, OSError):  # as those of the requests library are
        kind = type(error.__context__).__name__
        return f"is not answering ({kind}). Check the server, and `tracking.mlflow`."
    cause = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".")
    return f"refused a request: {cause}. Check `tracking.mlflow`, and your credentials."


if __name__ == "__main__":
    try:
        _update(task_from(json.load(sys.stdin)).spec, float(sys.argv[1]))
    except AskaheadError as error:
        print(error)
        sys.exit(1)
