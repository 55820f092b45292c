"""Serves the files of the staff page and the review page. They hold no data, and need no key."""

from importlib import resources

from fastapi import APIRouter, Response

_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}


def page_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def add(name: str, content: bytes) -> None:
        mime, headers = _TYPES[name.rpartition(".")[2]], {"Content-Security-Policy": _POLICY}
        route = router.get(f"/{name.removesuffix('.html')}")
        route(lambda: Response(content, media_type=mime, headers=headers))

    for file in resources.files(__package__).joinpath("static").iterdir():
        if file.name.rpartition(".")[2] in _TYPES:
            add(file.name, file.read_bytes())
    return router
