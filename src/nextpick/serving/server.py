"""Starting and stopping the HTTP service."""

import gc
import logging
import os
import signal
import socket
import sys
from dataclasses import dataclass, replace
from functools import partial

from nextpick.core.errors import NextpickError
from nextpick.core.redaction import redacted
from nextpick.serving.guard import is_loopback
from nextpick.serving.loading import usual_journal
from nextpick.serving.workers import STOP_SECONDS, Ready, Seat, supervise

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Serving:
    """The options of `nextpick serve`."""

    model: str
    host: str
    port: int
    token: str | None
    journal: str | None
    challenger: str | None
    challenger_share: float
    keep_lists: float
    request_log: str
    workers: int


def serve(options: Serving) -> None:
    if not (options.token or is_loopback(options.host)):
        raise NextpickError(
            f"Serving on {options.host!r} needs a token. Set NEXTPICK_TOKEN, or pass --token."
        )
    _prepare_process()
    options = replace(options, journal=options.journal or _writable_journal(options.model))
    with _bound(options.host, options.port) as listener:
        announce = partial(_announce, options, listener.getsockname()[1])
        if options.workers == 1:
            _work(options, listener, announce)
        else:
            supervise(partial(_work, options, listener), options.workers, announce)


def _work(options: Serving, listener: socket.socket, ready: Ready, seat: Seat | None = None) -> None:
    """One worker, from loading its models until it is told to stop."""
    _prepare_process()
    import uvicorn

    from nextpick.serving.app import create_app
    from nextpick.serving.balancing import SharingServer
    from nextpick.serving.request_log import RequestLog
    from nextpick.serving.service import Service

    service = Service(
        options.model, options.journal, options.challenger, options.challenger_share, options.keep_lists
    )
    log = None
    try:
        log = None if options.request_log == "none" else RequestLog(options.request_log)
        config = uvicorn.Config(
            create_app(service, options.token, log),
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        config.load()
        gc.freeze()  # a full collection would otherwise walk every imported module in the middle of a request
        listener.listen(config.backlog)
        ready(service.model.settings.model)
        (SharingServer(config, seat) if seat else uvicorn.Server(config)).run([listener])
    finally:
        service.close()
        if log:
            log.close()


def _prepare_process() -> None:
    # uvicorn finishes its requests, and then passes the signal on to this handler.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("nextpick.serving").setLevel(logging.INFO)


def _writable_journal(model: str) -> str | None:
    path = usual_journal(model)
    if path.exists() or os.access(path.parent, os.W_OK):
        return str(path)
    logger.warning(
        "%s cannot be written, so events and ratings are refused. Choose a file with --journal.", path
    )
    return None


def _bound(host: str, port: int) -> socket.socket:
    """It does not listen yet, so that a client is refused at once while the model loads."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        if os.name == "posix":  # elsewhere this option would let two servers take one port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise NextpickError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port."
        ) from error
    return listener


def _announce(options: Serving, port: int, name: str) -> None:
    address = f"http://{f'[{options.host}]' if ':' in options.host else options.host}:{port}"
    if options.journal:
        print(f"The journal is {redacted(options.journal)}", file=sys.stderr)
    print(f"Serving {name} on {address} (reference: {address}/docs)", file=sys.stderr, flush=True)
