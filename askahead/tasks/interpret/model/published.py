"""Loads a published BERT or ALBERT, from the Hugging Face Hub or a folder, into our encoder."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from askahead.errors import Refusal
from askahead.tasks.interpret.inference.info import INTERPRETER_FILE
from askahead.tasks.interpret.inputs.vocabulary import TOKENIZER_FILE, TokenVocabulary
from askahead.tasks.interpret.model.encoder import Shape
from askahead.tasks.interpret.model.pretrained import ORIGIN_FILE, Origin, Pretrained

_CONFIG_FILE, _WEIGHTS_FILE = "config.json", "model.safetensors"
_FILES = (_CONFIG_FILE, TOKENIZER_FILE, _WEIGHTS_FILE)
_REMEDY = (
    f"Set `model.encoder` (in sambertcmd, --encoder) to a folder that holds a BERT's "
    f"{', '.join(_FILES)}; or to `scratch`, to train with no download."
)

_GELUS = {"gelu": "none", "gelu_new": "tanh"}
# Hugging Face's names for a layer, for the module with its query, key and value, and for each of
# our other modules.
_LAYER_NAMES = {
    "bert": (
        "encoder.layer.{}",
        "attention.self",
        {
            "attention_out": "attention.output.dense",
            "attention_norm": "attention.output.LayerNorm",
            "widen": "intermediate.dense",
            "narrow": "output.dense",
            "norm": "output.LayerNorm",
        },
    ),
    "albert": (
        "encoder.albert_layer_groups.{}.albert_layers.0",
        "attention",
        {
            "attention_out": "attention.dense",
            "attention_norm": "attention.LayerNorm",
            "widen": "ffn",
            "narrow": "ffn_output",
            "norm": "full_layer_layer_norm",
        },
    ),
}


def load_encoder(source: str) -> Pretrained:
    """Load an encoder by its Hub name, or from a folder, which pre-training may have written."""
    folder = Path(source)
    if not folder.is_dir():
        folder = _download(source)
    if (folder / INTERPRETER_FILE).exists():
        raise Refusal(f"{source} holds a fine-tuned model, and not an encoder. {_REMEDY}")
    try:
        if (folder / ORIGIN_FILE).exists():
            return Pretrained.load(folder)
        config = json.loads((folder / _CONFIG_FILE).read_bytes())
        vocabulary = TokenVocabulary.load(folder)
        shape = _shape(config, vocabulary, source)
        theirs = load_file(folder / _WEIGHTS_FILE)
        weights = _convert_weights(theirs, config["model_type"], shape, vocabulary)
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise Refusal(f"The encoder {source} cannot be read: {error}. {_REMEDY}") from error
    return Pretrained(Origin(source=source, shape=shape), vocabulary, weights)


def _download(name: str) -> Path:
    """Return the model's folder in the Hub's cache. The Hub is contacted only if it is missing."""
    import huggingface_hub as hub

    if name[0] in "./~":
        raise Refusal(f"The encoder's folder {name} does not exist. {_REMEDY}")
    try:
        cached = [hub.try_to_load_from_cache(name, file) for file in _FILES]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        return Path([hub.hf_hub_download(name, file) for file in _FILES][0]).parent  # noqa: RUF015
    except Exception as error:  # the Hub's client raises its transport's errors as well as its own
        raise Refusal(
            f"The encoder {name} is not in the cache, and could not be downloaded "
            f"({type(error).__name__}). {_REMEDY}"
        ) from error


def _shape(config: dict[str, Any], vocabulary: TokenVocabulary, source: str) -> Shape:
    kind, groups = config.get("model_type"), ("num_hidden_groups", "inner_group_num")
    supported = (
        all(config.get(key, 1) == 1 for key in groups) and config.get("hidden_act") in _GELUS
    )
    absolute = config.get("position_embedding_type", "absolute") == "absolute"
    if kind not in _LAYER_NAMES or not supported or not absolute:
        raise Refusal(f"The encoder {source} ({kind}) is not a plain BERT or ALBERT. {_REMEDY}")
    return Shape(
        vocabulary_size=len(vocabulary),
        embedding_size=config["embedding_size"] if kind == "albert" else None,
        hidden_size=config["hidden_size"],
        feed_forward_size=config["intermediate_size"],
        heads=config["num_attention_heads"],
        layers=config["num_hidden_layers"],
        shared_layers=kind == "albert",
        max_positions=config["max_position_embeddings"],
        gelu=_GELUS[config["hidden_act"]],
        norm_epsilon=config.get("layer_norm_eps", 1e-12),
    )


def _convert_weights(
    saved: dict[str, Tensor], kind: str, shape: Shape, vocabulary: TokenVocabulary
) -> dict[str, Tensor]:
    """Convert Hugging Face's tensors into a state dict for `SamEncoder`."""
    theirs = {
        name.removeprefix(f"{kind}.").replace(".gamma", ".weight").replace(".beta", ".bias"): tensor
        for name, tensor in saved.items()
    }
    words = theirs["embeddings.word_embeddings.weight"][: vocabulary.que]
    ours = {
        # [QUE] and [ANS] start as copies of [CLS], and both speakers as copies of segment 0.
        "embeddings.words.weight": torch.cat([words, words[[vocabulary.cls] * 2]]),
        "embeddings.segments.weight": theirs["embeddings.token_type_embeddings.weight"][[0, 0]],
        "embeddings.positions.weight": theirs["embeddings.position_embeddings.weight"],
    }
    sources = {"embeddings.norm": ["embeddings.LayerNorm"]}
    if shape.embedding_size:
        sources["embeddings.project"] = ["encoder.embedding_hidden_mapping_in"]
    pattern, attention, parts = _LAYER_NAMES[kind]
    for depth in range(1 if shape.shared_layers else shape.layers):
        layer = pattern.format(depth)
        sources[f"layers.{depth}.query_key_value"] = [
            f"{layer}.{attention}.{part}" for part in ("query", "key", "value")
        ]
        sources |= {f"layers.{depth}.{part}": [f"{layer}.{name}"] for part, name in parts.items()}
    for module, names in sources.items():
        for tensor in ("weight", "bias"):
            ours[f"{module}.{tensor}"] = torch.cat([theirs[f"{name}.{tensor}"] for name in names])
    return ours
