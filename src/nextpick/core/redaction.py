"""Keeping the secrets of a URL out of everything that is shown or stored."""

import re

_USER_AND_PASSWORD = re.compile(r"(?<=://)[^\s/]*@|(?<=://)[^\s/:@]*:(?!\d+/)[^\s@]*@")
_QUERY = re.compile(r"(://[^\s?]*\?)[^\s'\"]+")


def redacted(text: str) -> str:
    """`text` without the user, the password and the query of any URL in it. A query may hold a signature."""
    return _QUERY.sub(r"\1***", _USER_AND_PASSWORD.sub("***@", text))
