"""The servers that askahead's is compared with. This file runs in the peers' own environment.

python load_peers.py NAME PORT MODEL

Each runs the ONNX file MODEL on tensors that the client has prepared, and replies with the six best
intents. None logs a request, masks it or looks anything up.
"""

import json
import os
import sys

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

NAME, PORT, MODEL = sys.argv[1], int(sys.argv[2]), sys.argv[3]
CORES = len(os.sched_getaffinity(0))
_session = None


def best_six(queries: list[dict]) -> list[dict]:
    import onnxruntime

    global _session
    if not _session:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        _session = onnxruntime.InferenceSession(MODEL, options)
    inputs = {}
    for each in _session.get_inputs():
        rows, kind = [query[each.name] for query in queries], "f4" if "float" in each.type else "i8"
        width = max(map(len, rows))
        inputs[each.name] = np.array([row + [0] * (width - len(row)) for row in rows], kind)
    scores = _session.run(None, inputs)[0]
    best = np.argsort(-scores)[:, :6]
    pairs = zip(best.tolist(), np.take_along_axis(scores, best, 1).tolist(), strict=True)
    return [{"intents": intents, "scores": top} for intents, top in pairs]


if NAME in ("empty", "empty-def"):
    import fastapi
    import uvicorn

    async def on_the_loop():
        return {}

    def in_a_thread():
        return {}

    app = fastapi.FastAPI()
    app.post("/")(on_the_loop if NAME == "empty" else in_a_thread)
    uvicorn.run(app, port=PORT, access_log=False, log_level="warning")

elif NAME == "kserve":
    import logging

    import kserve

    class KServeModel(kserve.Model):
        async def predict(self, payload, headers=None, response_headers=None):
            return {"predictions": best_six(payload["instances"])}

    logging.disable(logging.INFO)
    if __name__ == "__main__":
        import uvicorn

        # KServe has no options for these: it would listen on every address, with asyncio's loop.
        plain, ours = uvicorn.Config.__init__, {"host": "127.0.0.1", "loop": "uvloop"}
        uvicorn.Config.__init__ = lambda *given, **options: plain(*given, **options | ours)
        model = KServeModel("m")
        model.ready = True
        options = {"enable_grpc": False, "enable_latency_logging": False}
        kserve.ModelServer(http_port=PORT, workers=CORES, **options).start([model])

elif NAME == "litserve":
    import litserve

    class LitModel(litserve.LitAPI):
        def decode_request(self, request):
            return request["instances"][0]

        def batch(self, inputs):
            return inputs

        def predict(self, queries):
            return best_six(queries)

    if __name__ == "__main__":
        api = LitModel(max_batch_size=16, batch_timeout=0.001)
        server = litserve.LitServer(api, "cpu", workers_per_device=1, fast_queue=True)
        server.run("127.0.0.1", PORT, CORES, log_level="error", generate_client_file=False)

elif NAME == "mlserver":
    import mlserver
    import uvloop
    from mlserver.types import InferenceResponse, ResponseOutput

    class MLServerModel(mlserver.MLModel):
        async def predict(self, payload):
            data = [json.dumps(best_six([json.loads(payload.inputs[0].data[0])])[0])]
            output = ResponseOutput(name="best", datatype="BYTES", shape=[1], data=data)
            return InferenceResponse(model_name="m", outputs=[output])

    if __name__ == "__main__":
        settings = mlserver.Settings(
            host="127.0.0.1",
            http_port=PORT,
            grpc_port=0,
            metrics_endpoint=None,
            parallel_workers=0,
            debug=False,
            gzip_enabled=False,
        )
        model = mlserver.ModelSettings(name="m", implementation=MLServerModel)

        async def serve():
            await mlserver.MLServer(settings).start([model])

        uvloop.run(serve())
