import datetime as dt
import json

import pytest

from askahead.night.conclusion import close_abandoned
from askahead.registry.runs import Runs
from askahead.reports.webhook import URL_VARIABLE, announce
from askahead.runners.result import NightResult
from testkit.browsing import MARKUP, crawl, site_of
from testkit.chat_bot import parking_questions, with_turns
from testkit.programs import free_port
from testkit.releases import Releases
from testkit.searching import files_holding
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_suspect_day_is_news_once_and_so_is_its_return(live_shop, slack, page):
    def with_a_default(rows):
        return rows.assign(intent=rows["intent"].mask(rows.index % 5 < 2, MARKUP))

    record = live_shop.log_days([7], edit=with_a_default).night(7)
    (text,) = slack.messages
    assert text.startswith("shop, 2026-03-09: skipped")
    assert "The labels of 2026-03-09 are suspect" in text
    assert "`askahead include SPEC --from 2026-03-09`" in text
    assert NightResult.of(record, Runs(live_shop.store)).suspect_days == ["2026-03-09"]

    assert live_shop.log_days([8]).night(8).outcome == "skipped"
    assert len(slack.messages) == 1
    home = site_of(live_shop) / "index.html"
    texts = crawl(page, home)
    assert "Needs a look: some labels are suspect" in texts[home]
    assert "askahead exclude SPEC --from 2026-03-09" in texts[home]
    assert "but some labels are suspect" in texts[home.with_name("drift.html")]
    assert (
        "Skipped, and some labels are suspect" in texts[home.parent / record.run_id / "report.html"]
    )

    live_shop.log_days([7]).night(8)
    assert "2026-03-09 are back in use, because the rows have been corrected" in slack.messages[1]
    assert "Went well" in home.read_text()


@pytest.mark.slow
def test_a_new_topic_is_news_once_and_forgetting_its_user_unquotes_them(live_bot, slack, page):
    texts = [f"{text} <b>" for text in parking_questions(18)]
    for number in (7, 8):
        users = [f"user-{number}-{n}" for n in range(len(texts))]
        said = [
            f"{text} {user[5:]} mail jo@example.com"
            for text, user in zip(texts, users, strict=True)
        ]
        live_bot.log_days([number], chats=200, edit=with_turns(said, user_id=users))
    live_bot.configure(drift={"min_effect": 0.5})
    first, second = (live_bot.night(number) for number in (7, 8))
    (text,) = slack.messages
    assert text.startswith("bot, 2026-03-09: skipped")
    assert "A new topic about" in text
    assert "your garage" in text
    assert "Nothing drifted" not in text + second.explanation
    assert "first reported on 2026-03-09, still fits no known intent" in second.explanation

    (topic,) = NightResult.of(first, Runs(live_bot.store)).public()["new_topics"]
    assert (topic["turns"], topic["since"], len(topic["examples"])) == (18, "2026-03-09", 5)
    assert all(each.endswith("mail [email]") for each in topic["examples"])
    shown = crawl(page, site_of(live_bot) / "drift.html")[site_of(live_bot) / "drift.html"]
    assert "Users ask about a new topic" in shown
    assert second.new_topics[0].examples[0] in shown

    quoted = topic["examples"][0].partition("<b>")[2]
    assert files_holding(live_bot.folder / "store", quoted)
    assert (
        command("forget", live_bot.spec_path, "--user", f"user-{quoted.split()[0]}").exit_code == 0
    )
    assert files_holding(live_bot.folder / "store", quoted) == []


def test_a_message_names_versions_and_goes_by_the_pointer_as_it_is_when_sent(slack, tmp_path):
    def too_old(record):
        record.decision.reason = "The live model is 30 days old."

    shop = Releases(tmp_path)
    old, new = shop.night(), shop.night(edit=too_old)
    assert f"Live: {new}.\nVersion {old} is 30 days old." in slack.messages[1]

    shop.do("rollback", "--reason", "Complaints")
    runs = Runs(shop.store)
    killed = next(runs.newest_first())  # as if it had died just after it moved the pointer
    killed.outcome, killed.started = None, killed.started - dt.timedelta(4)
    runs.save(killed)
    close_abandoned(shop.spec, shop.store)
    headline, details, _ = slack.messages[2].splitlines()
    assert headline.endswith(f"promoted. Live: {old}. Candidate: {new}.")
    assert details.startswith("Releases are on hold")
    assert f"{new} was live, and was rolled back" in details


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
