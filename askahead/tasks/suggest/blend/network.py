"""The blend: a small network that scores candidates from counts, and a weight for aDMSCN's view.

No weight belongs to an intent, so neither part needs a retrain when intents come and go.

Shapes: B requests, K candidates, L keys, H half-lives, V views of the user's own past, A heads.
Each part returns log-probabilities [B, K + 1], whose last column stands for all other intents.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from askahead.tasks.suggest.blend.candidates import OWN_EVER, OWN_HOURS, OWN_VIEWS
from askahead.tasks.suggest.blend.count_table import HALF_LIVES, MONTHS, WEEKS
from askahead.tasks.suggest.encoder import PADDING
from askahead.tasks.suggest.examples import Array

_H, _HEADS, _HIDDEN = len(HALF_LIVES), 2, 32
_NEVER = -1e4
_ROWS_TO_TRUST = 2_000  # aDMSCN starts with less trust if it trained on fewer


class Inputs(NamedTuple):
    is_intent: Tensor  # B, K; false for padding
    overall: Tensor  # B, K, H
    overall_total: Tensor  # B, H
    own: Tensor  # B, K, V
    own_total: Tensor  # B, V
    keyed: Tensor  # B, K, L, H
    keyed_total: Tensor  # B, L, H
    gain: Tensor  # B, L
    feature: Tensor  # B, L
    age: Tensor  # B: the days since the newest counted row
    covered: Tensor  # B: the candidates' part of the rough shares
    network: Tensor  # B, K: aDMSCN's probabilities
    trained: Tensor  # B, K: how many of aDMSCN's training rows had the intent
    trained_share: Tensor  # B, K
    overlap: Tensor  # B

    def take(self, rows: Array) -> "Inputs":
        index = torch.from_numpy(rows)
        return Inputs(*(each[index] for each in self))

    def trimmed(self) -> "Inputs":
        """The same inputs without the keys that are padding in every row, to save time."""
        used = max(1, int((self.feature != PADDING).sum(1).max()))
        return self._replace(
            keyed=self.keyed[:, :, :used],
            keyed_total=self.keyed_total[:, :used],
            gain=self.gain[:, :used],
            feature=self.feature[:, :used],
        )

    @property
    def shares(self) -> Tensor:
        """Each candidate's smoothed share of all rows, [B, K, H]."""
        return (self.overall + 0.02) / (self.overall_total[:, None] + 2)


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _read(counts: Tensor, total: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
    """Three readings of each count, [..., 3N], and its share smoothed towards `prior`, [..., N]."""
    smoothed = (counts + 3 * prior) / (total + 3)
    root_share = (counts / (total + 1e-3) + 1e-8).sqrt()
    return torch.cat([counts.log1p(), root_share, (smoothed / prior).log() / 2], -1), smoothed


class CountScorer(nn.Module):
    """Mixes the candidates' shares, with weights that depend on the request, and corrects that.

    Untrained, it is the plain mean of the shares, so a few hundred rows are enough to train on.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        shares, context = _H + OWN_VIEWS + _HEADS * _H, _H + OWN_VIEWS + 2 + _HEADS
        self.attention = nn.Sequential(nn.Linear(_H + 1, 16), nn.ReLU(), nn.Linear(16, _HEADS))
        self.feature_bias = nn.Embedding(features + 1, _HEADS)
        nn.init.zeros_(self.feature_bias.weight)
        self.mixture = _zeroed(nn.Linear(context, shares))
        self.hidden = nn.Linear(3 * shares, _HIDDEN)
        self.context = nn.Linear(context, _HIDDEN)
        self.output = _zeroed(nn.Linear(_HIDDEN, 1))
        self.direct = _zeroed(nn.Linear(3 * shares, 1))
        self.rest = _zeroed(nn.Linear(2, 1))

    def forward(self, x: Inputs) -> Tensor:
        overall = x.shares
        prior = 0.7 * overall[..., WEEKS, None] + 0.3 * overall[..., MONTHS, None]  # B, K, 1
        own, own_shares = _read(x.own, x.own_total[:, None], prior)
        keyed, keyed_shares = _read(x.keyed, x.keyed_total[:, None], prior[..., None])
        weights = self._key_weights(x)  # B, L, A

        def pooled(values: Tensor) -> Tensor:
            return (weights.transpose(1, 2)[:, None] @ values).flatten(2)  # B, K, A * ...

        readings = [0.3 * x.overall.log1p(), overall.sqrt(), 0.3 * overall.log() + 1]
        each = torch.cat([*readings, own, pooled(keyed)], -1)
        sizes = [0.1 * x.overall_total.log1p(), 0.5 * x.own_total.log1p()]
        freshness = [1 / (1 + rate * x.age[:, None]) for rate in (1, 4)]
        context = torch.cat([*sizes, *freshness, (weights * x.gain[..., None]).sum(1)], -1)

        shares = torch.cat([overall, own_shares, pooled(keyed_shares)], -1)
        mixed = shares @ self.mixture(context).softmax(-1)[..., None]  # B, K, 1
        hidden = F.silu(self.hidden(each) + self.context(context)[:, None])
        logits = (mixed.log() + self.output(hidden) + self.direct(each))[..., 0]
        others = (1 - x.covered[:, None]).clamp(min=1e-4).log()
        others = others + self.rest(torch.cat([0.3 * others, sizes[0][:, -1:]], -1))
        among = logits.masked_fill(~x.is_intent, _NEVER).log_softmax(1)
        return torch.cat([among, others], 1).log_softmax(1)

    def _key_weights(self, x: Inputs) -> Tensor:
        """The first head picks among the keys, and the second adds up their evidence."""
        gain, present = x.gain[..., None], (x.feature != PADDING)[..., None]
        logits = self.attention(torch.cat([0.3 * x.keyed_total.log1p(), gain], -1))
        logits = (logits + self.feature_bias(x.feature) + 2 * gain).masked_fill(~present, _NEVER)
        return (
            torch.cat([logits[..., :1].softmax(1), (logits[..., 1:] - 1).sigmoid()], -1) * present
        )


class Trust(nn.Module):
    """Moves the counts' log-probabilities towards aDMSCN's, as far as that is to be trusted.

    It is fitted on dev rows, which may be few and show nothing of staleness. So it has few weights,
    they are held near a prior, and the loss of trust as the mix of intents moves is built in.
    """

    prior: Tensor
    prior_precision: Tensor

    def __init__(self, trained_rows: float, overlap_when_trained: float) -> None:
        super().__init__()
        self.overlap_when_trained = overlap_when_trained
        # A weight for each of the `signs` below, then the `correction` and the `sharpness`.
        bias = min(0, math.log(trained_rows / _ROWS_TO_TRUST))
        self.register_buffer("prior", torch.tensor([bias, 0.5, 0, 0, 0, 0, 0.75, 1]))
        self.register_buffer("prior_precision", torch.tensor([1.0, 20, 20, 20, 20, 20, 200, 200]))
        self.weights = nn.Parameter(self.prior.clone())

    def penalty(self) -> Tensor:
        return (self.prior_precision * (self.weights - self.prior) ** 2).sum() / 2

    def forward(self, x: Inputs, by_counts: Tensor) -> Tensor:
        correction, sharpness = self.weights[-2], self.weights[-1]
        known = F.pad(x.trained, (0, 1), value=1) > 0  # B, K + 1
        shift = (x.shares[..., WEEKS] / (x.trained_share + 1e-9)).log() * known[:, :-1]
        others = (1 - x.network.sum(1, keepdim=True)).clamp(min=1e-3)
        # Bayes' rule for an intent that has become more or less common since training.
        by_network = torch.cat([(x.network + 1e-5).log() + correction * shift, others.log()], 1)
        # The network has no view on intents that it lacks, so it shares out only what is left.
        part = (by_counts.exp() * known).sum(1, keepdim=True) + 1e-9
        by_network = by_network.masked_fill(~known, _NEVER).log_softmax(1) + part.log()

        signs = [
            torch.ones_like(shift),
            ((x.trained + 0.1) / 100).log(),
            shift.abs(),
            0.3 * x.own_total[:, OWN_EVER, None].log1p().expand_as(shift),
            0.5 * x.own[..., OWN_EVER].log1p(),
            x.own[..., OWN_HOURS].log1p(),
        ]
        trust = (torch.stack(signs, -1) @ self.weights[:-2]).sigmoid()  # B, K
        trust = torch.cat([trust, trust.mean(1, keepdim=True)], 1) * known
        trust = trust * (x.overlap[:, None] / self.overlap_when_trained).clamp(max=1) ** 4
        return (sharpness * (by_counts + trust * (by_network - by_counts))).log_softmax(1)


class Blend(nn.Module):
    def __init__(self, counts: CountScorer, trust: Trust) -> None:
        super().__init__()
        self.counts, self.trust = counts, trust

    def forward(self, *inputs: Tensor) -> Tensor:
        """The probability of each candidate, and last of all other intents together."""
        x = Inputs(*inputs)
        return self.trust(x, self.counts(x)).exp()
