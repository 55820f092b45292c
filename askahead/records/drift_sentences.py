"""Says each drifted signal as a plain sentence with its figures.

The sentences are derived from the stored findings, so the records of earlier releases get them too.
"""

from collections.abc import Callable

from askahead.common.wording import counted, joined, percents, quoted, scores, shortened
from askahead.records.drift import Drift, Finding, Share
from askahead.records.evaluation import title_of

MOST_SIGNALS_DESCRIBED = 3

_MOST_NEW_VALUES = 3
_SUBJECTS = {
    "(intents)": "the mix of intents",
    "(clicked intents)": "the mix of intents that users click or type",
    "(events)": "the mix of user events",
    "(length)": "the length of users' messages",
    "(meaning)": "the mix of topics in users' messages",
    "(unseen words)": "the share of messages with a word that is new to the live model",
    "(UNK rate)": "the share of messages that the live model labels UNK (no known intent)",
    "(new intents)": "the share of labels that are new to the live model",
}
_NEW_THINGS = {"intents": "intents", "events": "kinds of user event"}
_POOLED_VALUES = {
    "(other)": "rare or new values",
    "(absent)": "missing values",
    "(one user's value)": "a value that only one user has",
    "(far from every intent)": "messages unlike any known intent",
}


def describe_drift(drift: Drift, most: int = MOST_SIGNALS_DESCRIBED) -> list[str]:
    """Return a sentence for each of the first `most` drifted signals, and a count of the rest.

    A fall in the live model's score comes first, since it matters most.
    """
    drifted = [finding for finding in drift.findings if finding.drifted]
    drifted.sort(key=lambda finding: finding.kind != "quality")
    sentences = [describe_finding(finding) for finding in drifted[:most]]
    if rest := len(drifted) - len(sentences):
        sentences.append(f"{counted(rest, 'more signal' if sentences else 'signal')} drifted.")
    return sentences


def describe_finding(finding: Finding) -> str:
    """Say what changed in one signal, or that it did not drift."""
    if not finding.drifted:
        return f"No drift in {_subject(finding)}."
    describe = _BY_KIND.get(finding.kind) or _BY_CHANGE.get(finding.change)
    if not (describe and finding.shares):
        return f"There is drift in {_subject(finding)}."
    sentence = describe(finding)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _score(finding: Finding) -> str:
    share = _share_of(finding, "score")
    before, after = scores(share.before, share.after)
    if finding.change == "scores below counting":
        baseline = "always answering with the most common recent intents"
        return f"{_subject(finding)} is {after}, and {baseline} would score {before}"
    return f"{_subject(finding)} fell from {before} to {after}"


def _rate(finding: Finding) -> str:
    return f"{_subject(finding)} {_moved(_share_of(finding, finding.name))}"


def _unknown_intents(finding: Finding) -> str:
    _, share = percents(0, _share_of(finding, finding.name).after)
    unknown = "intents that the live model does not know"
    return f"{share} of the recent labels are {unknown}{_such_as(finding)}"


def _presence(finding: Finding) -> str:
    share = _share_of(finding, "(present)")
    if finding.kind == "events":
        return f"the share of users with any event {_moved(share)}"
    if finding.kind != "feature":
        return f"the share of rows with a value for {_subject(finding)} {_moved(share)}"
    before, after = percents(share.before, share.after)
    change = (
        finding.change if finding.change in ("appeared", "vanished") else f"is {finding.change}"
    )
    direction = "up" if share.after > share.before else "down"
    return f"{_subject(finding)} {change}: it is in {after} of rows, {direction} from {before}"


def _shifted_values(finding: Finding) -> str:
    def size(share: Share) -> tuple[float, bool]:
        """A named value says more than a pool of them, and a rise more than the matching fall."""
        weight = 0.5 if share.value in ("(other)", "(absent)") else 1
        return round(weight * abs(share.after - share.before), 9), share.after > share.before

    largest = max(finding.shares, key=size)
    subject = _subject(finding)
    subject = f"the values of {subject}" if finding.kind == "feature" else subject
    return f"{subject} shifted: {_value(finding, largest.value)} {_moved(largest)}"


def _new_values(finding: Finding) -> str:
    things = _NEW_THINGS.get(finding.kind, f"values in {_subject(finding)}")
    moved = _moved(_share_of(finding, "(new)"))
    return f"there are new {things}{_such_as(finding)}: their share {moved}"


_BY_KIND: dict[str, Callable[[Finding], str]] = {
    "quality": _score,
    "rate": _rate,
    "unknown": _unknown_intents,
}
_BY_CHANGE: dict[str, Callable[[Finding], str]] = {
    "appeared": _presence,
    "vanished": _presence,
    "present more often": _presence,
    "absent more often": _presence,
    "values shifted": _shifted_values,
    "more new values": _new_values,
}


def _subject(finding: Finding) -> str:
    if finding.kind == "feature":
        return f"the feature {quoted(finding.name)}"
    if finding.kind == "quality":
        return f"the live model's {title_of(finding.metric) if finding.metric else 'score'}"
    return _SUBJECTS.get(finding.name, quoted(finding.name))


def _value(finding: Finding, value: str) -> str:
    if value in _POOLED_VALUES:
        return _POOLED_VALUES[value]
    if (finding.kind, finding.name) == ("text", "(length)"):
        return f"messages of {shortened(value)} characters"
    if (finding.kind, finding.name) == ("text", "(meaning)"):
        return f"messages close to the intent group {quoted(value.removeprefix('near '))}"
    return quoted(value)


def _share_of(finding: Finding, value: str) -> Share:
    """A value that no row held, before or after, is not stored."""
    absent = Share(value=value, before=0, after=0)
    return next((share for share in finding.shares if share.value == value), absent)


def _moved(share: Share) -> str:
    before, after = percents(share.before, share.after)
    return f"{'rose' if share.after > share.before else 'fell'} from {before} to {after}"


def _such_as(finding: Finding) -> str:
    names = [quoted(value) for value in finding.new_values[:_MOST_NEW_VALUES]]
    return f", such as {joined(names)}" if names else ""
