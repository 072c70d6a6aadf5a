"""Intervals in words, alike in every report."""

import math

from nextpick.core.intervals import Estimate


def lead_in_words(lead: Estimate, label: str, percent: bool = True) -> str:
    """A clause such as "leads on MRR@20 by 4.8 points (95% interval +4.1 to +5.5)". More is better."""
    if math.isinf(lead.error):
        return f"cannot be told apart on {label}, as the test is too small"
    interval = f"95% interval {span(lead, percent)}"
    if lead.is_tie:
        return f"ties on {label} ({interval}{' points' if percent else ''})"
    size = f"{100 * abs(lead.mean):.1f} points" if percent else f"{abs(lead.mean):.3f}"
    return f"{'leads' if lead.mean > 0 else 'trails'} on {label} by {size} ({interval})"


def span(lead: Estimate, percent: bool = True) -> str:
    """The 95% interval of a difference, in percentage points or as it is."""
    if math.isinf(lead.error):
        return "too few to tell"
    if percent:
        return f"{100 * lead.low:+.1f} to {100 * lead.high:+.1f}"
    return f"{lead.low:+.3f} to {lead.high:+.3f}"
