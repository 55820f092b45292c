"""From a torch model to the ONNX file that ships, and the check that the two agree."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from askahead.scoring.onnx_model import MODEL_FILE, Inputs, OnnxModel

WEIGHTS_FILE = "weights.safetensors"


def export_onnx(
    model: nn.Module, example: Inputs, axes: Mapping[str, Sequence[str]], bundle: Path
) -> None:
    """`axes` lists the model's inputs in order, and names each one's leading axes that vary."""
    dynamic = {name: dict(enumerate(varying)) for name, varying in axes.items()}
    with warnings.catch_warnings(action="ignore"):  # they foretell what export_error measures
        torch.onnx.export(
            model,
            tuple(torch.from_numpy(example[name]) for name in axes),
            bundle / MODEL_FILE,
            input_names=list(axes),
            output_names=["scores"],
            dynamic_axes=dynamic | {"scores": {0: "rows"}},
            opset_version=18,
            dynamo=False,  # the newer exporter fixes an LSTM's length at the example's
        )


@torch.no_grad()
def export_error(
    model: nn.Module,
    batches: Iterable[Inputs],
    bundle: Path,
    as_scores: Callable[[NDArray[np.float32]], NDArray[np.float32]] = lambda output: output,
) -> float:
    """The largest gap between the model's scores and the bundle's. NaN if either gives NaN."""
    exported, gaps = OnnxModel(bundle), []
    for batch in batches:
        ours = model(*map(torch.from_numpy, batch.values())).numpy()
        gaps.append(np.abs(as_scores(ours) - as_scores(exported.scores(batch))).max())
    return float(np.max(gaps))


def quantize(bundle: Path) -> None:
    """Rounding then depends on all that is in a batch, so each row must be run by itself."""
    from onnxruntime.quantization import quantize_dynamic

    # In 7 bits: a CPU without VNNI overflows on 8, and would answer otherwise than the gate saw.
    path = bundle / MODEL_FILE
    logging.disable(logging.WARNING)  # its advice goes to the root logger, and so to the terminal
    try:
        quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
