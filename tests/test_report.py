"""The report in a real browser."""

from pathlib import Path

from askahead.night.runs import REPORT_FILE, Runs

MARKUP = "</script><img src=x onerror=alert(1)><b>{{7*7}}</b>![x](x.png)"


def test_the_page_tells_what_drifted_why_it_retrained_and_each_check(live_shop, page):
    def with_markup(rows):
        return rows.assign(tier=rows["tier"].mask(rows.index % 2 == 0, MARKUP), **{MARKUP: "on"})

    live_shop.configure(gate={"slices": ["tier"], "floors": {"hr@1": 0.99}})
    record = live_shop.log_days([7], edit=with_markup).night(7)
    page.goto(Path(Runs(live_shop.store).locate(record.run_id, REPORT_FILE)).as_uri())

    assert page.text_content("h1") == "rejected"
    assert "Reaches the floor for HR@1" in page.inner_text("#explanation")
    assert "Retrained. Drift in" in page.inner_text("#decision")
    assert {MARKUP, "tier"} <= set(record.drifted)
    drift = page.inner_text("#drift")
    for finding in record.drift.findings[: len(record.drifted)]:
        assert (
            f"{finding.name}\t{finding.change}\t{finding.distance:.3f}\t{finding.limit:.3f}"
            in drift
        )
    checks = page.locator("#checks tr").all_inner_texts()[1:]
    assert len(checks) == len(record.verdict.checks)
    hit_rate = record.evaluation.metrics["candidate"]["hr@1"]
    assert checks[0] == f"fail\tReaches the floor for HR@1 HR@1\t{hit_rate:.4f}\t≥ 0.9900"
    assert page.locator("img, b, script").count() == 0

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.click("text=Evidently's page")
    page.wait_for_selector("text=Drift in column 'tier'")
    assert page.get_by_text("Data drift detected").count() == len(record.drifted)
    assert page.locator("img").count() == 0


def test_text_drift_shows_the_turns_behind_it_as_text(live_bot, page):
    def with_markup(turns):
        chosen = turns["intent"] == "price"
        return turns.assign(
            text=turns["text"].mask(chosen, MARKUP), intent=turns["intent"].mask(chosen, MARKUP)
        )

    record = live_bot.log_days([7], chats=150, edit=with_markup).night(7)
    page.goto(Path(Runs(live_bot.store).locate(record.run_id, REPORT_FILE)).as_uri())
    assert MARKUP in page.locator("figure", has_text="(new intents)").locator("q").all_inner_texts()
    assert "UNK recall" in page.inner_text("#gate")
    assert "TF-IDF" in page.inner_text("#gate")
    assert page.locator("img, b, script").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.click("text=Evidently's page")
    page.wait_for_selector("text=Drift in column '(new intents)'")
    assert page.get_by_text("Data drift detected").count() == len(record.drifted)
