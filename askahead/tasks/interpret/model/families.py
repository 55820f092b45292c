"""How each family of published encoders names its settings and its tensors."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Family:
    prefix: str
    """What every tensor's name starts with, if the encoder was saved with a head."""
    layer: str
    modules: dict[str, tuple[str, ...]]
    """For each module of our layer, those of theirs that it is made of."""
    config_keys: dict[str, str] = field(default_factory=dict)
    """BERT's key for each one that this family's `config.json` spells otherwise."""
    counts_from_padding: bool = False
    """Whether a text's first position is the one after the padding token's id, and not 0."""


def _modules(attention: str, query_key_value: str, *others: str) -> dict[str, tuple[str, ...]]:
    ours = ("attention_out", "attention_norm", "widen", "narrow", "norm")
    joined = tuple(f"{attention}.{name}" for name in query_key_value.split())
    return {"query_key_value": joined} | {a: (b,) for a, b in zip(ours, others, strict=True)}


_BERT_FEED_FORWARD = ("intermediate.dense", "output.dense", "output.LayerNorm")
_BERT = Family(
    "bert",
    "encoder.layer.{}",
    _modules(
        "attention.self",
        "query key value",
        "attention.output.dense",
        "attention.output.LayerNorm",
        *_BERT_FEED_FORWARD,
    ),
)
_ROBERTA = replace(_BERT, prefix="roberta", counts_from_padding=True)

FAMILIES = {
    "bert": _BERT,
    "albert": Family(
        "albert",
        "encoder.albert_layer_groups.{}.albert_layers.0",
        _modules(
            "attention",
            "query key value",
            "attention.dense",
            "attention.LayerNorm",
            "ffn",
            "ffn_output",
            "full_layer_layer_norm",
        ),
    ),
    "distilbert": Family(
        "distilbert",
        "transformer.layer.{}",
        _modules(
            "attention",
            "q_lin k_lin v_lin",
            "attention.out_lin",
            "sa_layer_norm",
            "ffn.lin1",
            "ffn.lin2",
            "output_layer_norm",
        ),
        config_keys={
            "dim": "hidden_size",
            "hidden_dim": "intermediate_size",
            "n_heads": "num_attention_heads",
            "n_layers": "num_hidden_layers",
            "activation": "hidden_act",
        },
    ),
    "mpnet": Family(
        "mpnet",
        "encoder.layer.{}",
        _modules(
            "attention.attn",
            "q k v",
            "attention.attn.o",
            "attention.LayerNorm",
            *_BERT_FEED_FORWARD,
        ),
        counts_from_padding=True,
    ),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
}
"""The families by their `model_type` in `config.json`."""
