"""Starting the HTTP service."""

import gc
import socket
import sys
from pathlib import Path

import uvicorn

from nextpick.core.errors import NextpickError
from nextpick.serving.app import create_app
from nextpick.serving.families import family_of
from nextpick.serving.feedback import FeedbackLog
from nextpick.serving.guard import is_loopback
from nextpick.serving.loading import is_mlflow_address, load


def serve(source: str, host: str, port: int, token: str | None, feedback_path: Path | None) -> None:
    if not (token or is_loopback(host)):
        raise NextpickError(f"Serving on {host!r} needs a token. Set NEXTPICK_TOKEN, or pass --token.")
    model, feedback = load(source), None
    family = family_of(model)
    family.prepare_for_single_requests()
    if family.takes_ratings:
        feedback_path = feedback_path or _feedback_path(source)
        feedback = FeedbackLog(feedback_path, model)
        print(f"Feedback is kept in {feedback_path}", file=sys.stderr)
    config = uvicorn.Config(create_app(model, token, feedback), log_level="warning")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise NextpickError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    gc.freeze()  # a full collection would otherwise walk every imported module in the middle of a request
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    print(
        f"Serving {model.settings.model} on {address} (reference: {address}/docs)",
        file=sys.stderr,
        flush=True,
    )
    uvicorn.Server(config).run([listener])


def _feedback_path(source: str) -> Path:
    """Beside the model's folder and not in it, so that it outlives a retrained model."""
    if is_mlflow_address(source):
        return Path("larc_feedback.sqlite")
    folder = Path(source).expanduser().resolve()
    folder = folder.parent if folder.is_file() else folder
    return folder.with_name(f"{folder.name}_feedback.sqlite")
