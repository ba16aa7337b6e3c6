"""The requests that the page makes. They are private, and may change with it."""

from fastapi import APIRouter

from detector.web.api import images, labels, models

router = APIRouter(prefix="/api")
for part in (labels, images, models):
    router.include_router(part.router)
