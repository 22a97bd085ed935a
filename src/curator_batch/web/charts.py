"""Bar charts as rectangles on a 100 by 100 canvas, which the templates draw as SVG."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from curator_batch.report.models import UsageReport
from curator_batch.review.formatting import format_usd

MAX_SERIES = 6  # the number of colours in page.css
MAX_BARS = 35
MAX_WIDTH = 16  # so that a short history is not drawn as one huge block


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    series: int
    day: date
    amount: float


class Chart(NamedTuple):
    bars: list[Bar]
    first: date
    last: date
    peak: float


def build_stacked_chart(
    series: Sequence[Mapping[date, float]], step_days: int = 7, span: Sequence[date] = ()
) -> Chart | None:
    """Return a stacked chart of `series` for the last MAX_BARS periods of `step_days` in `span`; None without data."""
    data_days = [day for amounts in series for day in amounts]
    if not data_days:
        return None
    first, last = min(span or data_days), max(span or data_days)
    slots = min((last - first).days // step_days + 1, MAX_BARS)
    days = [last - timedelta(step_days * offset) for offset in reversed(range(slots))]
    peak = max(sum(amounts.get(day, 0) for amounts in series) for day in days)
    bars, slot = [], 100 / slots
    width = min(slot * 0.76, MAX_WIDTH)
    for position, day in enumerate(days):
        top = 100.0
        for series_index, amounts in enumerate(series):
            if amount := amounts.get(day, 0):
                height = 100 * amount / peak
                top -= height
                bars.append(Bar(slot * (position + 0.5) - width / 2, top, width, height, series_index, day, amount))
    return Chart(bars, days[0], last, peak)


class TrendChart(NamedTuple):
    label: str
    chart: Chart
    names: list[str]
    format_amount: Callable[[float], str]


def build_trend_charts(report: UsageReport) -> list[TrendChart]:
    """Return charts of spend and failures by day, or by week if `report` has more than MAX_BARS days."""
    if not report.days:
        return []
    first_day, last_day = report.days[0].day, report.days[-1].day
    period, step_days = ("week", 7) if (last_day - first_day).days >= MAX_BARS else ("day", 1)

    def get_period_start(day: date) -> date:
        return day - timedelta(day.weekday() % step_days)

    def sum_by_period(*daily_amounts: Mapping[date, float]) -> dict[date, float]:
        sums: defaultdict[date, float] = defaultdict(float)
        for amounts in daily_amounts:
            for day, amount in amounts.items():
                sums[get_period_start(day)] += amount
        return sums

    priced_days = [day for day in report.days if day.cost_usd is not None]
    spend = [
        ("Other spend", sum_by_period({day.day: (day.cost_usd or 0) - (day.waste_usd or 0) for day in priced_days})),
        ("Waste", sum_by_period({day.day: day.waste_usd or 0 for day in priced_days})),
    ]
    top_errors = [row for row in report.error_types[:MAX_SERIES] if row.name]
    failures = [(f"{row.tool or 'Run'}: {row.name}", sum_by_period(row.daily_counts)) for row in top_errors]
    if others := report.error_types[len(top_errors) :]:
        failures.append(("All others", sum_by_period(*(row.daily_counts for row in others))))
    span = [get_period_start(first_day), get_period_start(last_day)]
    return [
        TrendChart(f"{noun} a {period}", chart, [name for name, _ in series], format_amount)
        for noun, series, format_amount in (("Spend", spend, format_usd), ("Failures", failures, "{:,.0f}".format))
        if (chart := build_stacked_chart([amounts for _, amounts in series], step_days, span))
    ]
