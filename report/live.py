"""Serve the live page, on loopback and behind a secret. It writes nothing but people's events."""

import secrets
import socket
import threading
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from ..campaign import events
from .feed import Feed
from .origins import SameOrigin
from .packing import encode
from .page import live_document

if TYPE_CHECKING:
    from ..campaign.follow import Follower

HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "X-Frame-Options": "DENY"}


class LivePage:
    """The page of a store, served from a background thread while the context is open."""

    def __init__(self, store: str | Path, port: int = 0) -> None:
        self._store, self._port = Path(store).absolute(), port
        self._feed = Feed(self._store)
        self._secret = secrets.token_urlsafe(24)
        self._routes = Starlette(
            routes=[
                Route("/", self._page),
                Route("/facts", self._facts),
                Route("/beliefs", self._beliefs),
                Route("/spectra", self._spectra),
                Route("/frames", self._frames),
                Route("/survey", self._survey),
                Route("/events", self._post, methods=["POST"]),
            ],
            exception_handlers={ValueError: _explain, OSError: _explain},
        )

    @property
    def url(self) -> str:
        """The page's address, with the secret. Whoever has it can steer the campaign."""
        return f"http://127.0.0.1:{self._port}/?token={self._secret}"

    def follower(self) -> AbstractContextManager["Follower"]:
        """`with page.follower() as follower:` lends the page's search, brought up to date."""
        return self._feed.follower()

    def __enter__(self) -> Self:
        try:
            listener = socket.create_server(("127.0.0.1", self._port))
        except (OSError, OverflowError) as error:
            raise OSError(f"Port {self._port} cannot be used ({error}). Choose another.") from None
        self._port = listener.getsockname()[1]
        config = uvicorn.Config(
            SameOrigin(self._admit),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join(timeout=2)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        offered = Request(scope).query_params.get("token", "")
        known = secrets.compare_digest(offered.encode(), self._secret.encode())
        refusal = PlainTextResponse("Open the whole link that labscout printed.", 403)
        await (self._routes if known else refusal)(scope, receive, send)

    def _page(self, _: Request) -> Response:
        return HTMLResponse(live_document(), headers=HEADERS)

    def _facts(self, request: Request) -> Response:
        asked = request.query_params
        return _json(self._feed.facts(asked.get("edition", ""), int(asked.get("start", 0))))

    def _beliefs(self, request: Request) -> Response:
        beliefs = self._feed.beliefs()
        return _json(None if beliefs["version"] == request.query_params.get("version") else beliefs)

    def _spectra(self, request: Request) -> Response:
        return _json(self._feed.spectra(_steps(request)))

    def _frames(self, request: Request) -> Response:
        return _json(self._feed.frames(_steps(request)))

    def _survey(self, _: Request) -> Response:
        return _json(self._feed.survey())

    async def _post(self, request: Request) -> Response:
        event = events.EVENT.validate_json(await request.body())
        await run_in_threadpool(events.post, self._store, event)
        return _json(None)


def _steps(request: Request) -> list[int]:
    return list(map(int, request.query_params.getlist("step")))


def _json(content: Any) -> Response:
    return Response(encode(content), media_type="application/json", headers=HEADERS)


def _explain(_: Request, error: Exception) -> Response:
    """The page shows this text to the person."""
    if isinstance(error, ValidationError):
        problems = (f"{' '.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
        return PlainTextResponse("; ".join(problems), 400)
    return PlainTextResponse(str(error), 400 if isinstance(error, ValueError) else 503)
