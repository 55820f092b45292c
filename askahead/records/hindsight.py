"""Rewords what a run said at the time, so that it stays true after other versions go live.

Many of those sentences are stored as text, in earlier releases' records too.
"""

import re

from askahead.common.wording import ANY_SPEC
from askahead.records.drift_sentences import MOST_SIGNALS_DESCRIBED
from askahead.records.run import MEMORY_STEP, RunRecord, Step

# What is in quotes comes from users' data, and is matched only in order to be passed over.
_LIVE_MODEL = re.compile(r"(?<!\w)'.+?'(?!\w)|\b(?P<article>[Tt])he live model\b")
_IN_THE_PAST = {
    "deploy": {" is live": " went live", " is stored, but not live": " was stored"},
    "canary": {"still running": "still running that night"},
    MEMORY_STEP: {" is current": " became current"},
}


def naming_live(text: str, version: str | None) -> str:
    """Replace "the live model" by the version that it meant when the text was written."""
    if not version:
        return text
    names = {"T": f"Version {version}", "t": f"version {version}"}
    return _LIVE_MODEL.sub(lambda found: names.get(found["article"], found[0]), text)


def live_then(run: RunRecord) -> str | None:
    """The version that a run checked for drift, and compared its candidate with."""
    return run.decision.live_version if run.decision else None


def retell(
    run: RunRecord,
    most: int = MOST_SIGNALS_DESCRIBED,
    spec: str | None = ANY_SPEC,
    *,
    still_waits: bool = False,
) -> list[str]:
    """Explain a run as `RunRecord.sentences` does, for someone who reads it later.

    The reason that held its candidate back is given only if that candidate `still_waits`.
    """
    if not still_waits:
        run = run.model_copy(update={"held_because": "did not go live that night"})
    return [naming_live(sentence, live_then(run)) for sentence in run.sentences(most, spec)]


def retell_step(step: Step, run: RunRecord) -> str:
    summary = step.summary
    for present, past in _IN_THE_PAST.get(step.name, {}).items():
        summary = summary.replace(present, past)
    # A canary is settled before the drift check, against the version that it may have replaced.
    if step.name == "canary":
        return summary.replace("the live model", "the model that was live")
    return naming_live(summary, live_then(run))
