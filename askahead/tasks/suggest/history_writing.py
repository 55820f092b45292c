"""Writes each user's last events and intents into a memory, in the form of `stored_history`."""

import datetime as dt
from pathlib import Path

import numpy as np
import pyarrow as pa

from askahead.common.timeutil import DAY, now
from askahead.data import sql
from askahead.data.labels import unbiased_labels
from askahead.data.snapshot import FIRST_LOGGED_ROW
from askahead.protocols.memory import MemoryInputs
from askahead.records.forgotten import NO_SHOP, digest_prefix
from askahead.tasks.suggest.encoder import ENCODER_FILE, FeatureEncoder
from askahead.tasks.suggest.history import items_in
from askahead.tasks.suggest.spec import ModelSettings, SuggestSpec
from askahead.tasks.suggest.stored_history import (
    INFO_FILE,
    KEY_DIGITS,
    HistoryInfo,
    Kind,
    Origin,
    file_of,
)

_COLUMNS: dict[Kind, str] = {"events": "event", "past_intents": "intent"}


def write_history(spec: SuggestSpec, inputs: MemoryInputs, folder: Path) -> int:
    """Keep as much as the spec, or any served version, reads. Returns the number of users."""
    snapshot, bundles, set_aside, salt, _ = inputs
    readers: list[ModelSettings | FeatureEncoder] = [spec.model]
    readers += (FeatureEncoder.load(bundle / ENCODER_FILE) for bundle in bundles.values())
    info = HistoryInfo(
        salt=salt,
        date=snapshot.info.date,
        most={
            "events": max(each.trace_length for each in readers),
            "past_intents": max(each.past_intents for each in readers),
        },
        days=max(each.history_days for each in readers),
        read_log=spec.serving.learn,
        set_aside=set_aside,
    )
    info.save(folder / INFO_FILE)
    examples = snapshot.examples
    clicks = examples.column("row_order", np.flatnonzero(~unbiased_labels(examples, spec.gate)))
    with sql.connect(spec.timezone) as db:
        for kind, column in _COLUMNS.items():
            db.register(
                "clicks", pa.table({"row_order": clicks[: None if column == "intent" else 0]})
            )
            rows = _last_items(items_in(snapshot, column), info, kind, spec.retention.log_days)
            target = sql.literal(folder / file_of(kind))
            db.execute(f"COPY ({rows}) TO {target} (FORMAT parquet, COMPRESSION zstd)")
        files = (f"SELECT user FROM {sql.parquet(folder / file_of(kind))}" for kind in _COLUMNS)
        return sql.one_row(db, f"SELECT count(*) FROM ({' UNION '.join(files)})")[0]


def _last_items(items: str, info: HistoryInfo, kind: Kind, log_days: int | None) -> str:
    is_kept = f"user_id IS NOT NULL AND timestamp >= '{info.date - dt.timedelta(info.days)}'"
    if log_days is not None:  # tonight's report step deletes these from the database
        is_kept += f" AND (row_order < {FIRST_LOGGED_ROW} OR time >= {now() - log_days * DAY})"
    digest = f"sha256({sql.literal(digest_prefix(info.salt, 'user'))} || user_id)"
    return f"""
        SELECT ('0x' || {digest}[:{KEY_DIGITS}])::UBIGINT AS user,
               coalesce(shop_id, '{NO_SHOP}') AS shop, is_shared, item AS name,
               epoch_us(timestamp) AS time, coalesce(tag, 0)::UINTEGER AS tag,
               CASE WHEN has_logged_label THEN {Origin.LOG}
                    WHEN row_order IN (FROM clicks) THEN {Origin.EXPORTED_CLICK}
                    ELSE {Origin.EXPORT} END::UTINYINT AS origin
        FROM ({items}) WHERE {is_kept}
        QUALIFY row_number() OVER (PARTITION BY user_id, shop_id, is_shared
                                   ORDER BY known_at DESC, row_order DESC) <= {info.most[kind]}
        ORDER BY user, known_at, row_order"""
