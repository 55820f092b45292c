"""A conversation that goes on from its earlier turns' keys and values."""

import random

import numpy as np
import pytest
import torch

from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.interpret.inference.resuming import RecentPasts, Resumer
from askahead.tasks.interpret.inputs.sequences import Utterance, Window
from askahead.tasks.interpret.model.published import load_encoder
from askahead.tasks.interpret.model.resumable import Resumable
from askahead.tasks.interpret.model.sam_bert import Pooling, SamBert
from askahead.tasks.interpret.spec import ModelSettings
from askahead.tasks.interpret.train.train import export_network
from askahead.training.export import quantize
from testkit.published import publish


class CountingModel(OnnxModel):
    tokens = 0

    def outputs(self, inputs):
        self.tokens += inputs["tokens"].size
        return super().outputs(inputs)


def exported(folder, kind, **keys):
    publish(folder, kind)
    start, settings = load_encoder(str(folder)), ModelSettings(max_tokens=48, **keys)
    pooling, layout = Pooling(24, settings.head), start.layout(settings)
    model = SamBert(start.encoder(settings), pooling, torch.nn.Linear(pooling.size, 5)).eval()
    export_network(resumable := Resumable(model), layout, folder)
    return model, layout, resumable.past_shape


def windows_of_a_chat(layout, seed):
    """The window of each user's turn. Either side may speak twice, and the window slides."""
    draw = random.Random(seed)
    turns = [
        Utterance(draw.choices(range(5, 99), k=draw.randrange(7)), draw.random() < 0.6)
        for _ in range(40)
    ]
    asked = (at for at, turn in enumerate(turns) if turn.by_user)
    return [next(layout.windows(turns, [at])).utterances for at in asked]


@pytest.mark.parametrize(
    ("kind", "levels"),
    [("mpnet", ["pair", "dialogue", "utterance"]), ("albert", ["dialogue"]), ("bert", ["pair"])],
)
@torch.no_grad()
def test_it_gives_what_the_whole_window_gives_and_reads_a_token_under_twice(tmp_path, kind, levels):
    model, layout, shape = exported(tmp_path, kind, attention=levels)
    resumer = Resumer(onnx := CountingModel(tmp_path), layout, shape, int8=False)
    windows = [Window(turns, [len(turns) - 1]) for turns in windows_of_a_chat(layout, 0)]
    for window in windows:
        whole = model(*map(torch.from_numpy, layout.batch([window]).values()))
        assert resumer.output(window.utterances) == pytest.approx(whole.numpy(), abs=1e-4)
    distinct = {id(turn): turn for window in windows for turn in window.utterances}
    assert onnx.tokens < 2 * len(Window([*distinct.values()], [])) < sum(map(len, windows))


def test_in_int8_any_worker_gives_exactly_what_one_that_has_seen_nothing_gives(tmp_path):
    _, layout, shape = exported(tmp_path, "bert")
    quantize(tmp_path)
    onnx, draw = OnnxModel(tmp_path), random.Random(0)
    workers = [Resumer(onnx, layout, shape, int8=True) for _ in range(2)]
    for turns in zip(*(windows_of_a_chat(layout, seed) for seed in range(3)), strict=False):
        for window in (*turns, turns[0]):  # three chats at once, and a retry
            fresh = Resumer(onnx, layout, shape, int8=True).output(window)
            assert draw.choice(workers).output(window).tolist() == fresh.tolist()


def test_the_oldest_pasts_make_room():
    recent = RecentPasts(most_bytes=250)
    for number in (0, 1, 1, 2):
        recent.put(((number,),), {"keys": np.zeros(100, np.uint8)})
    assert [bool(recent.take(((number,),))) for number in (0, 1, 2, 2)] == [0, 1, 1, 0]
