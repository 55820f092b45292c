"""What a chat's 500th exchange costs beside its 10th, through /v1/chat.

python -m benchmarks.chat SPEC INPUT [--askahead COMMAND]

SPEC has a live `interpret` version, and INPUT is a CSV table whose `text` column gives the users'
turns. Early and late exchanges are timed in turns, so that both meet the same machine.
"""

import argparse
import http.client
import itertools
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import yaml

from askahead.tasks.lookup import load_task
from testkit.shop import ASKAHEAD

_EARLY, _LATE = 10, 500
_AROUND = range(-4, 6)
_SHORT_CHATS = 6
_ANSWER = "The {product.name} costs {product.price}. Can I help you with anything else?"


@contextmanager
def server(spec: Path, askahead: str) -> Iterator[Callable[..., dict]]:
    """With a database of its own, so that no night learns from these requests."""
    with tempfile.TemporaryDirectory() as folder:
        keys = load_task(spec).spec.model_dump(include={"name", "task", "store", "data"})
        copy = Path(folder, "spec.yaml")
        keys["data"]["turns"] = keys["data"]["turns"][0]
        copy.write_text(yaml.dump(keys | {"serving": {"database": "log.db"}}))
        command = [askahead, "serve", copy, "--port=0", "--rate=1e6"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            address = next(line for line in process.stderr if "Listening" in line)
            connection = http.client.HTTPConnection("127.0.0.1", int(address.rpartition(":")[2]))

            def call(method: str, path: str, **body: object) -> dict:
                content = json.dumps(body).encode() if body else None
                connection.request(method, path, content, {"Content-Type": "application/json"})
                response = connection.getresponse()
                reply = response.read()
                assert response.status < 300, reply
                return json.loads(reply or "{}")

            try:
                yield call
            finally:
                process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    parser.add_argument("input", type=Path)
    parser.add_argument("--askahead", default=ASKAHEAD, help="the command of another release")
    options = parser.parse_args()
    texts = itertools.cycle(pd.read_csv(options.input)["text"].sample(frac=1, random_state=0))

    with server(options.spec, options.askahead) as call:
        call("PUT", "/v1/shops/a/products/1", facts={"name": "red lamp", "price": "29 euros"})
        for intent in [*call("GET", "/v1/overview")["intents"], "(handover)"]:
            call("PUT", f"/v1/shops/a/answers/{quote(intent)}", answer=_ANSWER)

        def exchange(chat: str) -> float:
            ids = {"shop_id": "a", "conversation_id": chat, "user_id": "zoe", "product_id": "1"}
            started = time.perf_counter()
            call("POST", "/v1/chat", **ids, text=next(texts))
            return (time.perf_counter() - started) * 1e3

        early, late = [], []
        for _ in range(_LATE - _SHORT_CHATS * len(_AROUND) // 2):
            exchange("long")
        for chat in range(_SHORT_CHATS):
            for _ in range(_EARLY + _AROUND[0] - 1):
                exchange(str(chat))
            for _ in _AROUND:
                early.append(exchange(str(chat)))
                late.append(exchange("long"))

    for name, average in [("median", np.median), ("mean", np.mean)]:
        first, last = average(early), average(late)
        print(f"{name:6} 10th {first:5.1f} ms, 500th {last:5.1f} ms: {last / first:.2f} times")


if __name__ == "__main__":
    main()
