"""Small encoders with random weights, saved by `transformers` as it publishes them."""

import torch
import transformers

from askahead.demo.chats import day_of_chats
from askahead.tasks.interpret.inputs.vocabulary import TokenVocabulary
from testkit.shop import day

VOCABULARY = TokenVocabulary.train(day_of_chats(day(0), 60)["text"].tolist(), 400)
KINDS = ("bert", "albert", "distilbert", "mpnet", "roberta", "xlm-roberta", "camembert")
PADDING_ID = 1
"""The token that MPNet and RoBERTa give no position, and that no test may show them."""

_OWN_SETTINGS = {
    "albert": {"embedding_size": 16},
    "distilbert": {"hidden_dim": 40},
    "roberta": {"type_vocab_size": 1, "layer_norm_eps": 1e-5, "max_position_embeddings": 514},
}


def publish(folder, kind="bert", with_head=False):
    sizes = {"hidden_size": 24, "num_attention_heads": 6, "intermediate_size": 40}
    sizes |= {"vocab_size": VOCABULARY.que, "num_hidden_layers": 2, "initializer_range": 0.2}
    config = transformers.AutoConfig.for_model(kind, **sizes, **_OWN_SETTINGS.get(kind, {}))
    torch.manual_seed(0)
    maker = transformers.AutoModelForMaskedLM if with_head else transformers.AutoModel
    model = maker.from_config(config).eval()
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if "bias" in name or "norm" in name.lower():  # or mixing these up would go unseen
                parameter += torch.randn_like(parameter) / 5
    model.save_pretrained(folder)
    VOCABULARY.save(folder)
    return model.base_model
