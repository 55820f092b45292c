"""Which nights refresh the memory, and what a failure around that step leads to."""

import pytest

from askahead.errors import Refusal
from askahead.registry.memories import Memories
from testkit.shop import day


def fail(*_):
    raise Refusal("It broke.")


def memory_date(shop):
    return Memories(shop.store).current().date


def test_a_night_whose_retrain_fails_is_failed_and_still_refreshes(live_shop, monkeypatch):
    monkeypatch.setattr("askahead.tasks.suggest.recipe.SuggestRecipe.build_features", fail)
    record = live_shop.log_days([7]).night(7, force=True)
    assert (record.outcome, record.failure.message) == ("failed", "It broke.")
    assert memory_date(live_shop) == day(7)


def test_data_that_fails_its_checks_does_not_enter_and_nor_does_a_backfill(live_shop):
    first = Memories(live_shop.store).current()
    failed = live_shop.night(7)  # whose export is missing
    assert (failed.outcome, failed.steps[-1].name) == ("failed", "validate")
    record = live_shop.night(5)
    assert (record.outcome, record.memory) == ("skipped", first.name)
    assert Memories(live_shop.store).kept() == [first]


@pytest.mark.parametrize(("first_night", "outcome"), [(False, "failed"), (True, "promoted")])
def test_a_refresh_that_fails_is_never_silent(request, monkeypatch, first_night, outcome):
    shop = request.getfixturevalue("shop" if first_night else "live_shop")
    monkeypatch.setattr("askahead.tasks.suggest.memory.SuggestMemory.write", fail)
    record = shop.night(6)
    assert record.outcome == outcome
    assert "It broke." in (record.warning if first_night else record.explanation)
