"""The tables of docs/parameters.md, from the settings. `python -m tests.parameter_tables` writes them."""

import json
from pathlib import Path

from nextpick.ratings.settings import LARCSettings
from nextpick.sessions.settings import RECIPES, BacktestRules, PIAGNNSettings, SessionRules

PAGE = Path(__file__).parents[1] / "docs/parameters.md"
MARK = "<!-- From here on, `python -m tests.parameter_tables` writes this page from the settings. -->\n"
GROUPS = {
    "sessions": (SessionRules, "These say how a click log is cut into sessions and periods."),
    "backtest": (BacktestRules, "These set the periods of a [backtest](backtests.md)."),
    "piagnn": (
        PIAGNNSettings,
        "These are also the keywords of `nextpick.PIAGNN`. Column 3 is what `recipe=paper` changes.",
    ),
    "larc": (LARCSettings, "These are also the keywords of `nextpick.LARC`."),
}


def _shown(value):
    return "none" if value in ((), {}) else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _table(group, settings):
    paper = RECIPES["paper"] if group == "piagnn" else None
    rows = [["Name", "Default", *(["Paper"] if paper else []), "Meaning"]]
    rows.append(["---"] * len(rows[0]))
    for name, field in settings.model_fields.items():
        assert field.description, f"{group}.{name} has no description"
        changed = [_shown(paper[name]) if name in paper else ""] if paper else []
        rows.append(
            [f"`{name}`", _shown(field.get_default(call_default_factory=True)), *changed, field.description]
        )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def page():
    sections = (
        f"\n## `{group}.*`\n\n{lead}\n\n{_table(group, settings)}"
        for group, (settings, lead) in GROUPS.items()
    )
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page())
