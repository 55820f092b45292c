"""Chooses the device and the floating-point precision for training."""

import torch

from askahead.errors import Refusal


def choose_device(wanted: str) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise Refusal(
            "The spec says `training.device: cuda`, but torch finds no GPU. "
            "Install a CUDA build of torch, or set the device to auto."
        )
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def check_count(device: torch.device, wanted: int) -> None:
    """Refuse to train on more GPUs than the machine has."""
    if device.type == "cuda" and wanted > (found := torch.cuda.device_count()):
        raise Refusal(f"`training.devices` is {wanted}, but torch finds {found} GPUs. Lower it.")


def precision_for(device: torch.device, mixed_on_cpu: bool) -> torch.dtype:
    """The dtype for autocast: 16 bits on a GPU, and on a CPU only if asked for and native."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    # Where a CPU only emulates bfloat16, it is slower than float32.
    native = mixed_on_cpu and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
