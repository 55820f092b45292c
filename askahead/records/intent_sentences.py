"""Says how the spec's renamed and retired intents differ from those of the live model."""

from askahead.common.wording import joined, quoted
from askahead.spec.intents import IntentChanges

_MOST_NAMED = 6


def describe_changes(before: IntentChanges, after: IntentChanges) -> str:
    def clause(name: str) -> str:
        if name not in after.mapping:
            return f"{quoted(name)} is no longer {'renamed' if before.of(name) else 'retired'}"
        new = after.of(name)
        return f"{quoted(name)} is {f'now {quoted(new)}' if new else 'retired'}"

    names = (name for name in after.mapping | before.mapping if before.of(name) != after.of(name))
    clauses = [*map(clause, names)]
    if rest := clauses[_MOST_NAMED:]:
        clauses = [*clauses[:_MOST_NAMED], f"{len(rest):,} more changed"]
    return f"The spec's intents changed: {joined(clauses)}."
