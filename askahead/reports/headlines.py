"""The answer at the top of each page, and its colour. It follows where the version stands now."""

from typing import Literal, NamedTuple

from askahead.common.wording import shortened
from askahead.records.audit_sentences import who
from askahead.records.drift import FEWEST_ROWS
from askahead.records.hindsight import live_then
from askahead.records.run import Outcome, RunRecord
from askahead.registry.standing import Role, Standing

Tone = Literal["promoted", "skipped", "pending", "rejected", "failed", "unfinished", "suspect"]
"""A class in the style sheet."""


class Headline(NamedTuple):
    tone: Tone
    text: str


_WITHOUT_CANDIDATE: dict[Outcome | None, Headline] = {
    "skipped": Headline("skipped", "Went well: no retrain"),
    "failed": Headline("failed", "Failed"),
    None: Headline("unfinished", "Unfinished: it is running, or was killed"),
}
_TONES: dict[Role, Tone] = {
    "live": "promoted",
    "canary": "pending",
    "pending": "pending",
    "trial": "pending",
    "rejected": "rejected",
    "superseded": "unfinished",
    "rolled_back": "failed",
    "withdrawn": "rejected",
    "damaged": "failed",
}


def tone_of(standing: Standing) -> Tone:
    if standing.role in ("live", "trial") and standing.manifest and not standing.passed_gate:
        return "rejected"
    return "unfinished" if standing.overtaken_by else _TONES[standing.role]


def of_night(run: RunRecord, standing: Standing | None) -> Headline:
    """Answer "Did the last night go well?". `standing` is that of its candidate."""
    if not standing or run.outcome in _WITHOUT_CANDIDATE:
        return _WITHOUT_CANDIDATE.get(run.outcome, _WITHOUT_CANDIDATE[None])
    actor = shortened(who(standing.change)) if standing.change else None
    live = {
        "promoted": "Went well: a new model is live",
        "rejected": "Overridden: the candidate failed the gate, but is live",
    }
    answers: dict[Role, str] = {
        "live": live.get(run.outcome or "", "Went well: the candidate has since gone live"),
        "canary": "Finished: the candidate is in a canary",
        "pending": "Finished: the candidate passed, but "
        + ("a newer version is live" if standing.overtaken_by else "is not live yet"),
        "rejected": f"Turned down: {actor} rejected the candidate"
        if actor
        else "Finished: the candidate was rejected",
        "superseded": "Replaced: the night's model is no longer live",
        "rolled_back": f"Rolled back: {actor} took the night's model back",
        "withdrawn": "Withdrawn: the candidate has left its canary",
    }
    return Headline(tone_of(standing), answers.get(standing.role, "The candidate is damaged"))


def of_run(run: RunRecord, standing: Standing | None) -> Headline:
    """A run's outcome, and what has since become of its candidate if that is something else."""
    outcome = run.outcome or "unfinished"
    if not standing or run.outcome in _WITHOUT_CANDIDATE:
        return Headline("pending" if outcome == "trial" else outcome, outcome.capitalize())
    since = change_since(run.outcome, standing)
    title = outcome.capitalize() + " in another store" * bool(run.imported_from)
    return Headline(tone_of(standing), f"{title}, and now {since}" if since else title)


def change_since(outcome: Outcome | None, standing: Standing) -> str | None:
    """Where a run's candidate stands in a few words, unless the run's outcome says as much."""
    as_left = standing.role == ("live" if outcome == "promoted" else outcome)
    if standing.overtaken_by:
        return "overtaken"
    if as_left and not standing.is_rejected_by_person:
        return None
    return "in a canary" if standing.role == "canary" else standing.label


def still_waits(standing: Standing | None) -> bool:
    """Whether a candidate waits just as its run left it, so that the run's reason still holds."""
    if not (standing and standing.next_command()):
        return False
    return not standing.change or bool(standing.change.run_id)


def of_release(standing: Standing) -> Headline:
    """Answer "May this ship?"."""
    role, passed = standing.role, standing.passed_gate
    answers: dict[Role, str] = {
        "live": "Yes: it passed the gate, and is live",
        "canary": "Yes: it passed the gate, and is in a canary",
        "pending": "Yes: it passed the gate, and waits for a person",
        "trial": "Yes: this trial passed the gate",
        "rejected": "No: a person rejected it",
        "superseded": "It was live, and was replaced",
        "rolled_back": "No: it was rolled back",
        "withdrawn": "No: it was withdrawn from its canary",
    }
    if not standing.manifest:
        return Headline("failed", "Unknown: its manifest is damaged")
    if not passed and role in ("rejected", "trial"):
        return Headline("failed", "No: it failed the gate")
    if not standing.is_cleared and role in ("live", "canary", "pending", "trial"):
        in_use = {"live": ", and is live by an override", "canary": ", and is in a canary"}
        return Headline("rejected", f"It {standing.verdict}{in_use.get(role, '')}")
    if standing.is_pruned and role in ("pending", "trial"):
        return Headline("unfinished", "No: it passed the gate, but has been pruned")
    if standing.overtaken_by:
        return Headline("unfinished", "It passed the gate, but a newer version is live")
    return Headline(tone_of(standing), answers[role])


def of_drift(run: RunRecord, *, has_suspect_labels: bool) -> Headline:
    """Answer "What drifted?", for a run that checked."""
    assert run.drift
    drift, topics = run.drift, run.new_topics
    if drifted := [finding for finding in drift.findings if finding.drifted]:
        if all(finding.kind == "quality" for finding in drifted):
            return Headline("rejected", f"Version {live_then(run)} scored lower")
        return Headline("rejected", f"{len(drifted):,} of {drift.views:,} signals drifted")
    if topics:
        about = "new topics" if topics[1:] else "a new topic"
        return Headline(
            "suspect",
            f"Users ask about {about}" + ", and some labels are suspect" * has_suspect_labels,
        )
    if has_suspect_labels:
        return Headline("suspect", "Nothing drifted, but some labels are suspect")
    if drift.rows < FEWEST_ROWS:
        return Headline("unfinished", "Too few rows to tell")
    if 0 < drift.labelled < FEWEST_ROWS:
        return Headline("skipped", "No input drifted, and the labels are too few to tell")
    return Headline("skipped", "Nothing drifted")
