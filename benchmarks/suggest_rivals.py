"""The rivals and the ablations of the aDMSCN paper's Tables 2 to 4.

Every rival gets all that our model gets: the features, the clock, the events and the user's past
intents. The interaction layers are torch-rechub's; its models are binary, so the heads are ours.
"""

import lightgbm
import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch_rechub.basic.layers import CIN, FM, CrossNetwork, InteractingLayer

from askahead.tasks.suggest.encoder import PADDING, UNSEEN_EVENT, FeatureEncoder
from askahead.tasks.suggest.examples import Batch
from askahead.tasks.suggest.model import AttendedTrace, ModelOutput, embedding
from askahead.tasks.suggest.spec import ModelSettings

_FIELD_SIZE = 32
_CLOCK_VALUES = 31


def vocabulary_sizes(encoder: FeatureEncoder) -> dict[str, int]:
    return {
        "bag": len(encoder.feature_of_instances()),
        "clock": _CLOCK_VALUES,
        "trace": len(encoder.events) + UNSEEN_EVENT + 1,
        "past": len(encoder.intents) + 1,
    }


class ZeroFilled(nn.Module):
    """The usual input: a slot for each feature, which is zero where the row lacks it."""

    def __init__(self, encoder: FeatureEncoder, size: int) -> None:
        super().__init__()
        self.register_buffer("feature_of", torch.from_numpy(encoder.feature_of_instances()))
        self.embed, self.slots = embedding(len(self.feature_of), size), int(self.feature_of.max())

    def forward(self, bag: Tensor) -> Tensor:
        instances = self.embed(bag)
        slots = instances.new_zeros(len(bag), self.slots + 1, instances.shape[2])
        owners = self.feature_of[bag][..., None].expand_as(instances)
        return slots.scatter_add(1, owners, instances)[:, 1:]


class Network(nn.Module):
    """One of the paper's five deep rivals, as an objective."""

    def __init__(self, kind: str, encoder: FeatureEncoder, settings: ModelSettings) -> None:
        super().__init__()
        sizes = vocabulary_sizes(encoder)
        self.features = ZeroFilled(encoder, _FIELD_SIZE)
        self.others = nn.ModuleDict(
            {name: embedding(sizes[name], _FIELD_SIZE) for name in ("clock", "trace", "past")}
        )
        fields = self.features.slots + len(self.others)
        flat, hidden = fields * _FIELD_SIZE, settings.hidden_sizes[-1]
        self.mlp = nn.Sequential(
            nn.Dropout(settings.input_dropout), nn.Linear(flat, hidden), nn.ReLU()
        )
        self.interaction, size = {
            "MLP": lambda: (None, 0),
            "DCN": lambda: (nn.Sequential(nn.Flatten(), CrossNetwork(flat, 3)), flat),
            "DeepFM": lambda: (FM(reduce_sum=False), _FIELD_SIZE),
            "xDeepFM": lambda: (_compressed_interaction(fields), 32),
            "AutoInt": lambda: (nn.Sequential(InteractingLayer(_FIELD_SIZE), nn.Flatten()), flat),
        }[kind]()
        self.output = nn.Sequential(
            nn.Dropout(settings.dropout), nn.Linear(hidden + size, len(encoder.intents))
        )

    def logits(self, bag: Tensor, clock: Tensor, trace: Tensor, _: Tensor, past: Tensor) -> Tensor:
        def mean(name: str, ids: Tensor) -> Tensor:
            return F.embedding_bag(ids, self.others[name].weight, padding_idx=PADDING)

        others = [self.others["clock"](clock).sum(1), mean("trace", trace), mean("past", past)]
        fields = torch.cat([self.features(bag), torch.stack(others, 1)], 1)
        parts = [self.mlp(fields.flatten(1))]
        parts += [self.interaction(fields)] if self.interaction else []
        return self.output(torch.cat(parts, 1))

    def model(self, *inputs: Tensor) -> Tensor:
        return self.logits(*inputs[:5]).softmax(1)

    def forward(self, labels: Tensor, weights: Tensor, **inputs: Tensor) -> Tensor:
        logits = self.logits(*list(inputs.values())[:5])
        return (F.cross_entropy(logits, labels, reduction="none") * weights).mean()


