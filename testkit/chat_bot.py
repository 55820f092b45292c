"""A small simulated chat bot with its spec, logs and store in one folder."""

import itertools
import random

import pandas as pd

from askahead.api.prediction import predict
from askahead.demo.chats import USUAL_INTENTS, day_of_chats
from testkit.shop import Shop, day

QUICK_MODEL = {"preset": "tiny", "pretraining": {"epochs": 1}}


class ChatBot(Shop):
    def __init__(self, folder):
        self.folder = folder
        self.spec_path = folder / "bot.yaml"
        if not self.spec_path.exists():
            (folder / "turns").mkdir(parents=True)
            self.spec_path.write_text("name: bot\ntask: interpret\ndata: {turns: turns}\n")
            self.configure(model=QUICK_MODEL, training={"epochs": 6})

    def log_days(self, numbers, intents=USUAL_INTENTS, chats=70, edit=lambda turns: turns):
        for number in numbers:
            edit(day_of_chats(day(number), chats, intents)).to_parquet(self.log(number))
        return self

    def log(self, number, table="turns"):
        return super().log(number, table)

    def predict(self, turns, top_k=3):
        turns.to_csv(self.folder / "input.csv", index=False)
        return predict(self.task, str(self.folder / "input.csv"), top_k).to_pandas()


def parking_questions(count, seed=0):
    """Different wordings of a topic that the bot does not know."""
    parts = [
        ["where can i park", "can customers park", "is it easy to park", "may we park"],
        ["my car", "our car", "a big car"],
        ["near your garage", "outside your garage", "at your garage", "by your garage"],
        ["today", "tomorrow", "overnight"],
    ]
    return random.Random(seed).sample([*map(" ".join, itertools.product(*parts))], count)


def with_turns(texts, **columns):
    """An edit of a day's chats that adds these turns, by default as a conversation each."""

    def edit(turns):
        start = turns["timestamp"].iloc[0]
        names = [f"{start:%m%d}-added-{n}" for n in range(len(texts))]
        added = {"conversation_id": names, "turn": range(len(texts)), "text": texts}
        added |= {"timestamp": start, "role": "user", "intent": None}
        return pd.concat([turns, pd.DataFrame(added | columns)]) if texts else turns

    return edit
