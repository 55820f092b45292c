"""Submitting and scheduling, through the real SDK clients."""

import copy
import json
from types import SimpleNamespace

import google.auth
import pytest
from google.oauth2.credentials import Credentials

from askahead.errors import AskaheadError, Refusal
from askahead.registry.runs import Runs
from askahead.runners import cluster
from testkit.shop import command, day
from testkit.stand_ins.pipelines import Kubeflow, Vertex, defaults_of
from testkit.stand_ins.server import Exchange

pytestmark = pytest.mark.slow


@pytest.fixture(params=["kubeflow", "vertex"])
def target(request):
    return request.param


@pytest.fixture
def service(target, shop, request, monkeypatch, tmp_path):
    """And the shop is moved to where that service can reach it."""
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0)
    with {"kubeflow": Kubeflow, "vertex": Vertex}[target]() as stand_in:
        if target == "kubeflow":
            shop.move_to(f"s3://{request.getfixturevalue('bucket')}/shop")
            (tmp_path / "token").write_text("first")
            monkeypatch.setenv("KF_PIPELINES_SA_TOKEN_PATH", str(tmp_path / "token"))
            stand_in.tokens = {"first"}
        else:
            shop.move_to(f"gs://{request.getfixturevalue('gs_bucket')}/shop")
            client = {"client_id": "id", "client_secret": "secret"}
            user = Credentials(None, "refresh", token_uri=f"{stand_in.url}/token", **client)
            monkeypatch.setattr(google.auth, "default", lambda *_, **__: (user, "shop"))
        shop.configure(cluster={"endpoint": stand_in.url, "registry": "r.example/bots"})
        yield stand_in


def run(shop, target, *more):
    result = command("run", shop.spec_path, "--runner", target, "--date", day(6), "--json", *more)
    return result.exit_code, json.loads(result.stdout.splitlines()[-1])  # steps print here too


def sign_out(service):
    service.tokens, service.signed_out = set(), True


def test_a_night_outlasts_an_outage(shop, service, target):
    service.faults["look"] = [503, 500]
    status, result = run(shop, target)
    assert (status, result["outcome"]) == (0, "promoted")
    assert result["live_version"] == shop.store.live().version
    assert len(list(Runs(shop.store).newest_first())) == 1


def test_a_trial_runs_there_too_and_holds_up_no_night(shop, service, target):
    trial = ["--trial", "--set", "training.epochs=1"]
    status, result = run(shop, target, *trial)
    assert (status, result["outcome"], result["live_version"]) == (0, "trial", None)
    assert len(next(Runs(shop.store).newest_first()).training.fit.epochs) == 1
    assert shop.store.storage.list_keys("trials/") == []

    for options in (trial, [], trial):
        service.faults["look"] = [403]
        assert "goes on" in run(shop, target, *options)[1]["error"]
    assert len(service.jobs) == 4


def test_a_renewed_token_is_taken_up(shop, service, target, tmp_path, monkeypatch):
    def renew(_):
        (tmp_path / "token").write_text("second")
        service.tokens = {"second"}

    monkeypatch.setattr(cluster, "time", SimpleNamespace(sleep=renew))
    service.run = lambda arguments: None
    run(shop, target)
    assert service.states() == ["FAILED"]


def test_a_job_that_dies_before_any_step_is_a_failed_night(shop, service, target):
    service.run = lambda arguments: None
    status, result = run(shop, target)
    assert (status, result["outcome"]) == (1, "failed")
    assert " failed: " in result["error"]


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [(400, 2, "refused the request"), (403, 2, "your credentials"), (500, 1, "not answering")],
)
def test_a_submission_that_fails_is_recorded(shop, service, target, fault, status, message):
    service.faults["submit"] = [fault]
    assert run(shop, target)[0] == status
    (record,) = Runs(shop.store).newest_first()
    assert message in record.failure.message
    assert "a staged fault" in record.failure.message


def test_expired_credentials_are_refused_with_the_remedy(shop, service):
    sign_out(service)
    with pytest.raises(Refusal, match=r"refused your credentials.*(Renew|gcloud auth)"):
        command("schedule", shop.spec_path)


def test_a_run_that_is_lost_from_sight_goes_on_and_blocks_the_next(shop, service, target):
    service.faults["look"] = [403]
    assert "goes on" in run(shop, target)[1]["error"]
    assert [record.outcome for record in Runs(shop.store).newest_first()] == [None]
    (running,) = service.jobs.values()
    last_page = copy.deepcopy(running)
    service.finish_all()
    service.jobs |= {"b": running, "c": running, "d": running, "e": last_page}
    status, result = run(shop, target)
    assert (status, len(service.jobs)) == (2, 5)
    assert "is running as" in result["error"]


def test_ctrl_c_cancels_the_job(shop, service, target, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(cluster, "time", SimpleNamespace(sleep=interrupt))
    assert "interrupted" in run(shop, target)[1]["error"]
    assert service.states() == ["CANCELED"]


def test_scheduling_again_leaves_one_schedule_with_the_new_spec(shop, service, target):
    command("schedule", shop.configure(name="other").spec_path)
    (others,) = service.schedules
    assert command("schedule", shop.configure(name="shop").spec_path).stdout.startswith("Sched")
    service.faults["delete_schedule"] = [400] * 3
    for _ in range(3):  # which leaves more than a page of them
        with pytest.raises(AskaheadError, match="schedule again"):
            command("schedule", shop.spec_path)

    shop.configure(timezone="Asia/Tokyo")
    assert command("schedule", shop.spec_path, "--at", "2:15").stdout.startswith("Updated")
    (ours,) = (each for name, each in service.schedules.items() if name != others)
    assert others in service.schedules
    arguments = defaults_of(service.pipeline_of(ours))
    assert (arguments.date, arguments.run_id, arguments.due_at) == ("yesterday", "new", "02:15")
    assert json.loads(arguments.spec)["timezone"] == "Asia/Tokyo"
    if target == "kubeflow":
        when, overlap = ours["trigger"]["cron_schedule"]["cron"], ours["max_concurrency"]
        assert (when, overlap, ours["mode"]) == ("0 15 17 * * *", "1", "ENABLE")
    else:
        when, overlap = ours["cron"], ours["maxConcurrentActiveRunCount"]
        assert (when, overlap) == ("TZ=Asia/Tokyo 15 2 * * *", "1")


def test_a_schedule_stays_if_its_successor_is_refused(shop, service):
    command("schedule", shop.spec_path)
    before = dict(service.schedules)
    service.faults["add_schedule"] = [400]
    with pytest.raises(Refusal):
        command("schedule", shop.spec_path)
    assert service.schedules == before


@pytest.mark.parametrize(
    ("stand_in", "path", "reply"),
    [
        (Kubeflow, "/apis/v2beta1/runs/1", {"state": "DONE"}),
        (Kubeflow, "/apis/v2beta1/runs/1", {"id": "1"}),
        (Kubeflow, "/apis/v2beta1/jobs", {}),
        (Vertex, "/v1/projects/a/locations/b/pipelineJobs/1", {"state": "DONE"}),
        (Vertex, "/v1/projects/a/locations/b/schedules", {"schedules": [{"when": "now"}]}),
    ],
)
def test_a_stand_in_that_strays_from_the_published_api_is_caught(stand_in, path, reply):
    with pytest.raises((AssertionError, KeyError, ValueError)):
        stand_in().conforms(Exchange("GET", path, {}, None, 200, reply))
