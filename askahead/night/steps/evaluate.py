"""The step that scores the candidate and its rivals on the holdout."""

from contextlib import ExitStack, suppress
from pathlib import Path

from askahead.data.holdout import HoldoutPlan
from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.evaluation.anchor import anchor_of, next_anchor
from askahead.evaluation.evaluate import EarlierModel, evaluate
from askahead.evaluation.gate import plausible_ceiling
from askahead.night.attribution import attribute_examples
from askahead.night.context import StepContext, pipeline_step
from askahead.night.pinned import check_candidate
from askahead.records.drift import Decision
from askahead.records.evaluation import title_of
from askahead.records.manifest import Anchor
from askahead.registry.memories import Memories
from askahead.registry.store import Damaged


@pipeline_step("evaluate")
def run(
    step: StepContext, snapshot: Path, decision: Path, split: Path, bundle: Path, evaluation: Path
) -> None:
    decided, data, card = Decision.load(decision), Snapshot(snapshot), step.task.scorecard
    holdout, is_repair = HoldoutPlan.of(decided), bool(decided.repair_days)
    store, rival, rows = step.store, holdout.rival, Split.load(split)
    with ExitStack() as opened:
        live = opened.enter_context(store.bundle(rival)) if rival else None
        anchor, earlier = None, None
        if holdout.live_version and not is_repair:
            with suppress(Damaged):  # the live model then takes the anchor's place
                manifest = store.manifest(holdout.live_version)
                if version := anchor_of(manifest, store.pointer(), data.info.date):
                    folder = opened.enter_context(store.bundle(version))
                    anchor, earlier = version, EarlierModel(folder, step.trained_rows(version))
        earlier = earlier if rival else None  # clicks are no fairer to judge it by
        memory = opened.enter_context(
            Memories(store).for_scorers(step.task.memory if live else None)
        )
        if memory and step.task.memory:
            step.task.memory.hold_out(memory, data.examples, rows.holdout)
        found = evaluate(
            step.task, data, rows, bundle, live, is_repair=is_repair, anchor=earlier, memory=memory
        )
    found.anchor_version, found.intents_changed = anchor, decided.rule == "intents_changed"
    if version := next_anchor(found, holdout.live_version, anchor):
        found.next_anchor = Anchor(version=version, date=store.manifest(version).date)
    main = found.against_popularity.metric
    # Clicks are easy to predict, and so are the labels of a spec that vouches for a telling input.
    if not (card.can_be_perfect or holdout.needs_canary or step.task.examples.schema.not_leaks):
        is_comparable = not (is_repair or found.intents_changed)  # a merge makes the task easier
        when_shipped = store.manifest(rival).metrics[main] if rival and is_comparable else None
        found.plausible_up_to = plausible_ceiling(found.against_popularity.rival, when_shipped)
    step.publish(found, evaluation)
    attribute_examples(step, data)
    if data.pinned:
        found.pinned = check_candidate(step, data, bundle, as_canary=decided.needs_canary)
        step.publish(found, evaluation)
    scores = ", ".join(f"{name} {metrics[main]:.3f}" for name, metrics in found.metrics.items())
    step.say(f"{title_of(main)}: {scores}")
