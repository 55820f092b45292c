"""The data and the code behind a version."""

import datetime as dt
import hashlib
import platform
from importlib import metadata
from pathlib import Path
from typing import Self

import askahead
from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.documents import Document

_LIBRARIES = ("torch", "onnx", "onnxruntime", "numpy", "tokenizers")


class DataUsed(Document):
    tables: dict[str, int]
    """The rows read."""
    split: str
    first_day: dt.date | None
    last_day: dt.date | None
    """Of the dated training rows."""
    features: int
    digest: str

    @classmethod
    def of(cls, snapshot: Snapshot, split: Split) -> Self:
        table = snapshot.examples
        days = table.days[split.train[~table.undated[split.train]]]
        return cls(
            tables=snapshot.info.rows,
            split=str(split),
            first_day=days[0].item() if len(days) else None,
            last_day=days[-1].item() if len(days) else None,
            features=len(snapshot.info.features),
            digest=digest_of([table.features_path, *(t.path for t in snapshot.tables.values())]),
        )


def code_in_use() -> dict[str, str]:
    root = Path(askahead.__file__).parent
    shipped_apart = (root / "components", root / "pipelines", root / "feature_specs")  # in a clone
    sources = sorted(p for p in root.rglob("*.py") if p.parent not in shipped_apart)
    ours = f"{askahead.__version__}, source {digest_of(sources)}"
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"askahead": ours, "Python": platform.python_version(), **libraries}


def digest_of(files: list[Path], salt: str = "") -> str:
    digest = hashlib.sha256(salt.encode())
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
