"""Where a store keeps what training can make again: pre-trained encoders and checkpoints."""

from collections.abc import Collection

from askahead.common.masking import MaskKind
from askahead.storage.base import Storage
from askahead.storage.overlay import Overlay

CHECKPOINTS = "checkpoints/"
EXAMPLE_VECTORS = "vectors/examples.safetensors"

_ENCODERS = "pretrained/"
_TRIALS = "trials/"
_KEPT_FROM_A_TRIAL = ("runs/", "reports/", "attributions/", "versions/")


def trial_storage(storage: Storage, run_id: str) -> Overlay:
    """The store as a trial's steps see it. Others see only their record, report and version."""
    return Overlay(storage, f"{_TRIALS}{run_id}.", _KEPT_FROM_A_TRIAL)


def encoder_folder(settings_digest: str, masked: Collection[MaskKind]) -> str:
    """The folder of the encoders that were pre-trained with these settings, on text masked so."""
    return f"{_ENCODERS}{settings_digest}{_suffix(masked)}/"


def drop_encoders_masked_otherwise(storage: Storage, masked: Collection[MaskKind]) -> None:
    """Delete the encoders that may hold what is masked now, such as those from before 0.2."""
    for key in storage.list_keys(_ENCODERS):
        if not key.split("/")[1].endswith(_suffix(masked)):
            storage.delete(key)


def drop_caches(storage: Storage) -> bool:
    """Delete every cached encoder and checkpoint. Return whether there was any."""
    keys = [
        key for folder in (_ENCODERS, CHECKPOINTS, _TRIALS) for key in storage.list_keys(folder)
    ]
    storage.delete(EXAMPLE_VECTORS)
    for key in keys:
        storage.delete(key)
    return bool(keys)


def _suffix(masked: Collection[MaskKind]) -> str:
    return f"_{'-'.join(sorted(masked)) or 'unmasked'}"
