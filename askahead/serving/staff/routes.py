"""Every route of the staff page."""

from fastapi import APIRouter

from askahead.serving.staff import files, overview, rows

router = APIRouter(tags=["knowledge bases"])
for part in (overview, files, rows):  # `rows` is last, since its `/{catalogue}` matches any name
    router.include_router(part.router)
