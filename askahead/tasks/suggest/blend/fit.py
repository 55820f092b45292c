"""Trains the blend, after aDMSCN, and adds it to the bundle.

The counts' network learns from training rows, each with the counts of its own last midnight. The
trust in aDMSCN is fitted on dev rows, since aDMSCN is overconfident on rows that it trained on.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.suggest.blend.blender import BLEND_FILE
from askahead.tasks.suggest.blend.candidates import CANDIDATES
from askahead.tasks.suggest.blend.counted_rows import CountedRows, DayBatch
from askahead.tasks.suggest.blend.info import BLEND_INFO_FILE, BlendInfo
from askahead.tasks.suggest.blend.network import Blend, CountScorer, Inputs, Trust
from askahead.tasks.suggest.blend.sample import BLEND_FOLDER, IS_DEV_FILE
from askahead.tasks.suggest.encoder import ENCODER_FILE, FeatureEncoder
from askahead.tasks.suggest.examples import Array, Batch
from askahead.tasks.suggest.spec import SuggestSpec
from askahead.training.export import export_error, export_onnx

_EPOCHS, _FEWEST_STEPS, _LEARNING_RATE = 5, 200, 0.01
_BATCH_SIZE, _SMALLEST_BATCH = 128, 48
_TRUST_STEPS, _TRUST_LEARNING_RATE = 40, 0.25


def add_blend(spec: SuggestSpec, features: Path, bundle: Path) -> float:
    """Blend the network that `bundle` holds. Returns the largest gap between torch and ONNX."""
    if not (features / BLEND_FOLDER).exists():
        return 0
    encoder = FeatureEncoder.load(bundle / ENCODER_FILE)
    info = BlendInfo.load(features / BLEND_FOLDER / BLEND_INFO_FILE)
    blend, example = fit_blend(spec, encoder, info, features, OnnxModel(bundle).scores)
    info.save(bundle / BLEND_INFO_FILE)
    export_onnx(blend, example, dict.fromkeys(example, ("rows",)), bundle, BLEND_FILE)
    one_row = {name: each[:1] for name, each in example.items()}
    return export_error(blend, [example, one_row], bundle, file=BLEND_FILE)


def fit_blend(
    spec: SuggestSpec,
    encoder: FeatureEncoder,
    info: BlendInfo,
    features: Path,
    network: Callable[[Batch], Array],
) -> tuple[Blend, Batch]:
    """Return the trained blend, and some of its inputs. `network` scores a batch with aDMSCN."""
    counted = CountedRows.load(features / BLEND_FOLDER)
    is_dev = np.load(features / BLEND_FOLDER / IS_DEV_FILE)
    batches = [
        _labelled_inputs(counted, batch, is_dev[batch.rows], encoder, network)
        for batch in counted.by_day(spec, encoder, info)
    ]
    *columns, labels = (
        torch.from_numpy(np.concatenate(each)) for each in zip(*batches, strict=True)
    )
    inputs, train, dev = Inputs(*columns), np.flatnonzero(~is_dev), np.flatnonzero(is_dev)
    counts = _fit_counts(inputs.trimmed(), labels, train, len(info.features), spec.training.seed)
    trust = Trust(sum(info.trained), float(inputs.overlap[-1]))
    if len(dev):
        _fit_trust(trust, counts, inputs.take(dev), labels[dev])
    example = inputs.take(np.concatenate([dev, train])[:256])._asdict()
    return Blend(counts, trust).eval(), {name: each.numpy() for name, each in example.items()}


def _fit_counts(
    inputs: Inputs, labels: Tensor, rows: Array, features: int, seed: int
) -> CountScorer:
    torch.manual_seed(seed)
    counts, examples = CountScorer(features), _EPOCHS * len(rows)
    steps = max(_FEWEST_STEPS, examples // _BATCH_SIZE)
    shape = steps, max(_SMALLEST_BATCH, examples // steps)
    batches = np.resize(np.random.default_rng(seed).permutation(rows), shape)

    def loss(step: int) -> Tensor:
        return F.nll_loss(counts(inputs.take(batches[step])), labels[batches[step]])

    _minimize(counts, loss, steps, _LEARNING_RATE, weight_decay=min(2, 2_000 / len(rows)))
    return counts


def _fit_trust(trust: Trust, counts: CountScorer, dev: Inputs, labels: Tensor) -> None:
    """Later rows weigh more. On early ones the counts are young, and aDMSCN knows the future."""
    with torch.no_grad():
        by_counts, weights = counts(dev), torch.arange(1, len(labels) + 1) / len(labels)

    def loss(_: int) -> Tensor:
        losses = F.nll_loss(trust(dev, by_counts), labels, reduction="none")
        return (losses @ weights + trust.penalty()) / len(labels)

    _minimize(trust, loss, _TRUST_STEPS, _TRUST_LEARNING_RATE, weight_decay=0)


def _labelled_inputs(
    counted: CountedRows,
    batch: DayBatch,
    is_dev: Array,
    encoder: FeatureEncoder,
    network: Callable[[Batch], Array],
) -> list[Array]:
    """The blend's inputs, and then the place of each row's label among its candidates."""
    assert batch.counts
    by_network = np.zeros((len(batch.rows), len(encoder.intents)), np.float32)
    if is_dev.any():
        by_network[is_dev] = network(counted.examples.batch(batch.rows[is_dev], encoder))
    candidates = batch.counts.candidates(batch.requests, by_network)
    is_label = candidates.columns == batch.labels(counted)[:, None]
    places = np.where(is_label.any(1), is_label.argmax(1), CANDIDATES)
    return [*candidates.inputs.values(), places]


def _minimize(
    model: nn.Module,
    loss_at: Callable[[int], Tensor],
    steps: int,
    learning_rate: float,
    weight_decay: float,
) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=weight_decay, fused=True)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = learning_rate * min((step + 1) / 10, 1 - step / steps)
        optimizer.zero_grad()
        loss_at(step).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
