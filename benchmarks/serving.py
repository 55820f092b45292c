"""One request at a time, against the same model in its training framework.

python -m benchmarks.serving SPEC INPUT

INPUT is a Parquet or CSV table of the spec's kind. Each side runs in a process of its own, on the
same queries and with the same preparation of them.
"""

import argparse
import json
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from askahead.common.timeutil import now
from askahead.protocols.task import Task
from askahead.registry.memories import Memories
from askahead.registry.store import Store
from askahead.tasks.lookup import load_task

_PEERS = {"suggest": "torch", "interpret": "transformers"}
_QUERIES = 1_000
_WARM_UPS = 10
_ROUND = 100

_side: dict[str, Callable] = {}


def bodies_from(task: Task, path: Path) -> list[dict]:
    rows = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    if task.spec.task == "interpret":
        rows = rows.assign(role=rows.get("role", "user"))
        chats = [chat for _, chat in rows.groupby(rows.get("conversation_id", rows.index))]
        turns = [chat[["role", "text"]].to_dict("records") for chat in chats[:_QUERIES]]
        bodies = [
            {"turns": t[: at + 1]} for t in turns for at in range(len(t)) if t[at]["role"] == "user"
        ]
        return bodies[:_QUERIES]

    events = pd.read_parquet(task.spec.data.events)

    def before(table: pd.DataFrame, column: str, row: pd.Series, count: int) -> list[dict]:
        own = table[(table["user_id"] == row["user_id"]) & (table["timestamp"] < row["timestamp"])]
        pairs = zip(own[column][-count:], own["timestamp"][-count:], strict=True)
        return [{"name": name, "timestamp": str(moment)} for name, moment in pairs]

    return [
        {
            "timestamp": str(row["timestamp"]),
            "features": json.loads(
                row.drop(["request_id", "user_id", "timestamp", "intent"]).to_json()
            ),
            "events": before(events, "event", row, task.spec.model.trace_length),
            "past_intents": before(rows, "intent", row, task.spec.model.past_intents),
        }
        for _, row in rows[-_QUERIES:].iterrows()
    ]


def in_torch(task: Task, bundle: Path) -> Callable:
    import torch
    from safetensors.torch import load_file

    from askahead.tasks.suggest.encoder import ENCODER_FILE, FeatureEncoder
    from askahead.tasks.suggest.model import ADMSCN

    model = ADMSCN(FeatureEncoder.load(bundle / ENCODER_FILE), task.spec.model).eval()
    weights = load_file(bundle / "weights.safetensors")
    model.load_state_dict({name: weights[f"model.{name}"] for name in model.state_dict()})
    responder = task.inference.load_responder(bundle, None)

    @torch.inference_mode()
    def scores(*asked):
        inputs = responder.inputs([responder.read(*asked)])
        return model(*map(torch.from_numpy, inputs.values()))

    return scores


def in_transformers(task: Task, bundle: Path) -> Callable:
    """The published encoder that the model started from, with a plain head, on the same turns."""
    import torch
    import transformers

    source = json.loads((bundle / "encoder.json").read_text())["source"]
    intents = json.loads((bundle / "interpreter.json").read_text())["intents"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, truncation_side="left")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        source, num_labels=len(intents), dtype=torch.float32
    ).eval()

    @torch.inference_mode()
    def scores(query, _):
        text = tokenizer.sep_token.join(turn.text for turn in query.turns)
        return model(**tokenizer(text, return_tensors="pt", truncation=True)).logits.softmax(-1)

    return scores


def latencies(call: Callable, arguments: list) -> list[float]:
    for each in arguments[-_WARM_UPS:]:
        call(each)
    seconds = []
    for each in arguments:
        started = time.perf_counter()
        call(each)
        seconds.append(time.perf_counter() - started)
    return seconds


def load_side(spec: Path, side: str) -> None:
    """In the side's own process."""
    task = load_task(spec)
    store, zone = Store(task.spec), ZoneInfo(task.spec.timezone)
    memories = Memories(store)
    with (
        store.bundle(store.live().version) as bundle,
        memories.folder(memories.current()) if side == "with memory" else nullcontext() as memory,
    ):
        makers = {"torch": in_torch, "transformers": in_transformers}
        scores = (
            makers[side](task, bundle)
            if side in makers
            else task.inference.load_responder(bundle, memory).scores
        )
    _side.update(
        parse=task.inference.query_type.model_validate,
        call=lambda query: scores(query, query.time(zone, now())),
    )


def time_side(bodies: list[dict]) -> list[float]:
    return latencies(_side["call"], list(map(_side["parse"], bodies)))


def megabytes(process: int | str) -> float:
    """Resident, on Linux."""
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    parser.add_argument("input", type=Path)
    options = parser.parse_args()
    task = load_task(options.spec)
    bodies, medians = bodies_from(task, options.input), []

    def show(name: str, seconds: list[float], rate: float, memory: float) -> None:
        p50, p95 = np.percentile(seconds, [50, 95]) * 1e3
        medians.append(p50)
        print(f"{name:14} p50 {p50:6.2f} ms, p95 {p95:6.2f} ms, {rate:6.0f}/s, {memory:4.0f} MB")

    sides, spawn = (_PEERS[task.spec.task], "askahead"), multiprocessing.get_context("spawn")
    sides += ("with memory",) if task.load_memory else ()
    pools = {side: ProcessPoolExecutor(1, spawn, load_side, (options.spec, side)) for side in sides}
    seconds = {side: [] for side in sides}
    for first in range(0, len(bodies), _ROUND):  # in turns, so that both meet the same machine
        for side, pool in pools.items():
            seconds[side] += pool.submit(time_side, bodies[first : first + _ROUND]).result()
            time.sleep(0.3)  # until its threads have stopped spinning
    for side, pool in pools.items():
        memory = pool.submit(megabytes, "self").result()
        show(side, seconds[side], len(bodies) / sum(seconds[side]), memory)
        pool.shutdown()
    print(f"{medians[0] / medians[1]:.1f} times as fast at p50")


if __name__ == "__main__":
    main()
