"""Who may call the service."""

import ipaddress
import secrets
from functools import lru_cache
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refusal(headers: dict[bytes, bytes], token: str | None, is_public: bool) -> tuple[int, str] | None:
    """The status and the reason, if this request may not be answered."""
    if token:
        given = headers.get(b"authorization", b"")
        if not (is_public or secrets.compare_digest(given, f"Bearer {token}".encode())):
            return 401, "Send the token as `Authorization: Bearer TOKEN`."
    # Without these two, any web page open in the user's browser could call the service.
    elif not _names_loopback(headers.get(b"host", b"localhost")):
        return 403, "With no token, the service answers only to localhost."
    elif b"origin" in headers and headers[b"origin"].partition(b"://")[2] != headers.get(b"host"):
        return 403, "With no token, the service does not answer other sites' pages."
    return None


@lru_cache(16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(b"//" + host).hostname.decode())  # type: ignore[union-attr]
    except (ValueError, AttributeError):
        return False
