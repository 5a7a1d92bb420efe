"""Keep other web pages away from a server on loopback, since it can move hardware."""

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOOPBACK = ("127.0.0.1", "localhost")


class SameOrigin:
    """Refuse a request sent by a page of another origin, or under a host name that is not ours.

    The second check defeats a public name that is made to resolve to 127.0.0.1. Any port is
    accepted in the host, so that an SSH tunnel works.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            own = f"http://{host}"
            if host.partition(":")[0] not in LOOPBACK or headers.get("origin", own) != own:
                refusal = PlainTextResponse("Requests from other origins are refused.", 403)
                answer = refusal if scope["type"] == "http" else WebSocketClose(1008)
        await answer(scope, receive, send)
