"""The usual words for a log's events: a click, a cart, a purchase, an undoing, or nothing to learn from."""

import re
from functools import lru_cache

from nextpick.formats.names import words

KINDS = ("click", "cart", "purchase", "undo")
IGNORED = "ignored"

_CART = r"\w*carts?|\w*baskets?|(addto)?bag|trolley|warenkorb|panier"
_VIEW = r"view\w*|open\w*|show\w*"
# The first pattern that a name's words match decides, so "remove from cart" is no cart.
_MEANINGS = [
    (
        IGNORED,
        r"\w*wish\w*|fav(s|ou?rite\w*)?|(un|dis)?like[ds]?|compare\w*|share[ds]?|review(s|ed)?|rat(e|ed|ing)",
    ),
    (IGNORED, r"impressions?|bookmark\w*|saved?|watchlist|playlist|coupon|promotion|fail\w*|abandon\w*"),
    ("undo", r"remov\w+|delet\w+|return(s|ed)?|refund\w*|cancel\w*|void(ed)?|chargeback|undo|uncart"),
    (IGNORED, rf"({_VIEW}) ?({_CART})|({_CART}) ({_VIEW}|page|update\w*)|update\w* ({_CART})"),
    (IGNORED, rf"({_VIEW}) (\w+ )?(list|results|category|collection)|(list|category|collection) ({_VIEW})"),
    (IGNORED, r"(begin|start|initiate)\w* ?(checkout|order)|checkout (start\w*|step|progress)|info"),
    ("cart", rf"{_CART}|atc|(product |item )?add(ed)?$|add (product|item)"),
    ("purchase", r"purchas\w+|buys?|bought|order(s|ed)?|transactions?|sales?|sold|paid|pay|payment"),
    ("purchase", r"checkout|conversion|booked|booking|kauf|achat|compra"),
    ("click", r"\w*view(s|ed)?|view\w+|\w*click\w*|clk|i?pv|pdp|details?|visit(s|ed)?|brows\w+|klick"),
    ("click", r"open(ed)?|select(ed)?|tap(ped)?|play(s|ed)?|watch(ed)?|listen(ed)?|read|seen|stream(ed)?"),
    (IGNORED, r"search\w*|scroll\w*|hover\w*|log ?(in|out)|sign ?(in|up)|session (start|end)|skip(ped)?"),
]


@lru_cache(maxsize=4096)
def usual_kind(name: str) -> str | None:
    """The kind that this name for an event usually means, if it is known."""
    spaced = " ".join(words(name))
    return next((kind for kind, pattern in _MEANINGS if re.search(rf"\b({pattern})\b", spaced)), None)
