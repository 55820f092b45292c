"""The review queue and its labels, on both databases."""

from concurrent.futures import ThreadPoolExecutor

from askahead.database.erasure import delete_older
from askahead.privacy.forgetting import forget
from askahead.privacy.masking import mask_in_place
from testkit.review import item, review_of, texts
from testkit.searching import database_holds

CARD = "4111 1111 1111 1111"


def in_force(labels):
    return [(each.item.turn.text, each.intent) for each in labels.in_force()]


def test_reviewers_who_ask_at_once_get_different_turns(database):
    queue, _ = review_of(database)
    queue.replace([item(f"turn {n}", n) for n in range(30)] + [item("unranked", None)], 0)
    with ThreadPoolExecutor(8) as pool:
        leased = list(pool.map(lambda who: texts(queue.lease(who, who, 5)), "abcdefgh"))
    assert sorted(t for each in leased for t in each) == sorted(f"turn {n}" for n in range(30))
    assert texts(queue.lease("a", "a", 5)) == leased[0]
    assert review_of(database, "other")[0].lease("a", "a", 5) == []


def test_an_abandoned_or_skipped_turn_goes_to_another_reviewer(database):
    queue, _ = review_of(database)
    queue.replace(turns := [item("one", 1), item("two", 2), item("three", 3)], 0)
    assert texts(queue.lease("gone", "ann", 1, seconds=0)) == ["one"]
    assert texts(queue.lease("tab", "bo", 2)) == ["one", "two"]
    queue.skip(turns[0].turn.turn_id, "tab", "bo")
    queue.replace(turns, 0)
    assert texts(queue.lease("tab", "bo", 3)) == ["two", "three"]
    assert texts(queue.lease("back", "ann", 3)) == ["one"]
    queue.release("tab")
    assert texts(queue.lease("back", "ann", 3)) == ["one", "two", "three"]


def test_a_new_queue_keeps_leased_and_newer_turns_and_leaves_out_labelled_ones(database):
    queue, labels = review_of(database)
    done, fresh = item("done", 3), item("fresh", 4, request_id="r", time=11)
    queue.replace([item("held", 1, cluster="1"), item("stale", 2), done, fresh], 0)
    queue.lease("tab", "ann", 1)
    labels.add("a", [(done, "price")], "ann")
    queue.replace([item("new", 2, cluster="1"), done], 10)
    assert queue.waiting() == {"doubtful": 3}
    assert texts(queue.lease_cluster("1", "tab", 9)) == ["new"]
    assert texts(queue.lease("other", "bo", 9)) == ["fresh"]
    assert texts(queue.lease("tab", "ann", 9)) == ["held", "new"]


def test_a_leased_turn_keeps_its_part_in_the_draw_that_it_was_handed_out_from(database):
    def drawn(text, sample):
        return item(text, 0, "random", draw={"sample": sample, "position": 0}, version=str(sample))

    def held():
        return {i.turn.text: (i.reason, i.version) for i in queue.held_by("file")}

    queue, _ = review_of(database)
    queue.replace([item("hard", version="1"), drawn("any", 1)], 0)
    queue.lease("file", "ann", 2)
    queue.replace(tonight := [drawn("hard", 2), item("any", version="2")], 0)
    assert held() == {"hard": ("doubtful", "2"), "any": ("random", "1")}
    queue.replace(tonight, 0, made_for="file")
    assert held() == {"hard": ("random", "2"), "any": ("doubtful", "2")}


def test_labels_are_audited_count_once_and_can_be_undone(database):
    queue, labels = review_of(database)
    queue.replace([one := item("one"), two := item("two", 1)], 0)
    assert labels.add("a", [(one, "price"), (two, "price")], "ann") == 2
    assert labels.add("a", [(one, "price"), (two, "price")], "ann") == 0
    labels.add("b", [(one, "stock")], "bo")
    assert in_force(labels) == [("two", "price"), ("one", "stock")]
    revision = labels.revision()
    assert [labels.undo("b", "cy"), labels.undo("b", "di")] == [1, 0]
    assert labels.revision() != revision
    assert (in_force(labels), labels.intents()) == ([("one", "price"), ("two", "price")], ["price"])
    assert queue.lease("tab", "ann", 9) == []
    labels.undo("a", "ann")
    assert texts(queue.lease("tab", "ann", 9)) == ["one", "two"]
    audit = [(each.by, each.undone_by) for each in labels.audit()]
    assert audit == [("ann", "ann"), ("ann", "ann"), ("bo", "cy")]


def test_retention_takes_the_queued_turns_and_leaves_the_labels(database):
    queue, labels = review_of(database)
    old = item("old", request_id="1", time=1)
    queue.replace([old, item("as old", request_id="2", time=1), item("of a file", time=1)], 0)
    labels.add("a", [(old, "price")], "ann")
    delete_older(queue.database, "bot", 2, None)
    assert texts(queue.lease("tab", "ann", 9)) == ["of a file"]
    assert in_force(labels) == [("old", "price")]


def test_forget_and_mask_reach_the_queue_and_the_labels(bot, database):
    task = bot.log_days([0]).configure(serving={"database": database}).task
    queue, labels = review_of(database)
    hers = {"shop_id": "a", "conversation_id": "c"}
    turns = [
        item("zanzibar", request_id="1", user_id="zoe", **hers),
        item("yes", request_id="2", context=[("user", "zanzibar")], **hers),
        item(f"pay {CARD}", label=CARD),
        item("pay 5555 5555 5555 4444"),
        item("ok", context=[("agent", CARD)], answer=CARD, likeliest=[(CARD, 1)]),
    ]
    queue.replace(turns, 0)
    labels.add("a", [(each, "price") for each in turns[:3]], "ann")
    assert database_holds(database, "zanzibar")
    assert forget(task, "user", "zoe", None).reviewed == 4
    queue.add(turns[:2])  # as a night or an import that began earlier would
    labels.add("b", [(turns[0], "price")], "ann")
    assert not database_holds(database, "zanzibar", "zoe")

    assert mask_in_place(task).reviewed == 4
    assert not database_holds(database, CARD, "5555 5555", turns[2].turn.turn_id)
    assert in_force(labels) == [(task.spec.masker.text(f"pay {CARD}"), "price")]
    assert texts(queue.lease("tab", "ann", 9)) == ["ok"]
