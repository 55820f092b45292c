"""Writes the encoder that fine-tuning started from into a bundle, for `inference.meaning`."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from askahead.tasks.interpret.inference.meaning import MEANING_FILE, SentenceEncoder
from askahead.tasks.interpret.inputs.conversations import Corpus, turns_of
from askahead.tasks.interpret.model.encoder import SamEncoder
from askahead.tasks.interpret.model.pretrained import Pretrained
from askahead.tasks.interpret.spec import ModelSettings
from askahead.training.export import export_onnx, quantize

_FULL_ATTENTION = ModelSettings(attention=["dialogue"], one_pass=False)
_TEXTS_CHECKED = 32
_MIN_COSINE = 0.95  # between a vector in int8 and in float32, on average


class MeanPooled(nn.Module):
    """An encoder as it was published, less its word embeddings: [B, T, E] -> [B, H]."""

    def __init__(self, start: Pretrained) -> None:
        super().__init__()
        with torch.device("meta"):  # its own weights would be thrown away
            self.encoder = SamEncoder(start.origin.shape, _FULL_ATTENTION)
        self.encoder.load_state_dict(start.weights, assign=True)
        self.encoder.embeddings.words = nn.Identity()  # type: ignore[assignment]
        self.float().eval()

    def forward(self, words: Tensor) -> Tensor:
        zeros = torch.zeros_like(words[:, :, 0], dtype=torch.int64)
        positions = zeros + torch.arange(words.shape[1])
        return self.encoder(words, positions, zeros, zeros, zeros).mean(1)


def export_meaning(start: Pretrained, corpus: Corpus, bundle: Path) -> None:
    """Add a published encoder to a finished bundle, in int8 unless that spoils its vectors.

    An encoder from scratch is left out: it was never taught to give alike texts alike vectors.
    """
    if not start.is_published:
        return
    shape = start.origin.shape
    example = {"words": np.zeros((2, 3, shape.embedding_size or shape.hidden_size), np.float32)}
    export_onnx(MeanPooled(start), example, {"words": ("texts", "tokens")}, bundle, MEANING_FILE)

    texts = [turn.text for turn in turns_of(corpus.dev)][:_TEXTS_CHECKED]
    exact = SentenceEncoder(bundle).vectors(texts)
    with tempfile.TemporaryDirectory() as folder:
        in_float = shutil.copy(bundle / MEANING_FILE, folder)
        quantize(bundle, MEANING_FILE)
        if (exact * SentenceEncoder(bundle).vectors(texts)).sum(axis=1).mean() < _MIN_COSINE:
            shutil.copy(in_float, bundle)
