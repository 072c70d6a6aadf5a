"""What a log's words for its events mean: a click, a cart, a purchase, an undoing, or nothing to learn."""

import re

from nextpick.formats.names import words

KINDS = ("click", "cart", "purchase", "undo")
IGNORED = "ignored"

# The first pattern that a name's words match decides, so "remove from cart" is no cart.
_MEANINGS = [
    (
        IGNORED,
        r"wish\w*|fav\w*|(un|dis)?like[ds]?|compare\w*|share[ds]?|review\w*|rat(e|ed|ing)|impression\w*",
    ),
    ("undo", r"remov\w+|delet\w+|return(s|ed)?|refund\w*|cancel\w*|void(ed)?|chargeback|undo|uncart"),
    (IGNORED, r"(view\w*|open\w*|show\w*) (cart|basket|bag)|(cart|basket|bag) (view\w*|open\w*)"),
    (IGNORED, r"(view\w*) (\w+ )?(list|promotion|results|category|collection)|(list|promotion) viewed"),
    (IGNORED, r"(begin|start|initiate)\w* checkout|checkout (start\w*|step)|(payment|shipping) info|fail\w*"),
    ("cart", r"\w*carts?|\w*basket|(addto)?bag|trolley|atc|add|added|warenkorb|panier"),
    (
        "purchase",
        r"purchas\w+|buys?|bought|order(s|ed)?|transactions?|sales?|sold|paid|pay|payment|checkout|conversion"
        r"|book(ed|ing)|kauf|achat|compra",
    ),
    (
        "click",
        r"\w*view(s|ed)?|click\w*|clk|i?pv|pdp|details?|visit(s|ed)?|brows\w+|open(ed)?|select(ed)?|tap(ped)?"
        r"|play(s|ed)?|watch(ed)?|listen(ed)?|read|seen|stream(ed)?|klick",
    ),
    (IGNORED, r"search\w*|scroll\w*|hover\w*|log ?(in|out)|sign ?(in|up)|session (start|end)|skip(ped)?"),
]


def usual_kind(name: str) -> str | None:
    """The kind that this name for an event usually means, if it is known."""
    spaced = " ".join(words(name))
    return next((kind for kind, pattern in _MEANINGS if re.search(rf"\b({pattern})\b", spaced)), None)
