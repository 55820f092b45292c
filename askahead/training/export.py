"""Exports a torch model to ONNX, checks that the two agree, and quantizes the result."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from askahead.scoring.onnx_model import MODEL_FILE, Inputs, OnnxModel


def export_onnx(
    model: nn.Module,
    example: Inputs,
    axes: Mapping[str, Sequence[str]],
    bundle: Path,
    file: str = MODEL_FILE,
    more_outputs: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write the model into the bundle as ONNX.

    `axes` lists the model's inputs in order, and names the leading dynamic axes of each.
    `more_outputs` does the same for any outputs after the scores.
    """
    outputs = {"scores": ("rows",), **(more_outputs or {})}
    dynamic = {name: dict(enumerate(varying)) for name, varying in {**axes, **outputs}.items()}
    # The tracer warns that the export may be wrong, which export_error checks directly.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            tuple(torch.from_numpy(example[name]) for name in axes),
            bundle / file,
            input_names=list(axes),
            output_names=list(outputs),
            dynamic_axes=dynamic,
            opset_version=18,
            dynamo=False,  # the newer exporter fixes an LSTM's length at the example's
        )


@torch.no_grad()
def export_error(
    model: nn.Module,
    batches: Iterable[Inputs],
    bundle: Path,
    as_scores: Callable[[NDArray[np.float32]], NDArray[np.float32]] = lambda output: output,
    file: str = MODEL_FILE,
) -> float:
    """The largest difference between the torch and the ONNX scores. NaN if either gives NaN."""
    exported, differences = OnnxModel(bundle, file=file), []
    for batch in batches:
        outputs = model(*map(torch.from_numpy, batch.values()))
        expected = (outputs[0] if isinstance(outputs, tuple) else outputs).numpy()
        differences.append(np.abs(as_scores(expected) - as_scores(exported.scores(batch))).max())
    return float(np.max(differences))


def quantize(bundle: Path, file: str = MODEL_FILE) -> None:
    """Quantize the bundle's matrix multiplications to int8, in place.

    Activations are then scaled over the whole batch, so each row must be run alone to get a
    repeatable answer.
    """
    from onnxruntime.quantization import quantize_dynamic

    # reduce_range keeps weights to 7 bits. With 8, a CPU without VNNI overflows, and would give
    # different answers from those that the gate checked.
    path = bundle / file
    logging.disable(logging.WARNING)  # or the quantizer's advice would reach the terminal
    try:
        quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
