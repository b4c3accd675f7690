"""The figures of one policy, and the table and sentence that `lookaway plan` prints."""

import math

from lookaway.core.json_type import Json
from lookaway.plan.auto import AutoPlan
from lookaway.plan.estimate import Estimate

_HEADROOM = 0.8
_HEADS = {"checked": "checked", "withdrawn": "mvw"}


def column(
    estimate: Estimate, operations: float | None, price: float | None, target: float | None
) -> Json:
    rate = estimate.answers_per_second
    hours = 1000 / rate / 3600
    figures = {
        "requests_at_once": estimate.at_once,
        "answers_per_second": rate,
        "million_kv_reads_an_answer": estimate.kv_reads / 1e6,
        "operations_as_in_the_mvw_paper": operations,
        "checks_an_answer": round(estimate.counts.checks),
        "dropped_tokens_an_answer": round(estimate.counts.dropped),
        "host_gb_for_images": estimate.host_bytes / 1e9,
        "gb_a_second_copied_for_checks": estimate.copied_bytes_a_second / 1e9,
        "device_hours_per_thousand": hours,
    }
    if price:
        figures["cost_per_thousand"] = price * hours
    if target:
        figures["replicas"] = math.ceil(target / (_HEADROOM * rate))
    return figures


def as_cells(columns: dict[str, Json]) -> list[list[str]]:
    cells = [["", "off", *(cell for head in _HEADS.values() for cell in (head, "ratio"))]]
    for name, kept in columns["kept"].items():
        row = [name.replace("_", " "), _shown(kept)]
        for value in (columns[key][name] for key in _HEADS):
            row += [_shown(value), f"{value / kept:.2f}x" if kept and value else ""]
        cells.append(row)
    return cells


def describe_auto(auto: AutoPlan) -> str:
    if auto.checks_from_requests is None:
        return (
            f"auto runs as off here. It withdraws images of at least {auto.least_image_tokens:,} "
            "tokens that outweigh their text,\nonce the pool is short or their reads fill a step."
        )
    if auto.checks_from_requests == 1:
        return "auto runs as checked here, under any load."
    return (
        f"auto runs as checked from about {auto.checks_from_requests:,} requests at once, "
        "and as off below that."
    )


def _shown(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if isinstance(value, int) or not 0 < value < 100 else f"{value:#.3g}"
