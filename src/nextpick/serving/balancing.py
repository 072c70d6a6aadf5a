"""Spreading connections over the workers.

Left to the system, the first worker to wake takes a whole burst of them. A client that keeps its connections
open then loads one core, while the others idle.
"""

import asyncio
import select
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any, cast

import uvicorn

from nextpick.serving.workers import Seat

_YIELD_SECONDS = 0.003


class SharingServer(uvicorn.Server):
    """Before it takes a connection, it leaves a moment for any worker that has fewer."""

    def __init__(self, config: uvicorn.Config, seat: Seat) -> None:
        super().__init__(config)
        self._seat = seat

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        for listener in sockets or []:
            listener.setblocking(False)
            threading.Thread(
                target=self._accept, args=(listener, asyncio.get_running_loop()), daemon=True
            ).start()

    def _accept(self, listener: socket.socket, loop: asyncio.AbstractEventLoop) -> None:
        protocol = partial(
            cast(Any, self.config.http_protocol_class),
            config=self.config,
            server_state=self.server_state,
            app_state=self.lifespan.state,
        )
        counts, own = self._seat
        while not self.should_exit:
            counts[own] = len(self.server_state.connections)
            if not select.select([listener], [], [], 0.1)[0]:
                continue
            if len(self.server_state.connections) > min(counts):
                time.sleep(_YIELD_SECONDS)
            with suppress(OSError):  # another worker took it, or the client left
                if not self.should_exit:
                    taken = loop.connect_accepted_socket(protocol, listener.accept()[0])
                    asyncio.run_coroutine_threadsafe(taken, loop).result()
