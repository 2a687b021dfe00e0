"""`python -m tests.telemetry.reference` writes the tables of docs/metrics.md."""

from casewatch.telemetry.series import COUNTERS, HIGHEST_GAUGES, HISTOGRAMS, SUMMED_GAUGES
from tests.support.data import ROOT

PAGE = ROOT / "docs" / "metrics.md"


def table(title, series, suffix=""):
    rows = [
        f"| `casewatch_{name}{suffix}`{' by ' * bool(each.labels)}{', '.join(map('`{}`'.format, each.labels))} "
        f"| {each.help.removesuffix('.')} |\n"
        for name, each in series.items()
    ]
    return f"## {title}\n\n| Name | Is |\n|---|---|\n{''.join(rows)}\n"


def page():
    text = PAGE.read_text()
    tables = table("Counters", COUNTERS, "_total") + table("Histograms", HISTOGRAMS)
    tables += table("Gauges to sum over replicas", SUMMED_GAUGES)
    tables += table("Gauges to take the highest of", HIGHEST_GAUGES)
    return text[: text.index("## Counters")] + tables + text[text.index("## The summary topic") :]


if __name__ == "__main__":
    PAGE.write_text(page())
