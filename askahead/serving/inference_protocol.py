"""The Open Inference Protocol (v2, REST), which KServe's and Triton's clients speak."""

import json
import math
import struct
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Request
from pydantic import BaseModel, Field, ValidationError

from askahead.common.version import __version__
from askahead.protocols.queries import Query, Reply
from askahead.serving.access import TAKES_KEY, Admitted, admit
from askahead.serving.guards import describe
from askahead.serving.model import ServedModel

MAX_ROWS = 256

_OUTPUTS = {"intents": "BYTES", "scores": "FP32", "request_id": "BYTES", "version": "BYTES"}
_ON_REQUEST = {"fixed": "BOOL"}


class TensorParameters(BaseModel):
    binary_data_size: int | None = None


class InputTensor(BaseModel):
    name: Literal["query", "text"]
    shape: list[int] = Field(max_length=8)
    datatype: Literal["BYTES"]
    data: list[str] | list[list[str]] = []
    parameters: TensorParameters | None = None


class RequestedOutput(BaseModel):
    name: Literal["intents", "scores", "request_id", "version", "fixed"]


class InferenceRequest(BaseModel):
    id: Annotated[str, Field(max_length=200)] | None = None
    inputs: list[InputTensor] = Field(min_length=1, max_length=1)
    outputs: list[RequestedOutput] | None = None


_TENSOR = {
    "name": {"enum": ["query", "text"]},
    "shape": {"type": "array", "items": {"type": "integer"}},
    "datatype": {"const": "BYTES"},
    "data": {"type": "array", "items": {"type": "string"}},
}
_INPUTS = {
    "type": "array",
    "items": {"type": "object", "properties": _TENSOR, "required": [*_TENSOR]},
}
_SCHEMA = {"type": "object", "properties": {"inputs": _INPUTS}, "required": ["inputs"]}
_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": _SCHEMA}}}}


async def _parse_request(
    request: Request, inference_header_content_length: Annotated[int | None, Header(ge=0)] = None
) -> InferenceRequest:
    """Parse an inference request, with or without the binary tensor extension.

    Triton's client sends no content type, and by default appends its strings after the JSON.
    """
    body = await request.body()
    end = len(body) if inference_header_content_length is None else inference_header_content_length
    try:
        inference = InferenceRequest.model_validate_json(body[:end])
        (tensor,) = inference.inputs
        if tensor.parameters and tensor.parameters.binary_data_size is not None:
            tensor.data = list(_unpack_strings(body[end:]))
    except ValidationError as error:
        raise HTTPException(400, describe(error.errors())) from error
    except (struct.error, UnicodeDecodeError) as error:
        raise HTTPException(400, "inputs.0: not UTF-8 strings, each after its length.") from error
    return inference


def _unpack_strings(packed: bytes) -> Iterator[str]:
    """Decode UTF-8 strings that each follow a 4-byte little-endian length."""
    offset = 0
    while offset < len(packed):
        (length,) = struct.unpack_from("<I", packed, offset)
        yield struct.unpack_from(f"{length}s", packed, offset + 4)[0].decode()
        offset += 4 + length


def inference_routes(models: list[ServedModel]) -> APIRouter:
    router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])
    by_name = {model.name: model for model in models}

    async def find(name: Annotated[str, Path(examples=list(by_name))]) -> ServedModel:
        if name not in by_name:
            raise HTTPException(404, "name: no such model is served.")
        return by_name[name]

    async def at_version(model: Annotated[ServedModel, Depends(find)], version: str) -> ServedModel:
        if version != model.active.live.version:
            raise HTTPException(404, "version: only the live one can be named.")
        return model

    @router.get("")
    async def server() -> dict[str, Any]:
        return {"name": "askahead", "version": __version__, "extensions": []}

    @router.get("/health/live")
    async def live() -> dict[str, bool]:
        return {"live": True}

    @router.get("/health/ready")
    async def ready() -> dict[str, bool]:
        return {"ready": all(model.active for model in models)}

    _add_model_routes(router, "/models/{name}", find, pinned=False)
    _add_model_routes(router, "/models/{name}/versions/{version}", at_version, pinned=True)
    return router


