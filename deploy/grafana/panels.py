"""Queries that add up replicas and keep pipelines apart, and the panels that show them."""

from collections.abc import Mapping
from typing import Any

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models.dashboard import DataSourceRef, DataTransformerConfig, FieldColorModeId

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
PIPELINE = "{{pipeline}}"

Queries = Mapping[str, str]  # a legend, and its PromQL


def series(name: str, *matchers: str) -> str:
    prefix = "" if name.startswith("process_") else "casewatch_"
    return prefix + name + "{" + ", ".join(('pipeline=~"$pipeline"', *matchers)) + "}"


def total(expression: str, *labels: str) -> str:
    return f"sum by ({', '.join(('pipeline', *labels))}) ({expression})"


def highest(expression: str, *labels: str) -> str:
    """For what every replica reports alike."""
    return f"max by ({', '.join(('pipeline', *labels))}) ({expression})"


def rate(selector: str, *labels: str) -> str:
    return total(f"rate({selector}[$__rate_interval])", *labels)


def in_range(selector: str, *labels: str) -> str:
    """The count over the dashboard's time range. `increase` alone misses what a series held when first scraped."""
    rise = f"increase({selector}[$__range])"
    head_start = f"(min_over_time({selector}[$__range]) unless {selector} offset $__range)"
    return f"round({total(f'{rise} + {head_start} or {head_start} or {rise}', *labels)})"


def mean(histogram: str) -> str:
    return f"{rate(series(f'{histogram}_sum'))} / ({rate(series(f'{histogram}_count'))} > 0)"


def quantiles(histogram: str, *percents: int) -> Queries:
    buckets = rate(series(f"{histogram}_bucket"), "le")
    return {f"{PIPELINE} p{percent}": f"histogram_quantile({percent / 100}, {buckets})" for percent in percents}


def figure(title: str, expression: str, unit: str = "short", about: str = "", legend: str = PIPELINE) -> Any:
    panel = stat.Panel().graph_mode(choices.BigValueGraphMode.NONE).color_mode(choices.BigValueColorMode.NONE)
    panel.reduce_options(_last_value()).span(4).height(4)
    return _filled(panel, title, {legend: expression}, unit, about, instant=True)


def chart(title: str, queries: Queries, unit: str, about: str = "", span: int = 8) -> Any:
    legend = common.VizLegendOptions().show_legend(True).display_mode(choices.LegendDisplayMode.LIST)
    tooltip = common.VizTooltipOptions().mode(choices.TooltipDisplayMode.MULTI).sort(choices.SortOrder.DESCENDING)
    panel = timeseries.Panel().legend(legend.placement(choices.LegendPlacement.BOTTOM)).tooltip(tooltip)
    panel.fill_opacity(10).axis_soft_min(0).span(span).height(8)
    return _filled(panel, title, queries, unit, about, instant=False)


def ranking(title: str, legend: str, expression: str, about: str = "", span: int = 8) -> Any:
    panel = bargauge.Panel().orientation(choices.VizOrientation.HORIZONTAL).reduce_options(_last_value())
    panel.color_scheme(dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color("orange"))
    panel.display_mode(choices.BarGaugeDisplayMode.BASIC).min(0).span(span).height(8)
    return _filled(panel, title, {legend: f"sort_desc(topk(10, {expression} > 0))"}, "short", about, instant=True)


def grid(title: str, queries: Queries, about: str = "", span: int = 16) -> Any:
    """A row for each set of labels, and a column for each query."""
    panel = table.Panel().span(span).height(8)
    for letter, expression in zip("ABCDEF", queries.values(), strict=False):
        query = prometheus.Dataquery().ref_id(letter).datasource(SOURCE).expr(expression)
        panel.with_target(query.instant().format("table"))
    names = {f"Value #{letter}": name for letter, name in zip("ABCDEF", queries, strict=False)}
    panel.with_transformation(DataTransformerConfig("merge", options={}))
    columns = {"excludeByName": {"Time": True}, "renameByName": names}
    panel.with_transformation(DataTransformerConfig("organize", options=columns))
    return panel.title(title).description(about).datasource(SOURCE)


def _last_value() -> Any:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _filled(panel: Any, title: str, queries: Queries, unit: str, about: str, instant: bool) -> Any:
    for letter, (legend, expression) in zip("ABCDEF", queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(letter).datasource(SOURCE).expr(expression).legend_format(legend)
        panel.with_target(query.instant() if instant else query.range())
    return panel.title(title).description(about).unit(unit).datasource(SOURCE)
