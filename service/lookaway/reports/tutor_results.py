"""Writes the results of `lookaway tutor`: JSONL, a CSV, and a report."""

import csv
import json
import re
from pathlib import Path

from lookaway.core.files import replacing
from lookaway.core.json_type import Json
from lookaway.core.output_folder import CSV, JSONL, REPORT
from lookaway.problems.reader import Entry, ProblemSet
from lookaway.reports.savings import describe_checks
from lookaway.reports.tutor_report import reading_notes, write_report, wrong_step
from lookaway.reports.verdicts import VerdictKind, counted, describe_verdicts, kind_of
from radix_ext.policy.report import describe_reads

# Spreadsheets run a cell that starts so, also after a separator that is not ours.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def write_outputs(out: Path, title: str, problems: ProblemSet, results: list[Json]) -> None:
    entries = problems.entries
    with replacing(out / JSONL, "utf-8") as file:
        for entry, result in zip(entries, results, strict=True):
            own = {"student": entry.student or None, "work": entry.typed}
            own["verdict_kind"] = kind_of(result)
            print(json.dumps(result | own, ensure_ascii=False), file=file)
    with replacing(out / CSV, "utf-8-sig") as file:  # Excel needs the mark to see UTF-8.
        table = csv.writer(file)
        for index, row in enumerate(map(csv_row, entries, results)):
            table.writerows([list(row)] * (not index) + [[_inert(str(v)) for v in row.values()]])
    with replacing(out / REPORT, "utf-8") as file:
        write_report(file, title, summary(results), problems, results)


def csv_row(entry: Entry, result: Json) -> Json:
    report = result.get("vision") or {}
    key, kind, reason = entry.fields.get("key"), kind_of(result), result.get("verdict_reason")
    row = {
        "id": entry.id,
        "student": entry.student,
        "task": result["task"],
        "status": result["status"],
        "verdict": result.get("verdict"),
        "verdict_by": result.get("verdict_by"),
        "answer": result.get("answer"),
        "key": json.dumps(key, ensure_ascii=False) if isinstance(key, list) else key,
        "student_answer": entry.typed or result.get("student_answer"),
        "first_wrong_step": wrong_step(result),
        "feedback": result.get("feedback"),
        "steps": "\n".join(
            f"{step['number']}. {step['text']}" for step in result.get("steps") or ()
        ),
        "hints": "\n".join(f"{n}. {hint}" for n, hint in enumerate(result.get("hints") or (), 1)),
        "question": entry.fields.get("question"),
        "image": "; ".join(source.name for source in entry.image + entry.work_image),
        "kv_reads": report.get("kv_reads"),
        "kv_reads_kept": report.get("kv_reads_kept"),
        "error": result.get("error", {}).get("message")
        or (reason if result.get("verdict") == "undecided" else None),
        # Last, so that a spreadsheet that reads the others by position still finds them.
        **{name: report.get(name) for name in ("checks", "rejections", "dropped_tokens")},
        "mark": result["verdict"] if kind == VerdictKind.MARK else None,
        "verdict_kind": kind,
        "reason": reason,
        "answer_read": result.get("answer_read"),
        "parts": "\n".join(
            "{label}: {verdict} ({reason})".format_map(part) for part in result.get("parts") or ()
        ),
        "notes": " ".join(filter(None, [reading_notes(entry), result.get("hints_note")])),
    }
    return {name: "" if value is None else value for name, value in row.items()}


def summary(results: list[Json]) -> str:
    text = f"{len(results):,} problem{'s' * (len(results) > 1)}: {counted(results, 'status')}."
    text = " ".join([text, *describe_verdicts(results)])
    reports = [sample["vision"] for result in results for sample in result.get("samples", ())]
    reads, kept = (
        sum(report[name] for report in reports) for name in ("kv_reads", "kv_reads_kept")
    )
    if checks := describe_checks(reports):
        text += f" {checks}"
    if reads != kept:
        change = describe_reads(reads, kept)
        text += f" {change} KV reads than keeping the images{', checks included' * bool(checks)}."
    return text


def _inert(cell: str) -> str:
    return cell if _NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'", cell)