def _add_model_routes(
    router: APIRouter, path: str, find: Callable[..., Awaitable[ServedModel]], pinned: bool
) -> None:
    """Add the metadata, ready and infer routes. With `pinned`, only the live version answers."""

    @router.get(path)
    async def metadata(model: Annotated[ServedModel, Depends(find)], _: Admitted) -> dict[str, Any]:
        shapes = {name: [-1, -1] if name in ("intents", "scores") else [-1] for name in _OUTPUTS}
        return {
            "name": model.name,
            "versions": [model.active.live.version],
            "platform": "onnx_onnxv1",
            "inputs": [{"name": "query", "datatype": "BYTES", "shape": [-1]}],
            "outputs": [
                {"name": n, "datatype": t, "shape": shapes[n]} for n, t in _OUTPUTS.items()
            ],
        }

    @router.get(f"{path}/ready")
    async def ready(model: Annotated[ServedModel, Depends(find)]) -> dict[str, Any]:
        return {"name": model.name, "ready": bool(model.active)}

    @router.post(f"{path}/infer", openapi_extra=_BODY, dependencies=[TAKES_KEY])
    async def infer(
        request: Request,
        model: Annotated[ServedModel, Depends(find)],
        inference: Annotated[InferenceRequest, Depends(_parse_request)],
    ) -> dict[str, Any]:
        """Run a batch of queries.

        Each string of the `query` input is a JSON body for the model's /v1 route. Each string of
        the `text` input is a single user turn without context.
        """
        queries = _queries(model, inference.inputs[0])
        caller = await admit(request, len(queries))
        for query, _ in queries:  # refuse the whole batch before any of it is logged
            caller.acting_for(query.shop_id)
        replies = [await model.answer(q, caller, size, live_only=pinned) for q, size in queries]
        wanted: list[str] = [each.name for each in inference.outputs or ()] or list(_OUTPUTS)
        versions = {reply.version for reply in replies}
        memory, *others = {reply.memory for reply in replies}
        if not inference.outputs and any(reply.fixed for reply in replies):
            wanted.append("fixed")
        return {
            "model_name": model.name,
            **({"model_version": versions.pop()} if len(versions) == 1 else {}),
            **({"parameters": {"memory": memory}} if memory and not others else {}),
            "id": inference.id or replies[0].request_id,
            "outputs": [_output(name, replies) for name in wanted],
        }


def _queries(model: ServedModel, tensor: InputTensor) -> list[tuple[Query, int]]:
    """Each query, and its length."""
    rows = [row for each in tensor.data for row in ([each] if isinstance(each, str) else each)]
    if not 0 < len(rows) <= MAX_ROWS or len(rows) != math.prod(tensor.shape):
        raise HTTPException(
            400, f"inputs.0.data: give 1 to {MAX_ROWS} strings, as many as `shape` says."
        )
    if tensor.name == "text":
        rows = [json.dumps({"turns": [{"text": row}]}) for row in rows]
    queries = []
    for index, row in enumerate(rows):
        try:
            queries.append(model.task.inference.query_type.model_validate_json(row))
        except ValidationError as error:
            raise HTTPException(
                400, f"inputs.0.data.{index}: {describe(error.errors())}"
            ) from error
    if len({query.top_k for query in queries}) > 1:
        raise HTTPException(400, "top_k: it must be the same in every query.")
    return list(zip(queries, map(len, rows), strict=True))


def _output(name: str, replies: list[Reply]) -> dict[str, Any]:
    shape, data = [len(replies)], [getattr(reply, name, None) for reply in replies]
    if name in ("intents", "scores"):
        # The live version and a canary may know different numbers of intents.
        shape.append(min(len(reply.intents) for reply in replies))
        data = [getattr(each, name[:-1]) for reply in replies for each in reply.intents[: shape[1]]]
    if name == "fixed":
        data = list(map(bool, data))
    return {"name": name, "datatype": (_OUTPUTS | _ON_REQUEST)[name], "shape": shape, "data": data}