def _compressed_interaction(fields: int) -> nn.Module:
    layer = CIN(fields, [16, 16], split_half=False)
    layer.fc = nn.Identity()  # which would leave one logit
    return layer


class ConcatenatedBag(nn.Module):
    """In place of the attentive bag."""

    def __init__(self, encoder: FeatureEncoder, size: int) -> None:
        super().__init__()
        self.slots = ZeroFilled(encoder, size)
        self.project = nn.Linear(self.slots.slots * size, size)

    def forward(self, bag: Tensor) -> Tensor:
        return self.project(self.slots(bag).flatten(1))


class LastState(nn.Module):
    """In place of the attention over the trace."""

    def __init__(self, attended: AttendedTrace) -> None:
        super().__init__()
        self.embed, self.age, self.lstm = attended.embed, attended.age, attended.lstm

    def forward(self, trace: Tensor, age: Tensor, bag: Tensor) -> Tensor:
        states, _ = self.lstm(self.embed(trace) + self.age(age))
        lengths = (trace != PADDING).sum(1)
        return states[torch.arange(len(trace)), lengths - 1] * (lengths > 0)[:, None]


class OtherLoss(nn.Module):
    """Table 4's losses. The paper does not define label normalization: we divide each one-hot
    label by its standard deviation."""

    def __init__(self, kind: str, labels: np.ndarray) -> None:
        super().__init__()
        priors = np.bincount(labels) / len(labels)
        weights = {"class weights": 1 / priors, "label normalization": (priors - priors**2) ** -0.5}
        chosen = weights.get(kind, np.ones_like(priors))
        self.register_buffer("weights", torch.tensor(chosen / (chosen @ priors)).float())
        self.focus = 2 if kind == "focal loss" else 0

    def forward(self, output: ModelOutput, labels: Tensor) -> Tensor:
        losses = output.nll(labels)
        return self.weights[labels] * (1 - (-losses).exp()) ** self.focus * losses


def as_matrix(batch: Batch, encoder: FeatureEncoder) -> sparse.csr_matrix:
    """One-hot features and clock, the logarithm of each event's and past intent's count, and the
    last of each."""
    parts = []
    for name, size in vocabulary_sizes(encoder).items():
        ids = batch[name]
        rows, places = np.nonzero(ids != PADDING if name != "clock" else ids >= 0)
        counts = sparse.csr_array((np.ones(len(rows)), (rows, ids[rows, places])), (len(ids), size))
        parts.append(counts.log1p() / np.log(2))
        if name in ("trace", "past"):
            last = ids[np.arange(len(ids)), (ids != PADDING).sum(1) - 1]
            parts.append(sparse.eye_array(size, format="csr")[last])
    return sparse.csr_matrix(sparse.hstack(parts), dtype=np.float32)


def logistic_regression(train, labels, dev, dev_labels, seed: int):
    """Its strength of regularization is chosen on the dev rows."""
    model, best = LogisticRegression(max_iter=60, tol=1e-3, warm_start=True), (np.inf, None)
    for model.C in (0.01, 0.03, 0.1, 0.3):
        scores = model.fit(train, labels).predict_proba(dev)
        loss = -np.log(scores[np.arange(len(dev_labels)), dev_labels]).mean()
        if loss > best[0]:
            break
        best = loss, (model.coef_.copy(), model.intercept_.copy())
    model.coef_, model.intercept_ = best[1]
    return model.predict_proba


def boosted_trees(train, labels, dev, dev_labels, seed: int):
    """With hundreds of rare classes, LightGBM diverges unless its leaves are held back."""
    settings = {"objective": "multiclass", "num_class": labels.max() + 1, "seed": seed}
    settings |= {"num_leaves": 7, "learning_rate": 0.15, "lambda_l2": 10, "max_delta_step": 2}
    settings |= {"feature_fraction": 0.3, "min_sum_hessian_in_leaf": 0.1, "verbose": -1}
    data = lightgbm.Dataset(train, labels)
    stop = lightgbm.early_stopping(5, verbose=False)
    booster = lightgbm.train(
        settings, data, 80, [data.create_valid(dev, dev_labels)], callbacks=[stop]
    )
    return booster.predict
