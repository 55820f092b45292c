"""The encoder that fine-tuning starts from, with its vocabulary, and how it is saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from askahead.common.document import Document
from askahead.tasks.interpret.inputs.sequences import Layout
from askahead.tasks.interpret.inputs.vocabulary import TOKENIZER_FILE, TokenVocabulary
from askahead.tasks.interpret.model.encoder import SamEncoder, Shape
from askahead.tasks.interpret.spec import SCRATCH, ModelSettings

ORIGIN_FILE = "encoder.json"

_WEIGHTS_FILE = "encoder.safetensors"

FILES = (TOKENIZER_FILE, _WEIGHTS_FILE, ORIGIN_FILE)


class Origin(Document):
    """Where an encoder came from, and its dimensions."""

    source: str
    """The name or folder of the published encoder, or `scratch`."""
    shape: Shape
    pretrained_on: int = 0
    """The number of the bot's own turns that the encoder was pre-trained on."""


@dataclass(frozen=True)
class Pretrained:
    """An encoder's weights and vocabulary, before fine-tuning."""

    origin: Origin
    vocabulary: TokenVocabulary
    weights: dict[str, Tensor]

    @classmethod
    def untrained(cls, vocabulary: TokenVocabulary, settings: ModelSettings, seed: int) -> Self:
        """Create an encoder with random weights, in the size that `model.size` gives."""
        size = settings.size
        shape = Shape(
            **size.model_dump() | {"vocabulary_size": len(vocabulary)},
            feed_forward_size=4 * size.hidden_size,
            max_positions=settings.max_tokens,
        )
        torch.manual_seed(seed)
        encoder = SamEncoder(shape, settings)
        for module in encoder.modules():
            if isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
        return cls(Origin(source=SCRATCH, shape=shape), vocabulary, encoder.state_dict())

    @classmethod
    def load(cls, folder: Path) -> Self:
        weights = load_file(folder / _WEIGHTS_FILE)
        return cls(Origin.load(folder / ORIGIN_FILE), TokenVocabulary.load(folder), weights)

    def save(self, folder: Path) -> None:
        self.origin.save(folder / ORIGIN_FILE)
        self.vocabulary.save(folder)
        save_file(self.weights, folder / _WEIGHTS_FILE)

    @property
    def is_published(self) -> bool:
        return self.origin.source != SCRATCH

    def layout(self, settings: ModelSettings) -> Layout:
        """The input layout for this encoder, with windows no longer than it has positions for."""
        max_tokens = min(settings.max_tokens, self.origin.shape.max_positions)
        return Layout(self.vocabulary, settings.one_pass, max_tokens)

    def encoder(self, settings: ModelSettings) -> SamEncoder:
        """Build the torch module with these weights."""
        encoder = SamEncoder(self.origin.shape, settings)
        encoder.load_state_dict(self.weights)
        if self.is_published:
            # Freeze the word embeddings, or words seen in training would drift from the unseen.
            encoder.embeddings.words.requires_grad_(False).half()
        return encoder
