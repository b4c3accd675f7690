"""A summary as a table, with a column for each policy."""

from typing import Any

from lookaway.core.json_type import Json

_MIB = 1 / (1 << 20)
# A label, the summary's key, a factor, and the digits after the point.
_ROWS = (
    ("finished answers a second", "answers_per_second", 1, 2),
    ("first token, ms (p50 / p90 / p99)", "first_token_seconds", 1000, 0),
    ("per token, ms (p50 / p90 / p99)", "token_seconds", 1000, 1),
    ("output tokens", "output_tokens", 1, 0),
    ("times fewer KV reads", "times_fewer_kv_reads", 1, 2),
    ("checks", "checks", 1, 0),
    ("rejections in 100 tokens", "rejections_in_100", 1, 2),
    ("dropped tokens", "dropped_tokens", 1, 0),
    ("released, MiB (mean / peak)", "released_bytes", _MIB, 1),
    ("reclaimable, MiB (mean / peak)", "reclaimable_bytes", _MIB, 1),
    ("running at once (mean / peak)", "running_requests", 1, 0),
    ("distinct images", "distinct_images", 1, 0),
    ("their tokens", "distinct_image_tokens", 1, 0),
    ("image tokens computed", "image_tokens_computed", 1, 0),
    ("image tokens computed again", "image_tokens_computed_again", 1, 0),
    ("PSS by quarter, MiB", "pss_bytes_by_quarter", _MIB, 0),
    ("KV slots held when idle", "held_slots", 1, 0),
)


def as_cells(summary: Json) -> list[list[str]]:
    policies = summary["policies"]
    columns = policies | {
        f"{name}, batch": p["batch"] for name, p in policies.items() if p["batch"]
    }
    rows = [[summary["plan"]["name"], *columns]]
    for status in sorted({status for column in columns.values() for status in column["statuses"]}):
        counts = (str(column["statuses"].get(status, 0)) for column in columns.values())
        rows.append([f"status {status}", *counts])
    for label, key, factor, digits in _ROWS:
        rows.append([label, *(_cell(c.get(key), factor, digits) for c in columns.values())])
    return rows


def _cell(value: Any, factor: float, digits: int) -> str:
    if value is None:
        return "-"
    if isinstance(value, dict):
        value = list(value.values())
    numbers = value if isinstance(value, list) else [value]
    return " / ".join(f"{number * factor:,.{digits}f}" for number in numbers)
