"""Holds Gradio's server to what the page needs."""

import re
from dataclasses import dataclass
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_FILES = "/gradio_api/file="
_ROUTES = re.compile(
    r"/(|config|theme\.css|favicon\.ico|manifest\.json|(assets|static|svelte)/.*"
    r"|gradio_api/(startup-events|info|app_id|upload|upload_progress|queue/\w+|heartbeat/\w+))"
)
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
"""The browser itself refuses to load from, or send to, any other address."""


@dataclass
class Guard:
    """Left alone, Gradio relays any web address, and answers any site that the browser has open."""

    app: ASGIApp
    folder: Path
    behind_proxy: bool
    """Colab's proxy checks who is asking, and uses host names of its own."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _POLICY
            await send(message)

        if scope["type"] == "lifespan" or (self._is_own(scope) and self._serves(scope["path"])):
            await self.app(scope, receive, send_with_policy)
        else:
            await PlainTextResponse("Forbidden", 403)(scope, receive, send)

    def _is_own(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        is_same_origin = headers.get("origin") in (None, f"http://{host}")
        return self.behind_proxy or (is_same_origin and bool(_LOOPBACK.fullmatch(host)))

    def _serves(self, route: str) -> bool:
        if not route.startswith(_FILES):
            return bool(_ROUTES.fullmatch(route))
        path = Path(route.removeprefix(_FILES))
        return path.is_relative_to(self.folder) and ".." not in path.parts
