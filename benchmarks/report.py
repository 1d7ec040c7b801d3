"""The table and the chart of docs/performance.md."""

import re
from itertools import groupby
from pathlib import Path

from benchmarks.measure import Row

DOCS = Path(__file__).resolve().parents[1] / "docs"
_CHARTED = re.compile(
    r"Upsert (?!4).*|Stream of.*|Search passages, `\w+`(, `tfidf`)?|Search Chinese.*tfidf`|Kafka.*|HTTP.*log.*"
)


def _figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}" if value < 1e6 else f"{value:,.0f}"


def table(rows: list[Row]) -> str:
    lines = []
    for section, members in groupby(rows, lambda row: row.section):
        lines += [f"### {section}", "", "| Work | Ours | Peers | Ratio | Floor | Target |", "|---|--:|---|--:|--:|--:|"]
        for row in members:
            peers = ", ".join(f"{name} {_figure(value)}" for name, value in (row.peers or {}).items())
            goals = [
                ""
                if goal is None
                else f"{goal:g}{'×' if row.peers else ''}{'' if row.reaches(goal) else ' **missed**'}"
                for goal in (row.floor, row.target)
            ]
            cells = [
                row.label,
                f"{_figure(row.ours)} {row.unit}",
                peers,
                f"{row.ratio:.2f}×" if row.ratio else "",
                *goals,
            ]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


def chart(rows: list[Row], file: Path) -> None:
    from matplotlib.figure import Figure

    shown = [row for row in reversed(rows) if row.ratio and _CHARTED.fullmatch(row.label)]
    figure = Figure(figsize=(9, 0.3 * len(shown) + 1), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([row.label.replace("`", "") for row in shown], [row.ratio for row in shown], color="#2f6fb0")
    axes.bar_label(bars, [f"{row.ratio:.1f}× {row.best_peer[0]}" for row in shown], padding=3, fontsize=8)
    axes.axvline(1, color="#333333", linewidth=1)
    axes.set_xlabel("Our speed as a multiple of the best peer's")
    axes.margins(x=0.2, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    file.parent.mkdir(exist_ok=True)
    figure.savefig(file, dpi=90)


def write_docs(rows: list[Row]) -> None:
    page = DOCS / "performance.md"
    before, _, after = re.split(r"<!-- (?:end of )?measurements -->\n", page.read_text("utf-8"))
    page.write_text(f"{before}<!-- measurements -->\n{table(rows)}<!-- end of measurements -->\n{after}", "utf-8")
    chart(rows, DOCS / "images" / "speed.png")
