"""How often an urgent fix would give another turn with the same text a wrong intent.

python -m benchmarks.fix_reach TURNS.parquet

Each labelled turn in turn stands for a reviewer's label, and is tried on every other turn that has
its text.
"""

import itertools
import sys
from collections import defaultdict

import pandas as pd

from askahead.records.review import plain_text
from askahead.serving.fix_rules import Fix, TextFixes, context_of


def main() -> None:
    by_text = defaultdict(list)
    for _, chat in pd.read_parquet(sys.argv[1]).sort_values("turn").groupby("conversation_id"):
        said = list(zip(chat["role"], chat["text"], strict=True))
        for at, (text, intent) in enumerate(zip(chat["text"], chat["intent"], strict=True)):
            if pd.notna(intent):
                fix = Fix(plain_text(text), context_of(said[:at]), intent, None)
                by_text[fix.text].append(fix)
    pairs = [pair for fixes in by_text.values() for pair in itertools.permutations(fixes, 2)]
    rules = {
        "the same text": pairs,
        "six words or more": [pair for pair in pairs if pair[0].reach != "context"],
        "askahead's": [pair for pair in pairs if TextFixes.of(pair[:1]).after(pair[1].context)],
    }
    for name, reached in rules.items():
        wrong = sum(fix.intent != other.intent for fix, other in reached)
        print(f"{name}: reaches {len(reached):,}, wrong for {wrong:,}")


if __name__ == "__main__":
    main()
