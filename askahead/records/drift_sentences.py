"""Says each drifted signal as a plain sentence with its figures.

The sentences are derived from the stored findings, so the records of earlier releases get them too.
"""

from collections.abc import Callable

from askahead.common.wording import counted, day_range, joined, percents, quoted, scores, shortened
from askahead.records.drift import FEWEST_ROWS, Drift, Finding, Share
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
_UNITS = {"feature": "row", "events": "user", "text": "message", "rate": "message"}
_POOLS_OF_NEW_INTENTS = ("(new)", "(other)")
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
    repeats = [finding for finding in drifted[:most] if is_about_new_intents(finding, drift)][1:]
    sentences = [describe_finding(each, drift) for each in drifted[:most] if each not in repeats]
    if rest := len(drifted[most:]):
        sentences.append(f"{counted(rest, 'more signal' if sentences else 'signal')} drifted.")
    return sentences


def describe_finding(finding: Finding, drift: Drift) -> str:
    """Say what changed in one of a check's signals, or that it did not drift."""
    if is_about_new_intents(finding, drift):
        return _new_intents(finding, drift)
    if drift.has_too_few(finding):
        rows = counted(drift.rows_behind(finding), _unit(finding))
        rows = f"only {rows}" if finding.counted is not None else f"at most {rows}"
        if finding.drifted:
            return f"There is drift in {_subject(finding)}, but it rests on {rows}."
        return f"Too few to judge {_subject(finding)}: {rows}."
    if not finding.drifted:
        return f"No drift in {_subject(finding)}."
    describe = _BY_KIND.get(finding.kind) or _BY_CHANGE.get(finding.change)
    if not (describe and finding.shares):
        return f"There is drift in {_subject(finding)}."
    sentence = describe(finding)
    return f"{sentence[0].upper()}{sentence[1:]}."


def is_about_new_intents(finding: Finding, drift: Drift) -> bool:
    """Whether a signal drifted because of intents that the live model does not know.

    Such signals count different rows, to suit their tests, so each has another share for the same
    intents. Only their share of all the newest labels is told.
    """
    if not finding.drifted or finding.kind not in ("intents", "unknown"):
        return False
    named = any(each.value in finding.new_values[:1] for each in drift.new_intents)
    if finding.kind == "unknown" or named:
        return True
    largest = _largest_move(finding) if finding.shares else None
    if not largest or largest.value not in _POOLS_OF_NEW_INTENTS:
        return False
    return 0 < largest.after - largest.before <= 3 * sum(s.after for s in drift.new_intents)


def shares_to_show(finding: Finding, drift: Drift, most: int) -> list[Share]:
    """The shares that moved most, less any that would mislead."""
    if drift.has_too_few(finding) or is_about_new_intents(finding, drift):
        return []
    if finding.kind == "quality":
        return [share for share in finding.shares if share.value == "score"]
    hidden = _POOLS_OF_NEW_INTENTS if finding.kind == "intents" and drift.new_intents else ()
    return [share for share in finding.largest_moves(most) if share.value not in hidden]


def describe_base(finding: Finding, *, before: bool = False) -> str:
    """What a signal's shares are shares of, such as "800 rows". An early record has no number."""
    count = finding.counted_before if before else finding.counted
    return f"{_unit(finding)}s" if count is None else counted(count, _unit(finding))


def describe_labels_read(drift: Drift) -> str:
    """What a new intent's share is a share of, such as "the 159 labels of 2026-03-09"."""
    if not (labels := drift.labels):
        return "the newest labels" + f" (about {drift.labelled:,})" * bool(drift.labelled)
    return f"the {counted(labels.rows, 'label')} of {day_range(labels.first_day, labels.last_day)}"


def _unit(finding: Finding) -> str:
    unit = "label" if finding.reads_labels else _UNITS.get(finding.kind, "row")
    if finding.kind == "feature" and finding.change in ("values shifted", "more new values"):
        unit = "value"  # a row may hold a list of them
    return f"sampled {unit}" if finding.is_sample else unit


def _new_intents(finding: Finding, drift: Drift) -> str:
    unknown = "intents that the live model does not know"
    if not drift.new_intents:
        return f"Labels of earlier days are {unknown}{_such_as(finding.new_values)}."
    labels, such_as = drift.labels, _such_as([each.value for each in drift.new_intents])
    base, is_enough = describe_labels_read(drift), drift.labelled >= FEWEST_ROWS
    if labels:
        part = (
            f"{labels.unknown:,} of {base}" + f" ({labels.unknown / labels.rows:.1%})" * is_enough
        )
    else:
        share = sum(each.after for each in drift.new_intents)
        part = f"{share:.1%} of {base}" if is_enough else f"Some of {base}"
    return f"{part} are {unknown}{such_as}."


def _score(finding: Finding) -> str:
    share = _share_of(finding, "score")
    before, after = scores(share.before, share.after)
    after += f" on {describe_base(finding)}" if finding.counted else ""
    if finding.change == "scores below counting":
        baseline = "always answering with the most common recent intents"
        return f"{_subject(finding)} is {after}, and {baseline} would score {before}"
    return f"{_subject(finding)} fell from {before} to {after}"


def _rate(finding: Finding) -> str:
    return f"{_subject(finding)} {_moved(finding, _share_of(finding, finding.name))}"


def _presence(finding: Finding) -> str:
    share = _share_of(finding, "(present)")
    if finding.kind == "events":
        return f"the share of users with any event {_moved(finding, share)}"
    if finding.kind != "feature":
        return f"the share of rows with a value for {_subject(finding)} {_moved(finding, share)}"
    before, after = percents(share.before, share.after)
    change = (
        finding.change if finding.change in ("appeared", "vanished") else f"is {finding.change}"
    )
    direction = "up" if share.after > share.before else "down"
    where = f"{after} of {describe_base(finding)}"
    return f"{_subject(finding)} {change}: it is in {where}, {direction} from {before}"


def _largest_move(finding: Finding) -> Share:
    def size(share: Share) -> tuple[float, bool]:
        """A named value says more than a pool of them, and a rise more than the matching fall."""
        weight = 0.5 if share.value in ("(other)", "(absent)") else 1
        return round(weight * abs(share.after - share.before), 9), share.after > share.before

    return max(finding.shares, key=size)


def _shifted_values(finding: Finding) -> str:
    largest, subject = _largest_move(finding), _subject(finding)
    subject = f"the values of {subject}" if finding.kind == "feature" else subject
    return f"{subject} shifted: {_value(finding, largest.value)} {_moved(finding, largest)}"


def _new_values(finding: Finding) -> str:
    things = _NEW_THINGS.get(finding.kind, f"values in {_subject(finding)}")
    moved = _moved(finding, _share_of(finding, "(new)"))
    return f"there are new {things}{_such_as(finding.new_values)}: their share {moved}"


_BY_KIND: dict[str, Callable[[Finding], str]] = {"quality": _score, "rate": _rate}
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


def _moved(finding: Finding, share: Share) -> str:
    before, after = percents(share.before, share.after)
    direction = "rose" if share.after > share.before else "fell"
    return f"{direction} from {before} to {after} of {describe_base(finding)}"


def _such_as(values: list[str]) -> str:
    names = [quoted(value) for value in values[:_MOST_NEW_VALUES]]
    return f", such as {joined(names)}" if names else ""
