"""A small simulated chat bot with its spec, logs and store in one folder."""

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
