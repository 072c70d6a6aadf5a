"""The page of the piagnn_backtest pipeline."""

from typing import Any

import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nextpick.core.intervals import Estimate
from nextpick.core.provenance import Provenance
from nextpick.reporting.figures import chart
from nextpick.reporting.page import render
from nextpick.reporting.piagnn_findings import QUESTIONS, RULE_NAMES, measure_of
from nextpick.reporting.wording import lead_in_words, span
from nextpick.sessions.ranking.jobs import JOBS

_LINES = {"updated": "Updated", "stale": "Never updated", "rule": "The rule"}
_MOST_TICKS = 5


def write_report(
    model: str,
    provenance: Provenance,
    periods: pd.DataFrame,
    rules: dict[str, str],
    table: pd.DataFrame,
    metrics: dict[str, float],
) -> tuple[str, str]:
    """The page, and the finding for the first job, which is the one whose lists are served by default."""
    has_clock = (periods["start"] != periods["start"].dt.normalize()).any()
    starts = periods.set_index("period")["start"].dt.strftime("%Y-%m-%d %H:%M" if has_clock else "%Y-%m-%d")
    jobs = [
        _section(str(job), rows.dropna(axis=1, how="all").set_index("period"), starts, model, rules, metrics)
        for job, rows in table.groupby("job", sort=False)
    ]
    length, main = _duration(metrics["period_days"]), jobs[0]
    finding = " ".join([f"{main['title']}, over {len(periods)} periods of {length}:", *main["findings"]])
    page = render(
        "piagnn_backtest.html",
        provenance=provenance,
        finding=finding,
        model=model,
        length=length,
        first=starts.iloc[0],
        jobs=jobs,
        has_shown="shown" in table,
    )
    return page, finding


def _section(
    job: str,
    rows: pd.DataFrame,
    starts: pd.Series,
    model: str,
    rules: dict[str, str],
    metrics: dict[str, float],
) -> dict[str, Any]:
    measure, rule = measure_of(job), RULE_NAMES[rules[job]]
    findings = [
        f"{model}, updated after each period, has a {measure} of {metrics[f'{job}_updated']:.1%}. The "
        f"strongest simple rule, {rule}, gets {metrics[f'{job}_rule']:.1%}, so {model} "
        f"{lead_in_words(Estimate.in_metrics(metrics, f'{job}_lead'), measure)}.",
        _staleness(job, metrics),
    ]
    views = [
        _view(
            rows, starts, _LINES, {"lead": "Lead over the rule", "update_gain": "Gain from updates"}, measure
        )
    ]
    if "shown" in rows:
        short = measure_of(job, int(metrics[f"{job}_shown_length"]))
        findings.append(
            f"Your own lists have a {short} of {metrics[f'{job}_shown']:.1%}, and {model}'s have "
            f"{metrics[f'{job}_updated_as_short']:.1%}, so {model} "
            f"{lead_in_words(Estimate.in_metrics(metrics, f'{job}_lead_over_shown'), short)}. "
            f"You had a list for {metrics[f'{job}_has_shown_list']:.0%} of the requests."
        )
        lines = {"updated_as_short": "Updated", "shown": "Your lists"}
        views.append(_view(rows, starts, lines, {"lead_over_shown": "Lead over your lists"}, short))
    return {"title": JOBS[job].title, "question": QUESTIONS[job], "findings": findings, "views": views}


def _staleness(job: str, metrics: dict[str, float]) -> str:
    if f"{job}_update_gain" not in metrics:
        return "No period after an update has such lists, so the gain from updates is unknown."
    gain = Estimate.in_metrics(metrics, f"{job}_update_gain")
    text = f"Against a model that is never updated, it {lead_in_words(gain, measure_of(job))}."
    if days := metrics.get(f"{job}_stale_after_days"):
        missed = _duration(days)
        return f"{text} That model is clearly behind once it has missed {missed}, so update sooner than that."
    return f"{text} No single period shows that model clearly behind." if gain.low > 0 else text


def _view(
    rows: pd.DataFrame, starts: pd.Series, lines: dict[str, str], differences: dict[str, str], measure: str
) -> dict[str, Any]:
    shown = rows[list(lines)].rename(columns=lines).map("{:.1%}".format)
    shown.insert(0, "Lists", rows["lists"].map("{:,}".format))
    for key, label in differences.items():
        gaps = [Estimate.in_metrics(row.dropna().to_dict(), key) for _, row in rows.iterrows()]
        shown[label] = [f"{100 * gap.mean:+.1f} ({span(gap)})" for gap in gaps]
    if "update_gain" in differences and rows.index[0] == starts.index[0]:
        shown.loc[rows.index[0], differences["update_gain"]] = "no update yet"
    shown.index = pd.Index(starts[rows.index], name="From")
    return {"table": shown, "chart": _over_time(rows.reindex(starts.index), starts, lines, measure)}


def _over_time(rows: pd.DataFrame, starts: pd.Series, lines: dict[str, str], measure: str) -> Markup:
    def draw(axes: Axes) -> None:
        for depth, (column, label) in enumerate(lines.items()):
            axes.plot(rows.index, rows[column], marker="o", markersize=3, label=label, zorder=9 - depth)
        if "updated" in lines:
            axes.fill_between(rows.index, rows["updated_low"], rows["updated_high"], alpha=0.12, linewidth=0)
        ticks = starts[:: -(-len(starts) // _MOST_TICKS)]
        axes.set_xticks(ticks.index, ticks)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))

    return chart(draw, "Start of the period", measure, size=(9, 2.6))


def _duration(days: float) -> str:
    count, unit = (
        (days, "day") if days >= 1 else (days * 24, "hour") if days * 24 >= 1 else (days * 1440, "minute")
    )
    return f"{count:.3g} {unit}{'' if f'{count:.3g}' == '1' else 's'}"
