"""Runs and versions in a real MLflow server, through releases and outages."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest
from mlflow import MlflowClient

from askahead.errors import AskaheadError
from askahead.records.quotes import examples_in
from askahead.registry.runs import REPORT_FILE, Runs
from askahead.spec.steps import SERVER
from askahead.tracking import updating
from testkit.images import as_in_images
from testkit.mlflow import Door, mlflow_server
from testkit.programs import free_port
from testkit.releases import Releases
from testkit.server import serving_process

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("mlflow")) as port:
        yield port


@pytest.fixture
def door(port, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")  # the machine may be busy
    with Door(port) as door:
        yield door


@pytest.fixture
def mlflow(port, request):
    return Mlflow(f"http://127.0.0.1:{port}", request.node.name[:60])


@pytest.fixture
def tracking(door, mlflow):
    return {"mlflow": door.url, "name": mlflow.name}


class Mlflow:
    """What a user of MLflow sees under one name."""

    def __init__(self, url, name):
        self.client, self.name = MlflowClient(url, url), name

    def runs(self):
        experiment = self.client.get_experiment_by_name(self.name).experiment_id
        return self.client.search_runs([experiment], order_by=["start_time"])

    def states(self):
        found = self.client.search_model_versions(f"name = '{self.name}'")
        found = sorted(found, key=lambda each: int(each.version))
        return [(each.tags["askahead.version"], each.tags["askahead.state"]) for each in found]

    def live(self):
        return self.client.get_model_version_by_alias(self.name, "live").tags["askahead.version"]


def last_run(shop):
    return next(Runs(shop.store).newest_first())


def test_a_run_arrives_with_its_settings_curves_metrics_and_report_and_no_users_text(
    live_bot, door, tracking, mlflow, tmp_path, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "a-secret-token")
    live_bot.configure(tracking=tracking, cluster={"service_account": "private-account"})
    trial = live_bot.trial(6, {"training.epochs": 2, "model.learning_rate": 1e-6})
    assert (trial.outcome, trial.warning) == ("trial", None)

    night, run = mlflow.runs()
    assert (night.data.tags["askahead.outcome"], run.info.status) == ("promoted", "FINISHED")
    assert (night.data.params["training.epochs"], run.data.params["training.epochs"]) == ("6", "2")
    scores = trial.evaluation.metrics
    assert run.data.metrics["accuracy"] == scores["candidate"]["accuracy"]
    assert run.data.metrics["live/accuracy"] == scores["live"]["accuracy"]
    curve = mlflow.client.get_metric_history(run.info.run_id, "dev_loss")
    losses = [epoch.dev_loss for epoch in trial.training.fit.epochs]
    assert [(each.step, each.value) for each in curve] == [*enumerate(losses, start=1)]
    assert mlflow.states() == [(trial.live_version, "live"), (trial.candidate_version, "trial")]
    assert mlflow.client.get_model_version(mlflow.name, "2").run_id == run.info.run_id
    assert mlflow.live() == trial.live_version

    report = Path(mlflow.client.download_artifacts(run.info.run_id, REPORT_FILE, tmp_path))
    assert trial.candidate_version in report.read_text()
    own_report = Runs(live_bot.store).read(trial.run_id, REPORT_FILE)
    texts = [text.encode() for text in examples_in(trial) if text.encode() in own_report]
    assert texts
    assert [text for text in (*texts, b"private-account") if text in door.heard] == []
    assert b"Bearer a-secret-token" in door.heard


def test_the_alias_follows_whoever_moves_the_pointer(
    tmp_path, tracking, mlflow, bucket, monkeypatch
):
    untracked = Releases(tmp_path / "shop", store=f"s3://{bucket}")
    first, second, tried = untracked.night(), untracked.night(), untracked.trial()
    staged = (staging := Releases(tmp_path / "staging")).night()
    shop = Releases(tmp_path / "shop", store=f"s3://{bucket}", tracking=tracking)

    with monkeypatch.context() as patch:
        patch.setattr(updating, "_TIMEOUTS_FOR_A_BACKLOG", 0)
        shop.do("rollback")
    assert (mlflow.live(), mlflow.states()) == (first, [(first, "live")])
    assert [run.info.run_name for run in mlflow.runs()] == [first, tried]
    shop.do("promote", first)
    assert mlflow.states() == [(first, "live"), (second, "rolled_back"), (tried, "trial")]
    assert mlflow.runs()[0].data.metrics["mrr_at_6"] == 0.6
    source = mlflow.client.get_model_version_by_alias(mlflow.name, "live").source
    assert source == f"s3://{bucket}/shop/versions/{first}"
    shop.do("promote", staged, "--from", staging.spec_path)
    assert mlflow.live() == staged
    assert [run.info.run_name for run in mlflow.runs()] == [first, second, tried, staged]

    # Another store with the same name must not take the alias.
    rival = Releases(tmp_path / "staging", tracking=tracking)
    rival.night()
    assert "follows another store. Set `tracking.name`" in last_run(rival).warning
    assert (mlflow.live(), len(mlflow.states())) == (staged, 4)


def test_the_server_moves_the_alias_once_it_has_ended_a_canary(tmp_path, tracking, mlflow):
    untracked = Releases(tmp_path)
    untracked.night()
    candidate = untracked.night(needs_canary=True)
    untracked.end_canary("promote", actor="server")
    shop = Releases(tmp_path, tracking=tracking)
    with serving_process(shop, env=as_in_images(IMAGE=SERVER), poll_seconds=0.5) as (server, _):
        (deadline := threading.Timer(400, server.kill)).start()
        line = next((line for line in server.stderr if "MLflow" in line), "")
        deadline.cancel()
    assert "MLflow is up to date" in line
    assert mlflow.live() == candidate


def test_an_outage_is_a_warning_and_the_next_contact_catches_up(
    tmp_path, door, tracking, mlflow, monkeypatch
):
    shop = Releases(tmp_path, tracking=tracking)
    door.shuts_on = b"mlflow-artifacts/"  # in the middle of a run
    first = shop.night()
    assert last_run(shop).outcome == "promoted"
    assert "MLflow is out of date" in last_run(shop).warning

    door.shuts_on, door.hangs = b"HTTP", True
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        patch.setattr(updating, "_TIMEOUTS_IN_ALL", 120)
        second = shop.night()
        assert "is not answering" in last_run(shop).warning
        patch.setattr(updating, "_TIMEOUTS_IN_ALL", 1)
        result = shop.do("rollback")
    assert (result.exit_code, "took more than 1 seconds" in result.stderr) == (0, True)

    door.shuts_on = None
    for name, value in as_in_images(IMAGE="report").items():
        monkeypatch.setenv(name, value)
    third = shop.night(passed=False)
    assert last_run(shop).warning is None
    assert mlflow.states() == [(first, "live"), (second, "rolled_back"), (third, "rejected")]
    assert [run.info.status for run in mlflow.runs()] == ["FINISHED"] * 3
    assert len(mlflow.client.get_metric_history(mlflow.runs()[0].info.run_id, "dev_loss")) == 2
    assert mlflow.live() == first


@pytest.mark.parametrize(
    ("image", "message"), [("report", "is not answering"), ("gate", "pip install '.[mlflow]'")]
)
def test_a_missing_server_or_client_is_named(tmp_path, monkeypatch, image, message):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "60")
    shop = Releases(tmp_path, tracking={"mlflow": f"http://127.0.0.1:{free_port()}"})
    for name, value in as_in_images(IMAGE=image).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(AskaheadError) as error:
        updating.update_mlflow(shop.spec)
    assert message in str(error.value)


def test_the_client_reports_no_usage():
    """It would also hold back under pytest and in CI, so those variables are left out."""
    code = (
        "import socket; socket.getaddrinfo = None; "  # nothing may leave, even if this fails
        "import askahead, mlflow.telemetry as t; assert t.get_telemetry_client() is None"
    )
    subprocess.run([sys.executable, "-c", code], env={}, check=True)
