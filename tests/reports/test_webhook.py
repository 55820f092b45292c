import json

import pytest

from askahead.registry.runs import Runs
from askahead.reports.webhook import URL_VARIABLE, announce
from testkit.programs import free_port
from testkit.shop import command
from testkit.stand_ins.server import StandIn, route


class Slack(StandIn):
    def conforms(self, exchange):
        assert isinstance(exchange.sent["text"], str)

    @route("POST", "/hooks/top-secret")
    def post(self, request):
        return {}

    @property
    def messages(self):
        return [each.sent["text"] for each in self.exchanges if each.status == 200]


@pytest.fixture
def slack(monkeypatch):
    with Slack() as stand_in:
        monkeypatch.setenv(URL_VARIABLE, f"{stand_in.url}/hooks/top-secret")
        yield stand_in


def test_it_tells_of_every_night_but_a_quiet_one(live_shop, slack):
    live_shop.configure(report_url="https://reports.example/", release={"approval": "manual"})
    slack.faults["post"] = [503]
    live_shop.log_days([7, 8]).night(7)
    pending, failed = live_shop.night(8, force=True), live_shop.night(9)
    assert [text.split(".")[0] for text in slack.messages] == [
        "shop, 2026-03-10: pending",
        "shop, 2026-03-11: failed",
    ]
    assert f"Candidate: {pending.candidate_version}" in slack.messages[0]
    assert f"https://reports.example/{failed.run_id}/report.html" in slack.messages[1]


def test_it_tells_of_a_night_that_could_not_even_start(slack, tmp_path):
    assert command("run", tmp_path / "gone.yaml").exit_code == 2
    assert "gone.yaml cannot be read" in slack.messages[0]


def test_users_text_names_nobody_and_links_nowhere(slack):
    announce("<!channel> @here", "<http://a.example|b> [c](d) & HR@1")
    (text,) = slack.messages
    assert [bad for bad in ("<", "@here", "://", "](") if bad in text] == []
    assert text.endswith("&amp; HR@1")


@pytest.mark.parametrize("url", [None, "http://127.0.0.1:{}/top-secret", "ftp:// top-secret"])
def test_a_lost_message_is_noted_without_its_url(live_shop, slack, monkeypatch, caplog, url):
    slack.faults["post"] = [404]
    if url:
        monkeypatch.setenv(URL_VARIABLE, url.format(free_port()))
    live_shop.night(9)
    record = next(Runs(live_shop.store).newest_first())
    assert f"Check {URL_VARIABLE}" in record.warning
    storage = live_shop.store.storage
    assert "top-secret" not in caplog.text + json.dumps(
        [str(storage.read(k)) for k in storage.list_keys("")]
    )
