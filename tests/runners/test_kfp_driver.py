"""What the local runner replaces in KFP."""

from kfp.local import subprocess_task_handler

from askahead.components.gate import gate
from askahead.runners.kfp_driver import with_our_python


def test_the_interpreter_is_quoted_and_parameters_are_left_alone():
    command = [*gate.component_spec.implementation.container.command, "/data/python3/logs"]
    ours = with_our_python(command, "/my venv/python")
    assert "'/my venv/python' -m kfp" in ours[2]
    assert ours[3:] == command[3:]
    # When this fails, KFP has mended the fault and the driver's replacement can go.
    assert subprocess_task_handler.replace_python_executable(command, "x")[-1] == "/data/x/logs"
