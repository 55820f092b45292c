"""The keys `intents.rename` and `intents.retire`."""

import pytest

from askahead.errors import Refusal
from askahead.tasks.lookup import load_task, task_from


@pytest.fixture
def spec_with(save):
    def load(intents, task="interpret"):
        data = {"interpret": "turns", "suggest": "requests"}[task]
        text = f"name: x\ntask: {task}\ndata: {{{data}: t.csv}}\nintents: {intents}\n"
        return load_task(save(text, "spec.yaml")).spec

    return load


def test_chains_are_followed_and_their_later_links_come_first(spec_with):
    changes = spec_with("{rename: {a: b, x: c, b: c, y: UNK}, retire: gone}").intents
    assert [*map(changes.of, ["a", "b", "c", "gone", "other"])] == ["c", "c", "c", None, "other"]
    assert changes.of_all(["gone", "y", "a", "c", "UNK"]) == ["UNK", "c"]
    assert changes.old_names("c") == ["x", "b", "a"]


def test_names_stay_as_they_are_written(spec_with):
    spec = spec_with("{rename: {no: 010, 1.10: yes, 3.0: null, 2026-01-01: 1e3}, retire: [off, 7]}")
    expected = {"no": "010", "1.10": "yes", "3": "null", "2026-01-01": "1e3"}
    assert (spec.intents.rename, spec.intents.retire) == (expected, ["off", "7"])
    assert task_from(spec.model_dump(mode="json")).spec == spec  # as each step gets it


@pytest.mark.parametrize("empty", ["", "{}", "{rename: , retire: }"])
def test_an_empty_section_changes_nothing(spec_with, empty):
    assert not spec_with(empty).intents


@pytest.mark.parametrize(
    ("intents", "message"),
    [
        ("{rename: {a: b, b: a}}", "circle: 'a' to 'b' to 'a'"),
        ("{rename: {x: a, a: b, b: a}}", "circle"),
        ("{rename: {a: a}}", "'a' is renamed to itself"),
        ("{rename: {a: b}, retire: [b]}", "'b', which is retired"),
        ("{rename: {a: b}, retire: [a]}", "both renamed and retired"),
        ("{rename: {a: [b, c]}}", "To split an intent"),
        ("{rename: {a: b, a: c}}", "'a' is given twice"),
        ("{rename: {a: }}", "list it under `intents.retire`"),
        ("{rename: [a, b]}", "each old name with its new one"),
        ("{rename: {UNK: other}}", "neither renamed nor retired"),
        ("{retire: [unk]}", "neither renamed nor retired"),
        ("{rename: {a: unk}}", "write 'unk' as UNK"),
        ("{rename: {a: (handover)}}", "handover message"),
        ("{renames: {a: b}}", "Did you mean 'rename'"),
    ],
)
def test_changes_with_no_clear_meaning_are_refused(spec_with, intents, message):
    with pytest.raises(Refusal) as refusal:
        spec_with(intents)
    assert message in str(refusal.value)


def test_unk_is_a_label_like_any_other_to_suggest_but_never_a_target(spec_with):
    assert spec_with("{retire: [UNK]}", "suggest").intents.of("UNK") is None
    with pytest.raises(Refusal, match="Retire 'a' instead"):
        spec_with("{rename: {a: UNK}}", "suggest")
