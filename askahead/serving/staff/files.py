"""The routes that import and export a shop's tables as CSV files and workbooks."""

import logging
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from askahead.database.knowledge import Knowledge
from askahead.database.trouble import DatabaseTrouble
from askahead.errors import Refusal
from askahead.protocols.queries import Body, Name, Text
from askahead.serving.staff.apart import Died, run_apart
from askahead.serving.staff.import_report import Imported
from askahead.serving.staff.sheets import Encoding, Format, Undecided, Upload
from askahead.serving.staff.shop import PREFIX, Shop, Table
from askahead.serving.staff.transfers import Export, Import, Outdated, Unfinished

# A job below these takes a tenth of a second, where a new process would take one to start.
_SMALL_FILE_BYTES = {"csv": 50_000, "xlsx": 200_000}
_SMALL_TABLE_CELLS = 3_000
_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_MADE_IN_PART = (
    "The import may have been made in part. Import the file again, after a new preview if you "
    "use one, to make the remaining changes."
)

T = TypeVar("T")
router = APIRouter(prefix=PREFIX)
_logger = logging.getLogger("askahead")


class ImportOptions(Body, extra="ignore"):
    preview: bool = False
    """Say what would change, and change nothing."""
    confirm: Name | None = None
    """A preview's `digest`. If the changes would now be other ones, none is made."""
    erase_empty: bool = False
    """Let an empty cell erase its fact. By default the fact stays."""
    encoding: Encoding = "utf-8"
    """The encoding of a CSV file."""
    sheet: Text | None = None
    """The workbook's sheet to read, if several could be meant."""
    id_column: Name | None = None
    """The heading of the column that holds the ids, if it is not a usual one."""


def _add_routes(file_format: Format) -> None:
    content: dict[str, Any] = {_TYPES[file_format]: {"schema": {"type": "string"}}}
    as_bytes = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

    @router.get(
        f"/{{table}}.{file_format}", response_class=Response, responses={200: {"content": content}}
    )
    async def export_table(shop: Shop, table: Table) -> Response:
        """Download the shop's answers, products or orders, with every cell as text."""
        is_small = await run_in_threadpool(_cells_in, shop, table) <= _SMALL_TABLE_CELLS
        file = await _run(Export(table.kind, file_format), shop, is_small)
        headers = {"Content-Disposition": "attachment"}
        return Response(file, media_type=_TYPES[file_format], headers=headers)

    @router.post(
        f"/{{table}}.{file_format}",
        response_model=Imported,
        openapi_extra={"requestBody": {"required": True, "content": content | as_bytes}},
    )
    async def import_table(
        request: Request,
        shop: Shop,
        table: Table,
        options: Annotated[ImportOptions, Query()],
    ) -> Imported | Response:
        """Merge a file into the shop's answers, products or orders.

        Rows and columns that the file lacks are left as they are. If any row is bad, nothing
        changes.
        """
        upload = Upload(
            await request.body(), file_format, options.encoding, options.sheet, options.id_column
        )
        job = Import(table.kind, upload, options.erase_empty, options.preview, options.confirm)
        try:
            is_small = await run_in_threadpool(_is_small, upload)
            return await _run(job, shop, is_small, writes=not options.preview)
        except DatabaseTrouble:
            raise
        except Outdated as error:
            raise HTTPException(409, f"confirm: {error}") from error
        except Undecided as error:
            choice = {"choose": error.choose, "choices": error.choices}
            return JSONResponse({"error": f"{error.choose}: {error}"} | choice, 422)
        except Refusal as error:
            raise HTTPException(422, f"body: {error}") from error


def _cells_in(shop: Knowledge, name: Table) -> int:
    with shop.table(name.kind) as table:
        return table.count() * (len(table.columns().headings) + 1)


def _is_small(upload: Upload) -> bool:
    most = _SMALL_FILE_BYTES[upload.format]
    return len(upload.content) <= most and upload.unpacked_size <= most


async def _run(
    job: Callable[[Knowledge], T], shop: Knowledge, is_small: bool, *, writes: bool = False
) -> T:
    try:
        return await (run_in_threadpool(job, shop) if is_small else run_apart(job, shop))
    except (Died, Unfinished) as error:
        _logger.error("An import or export did not finish: %s", error)
        remedy = _MADE_IN_PART if writes else "Nothing was changed. Try again."
        raise HTTPException(503, f"The server did not finish with this file. {remedy}") from error


for _format in _TYPES:
    _add_routes(_format)
