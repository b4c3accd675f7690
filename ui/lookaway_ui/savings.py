"""The KV that an answer held, token by token, from its report."""

from itertools import pairwise

import gradio as gr
import pandas as pd

from lookaway.client.answer import Answer
from lookaway.reports.savings import describe_checks, has_acted, why_kept
from radix_ext.policy.report import describe_reads

KEPT = "image kept"
_COLUMNS = ["output tokens", "KV held (MiB)", "view"]
_MIB = 1 << 20


def held_tokens(answer: Answer) -> list[tuple[int, int]]:
    """The corners of the line of KV tokens over output tokens.

    After a re-prefill it is an estimate: the pooled image is what was recomputed beside the text.
    A check holds the whole image for one pass, which a report does not place, so it is left out.
    """
    assert answer.report
    image, last = answer.report["image_tokens"], answer.usage["completion_tokens"]
    text = answer.usage["prompt_tokens"] - image
    rebuilt = [text + e["at"] for e in answer.report["events"] if e["kind"] == "reprefill"]
    pooled = (answer.report["recomputed_tokens"] - sum(rebuilt)) // max(len(rebuilt), 1)
    glimpse = answer.report["glimpse_tokens"]
    sizes = {"withdraw": glimpse, "restore": image, "reprefill": min(max(pooled, 0), image)}
    corners, in_view = [(0, text + image)], image
    for event in answer.report["events"]:
        before, in_view = in_view, sizes.get(event["kind"], in_view)
        corners += [(event["at"], text + event["at"] + size) for size in (before, in_view)]
    return [*corners, (last, text + last + in_view)]


def mean_mib(answer: Answer, token_bytes: int) -> float:
    corners = held_tokens(answer)
    area = sum((b - a) * (low + high) / 2 for (a, low), (b, high) in pairwise(corners))
    return area / max(corners[-1][0], 1) * token_bytes / _MIB


def no_lines() -> pd.DataFrame:
    """Clearing a plot with None trips Gradio's script."""
    return pd.DataFrame(columns=_COLUMNS)


def empty_plot() -> gr.LinePlot:
    return gr.LinePlot(
        x="output tokens",
        y="KV held (MiB)",
        color="view",
        label="KV held between checks, against keeping the image",
        color_title="",
        elem_classes="kv-plot",
    )


def plot(answers: dict[str, Answer], token_bytes: int) -> gr.LinePlot:
    usages = [answer.usage for answer in answers.values()]
    prompt, last = usages[0]["prompt_tokens"], max(usage["completion_tokens"] for usage in usages)
    lines = {name: held_tokens(answer) for name, answer in answers.items()}
    lines[KEPT] = [(0, prompt), (last, prompt + last)]
    rows = [
        # Two points at one step would be averaged, so a drop leans by a hair.
        (step + index / 1000, tokens * token_bytes / _MIB, name)
        for name, corners in lines.items()
        for index, (step, tokens) in enumerate(corners)
    ]
    frame = pd.DataFrame(rows, columns=_COLUMNS)
    colours = dict(zip(answers, ("#0d9488", "#ea580c"), strict=False)) | {KEPT: "#9ca3af"}
    top = 1.05 * max(row[1] for row in rows)
    return gr.LinePlot(
        frame, x="output tokens", y="KV held (MiB)", color="view", color_map=colours, y_lim=[0, top]
    )


def summary(answer: Answer, token_bytes: int) -> str:
    report = answer.report
    assert report
    timing = f"{answer.usage['completion_tokens']:,} tokens in {answer.seconds:.1f} s."
    if not report["image_tokens"]:
        return f"{timing} There was no image to withdraw."
    if not has_acted(report):
        return f"{timing} The image stayed in view: {why_kept(answer)}."
    size = report["image_tokens"] * token_bytes / _MIB
    glimpse = report["glimpse_tokens"]
    sentences = (
        f"**{reads_change(answer)} KV reads** compared with keeping the image, which takes "
        f"{report['image_tokens']:,} tokens ({size:,.1f} MiB).",
        f"A glimpse of {glimpse:,} stayed in view." if glimpse else "",
        describe_checks([report]),
        timing,
    )
    return " ".join(filter(None, sentences))


def reads_change(answer: Answer) -> str:
    assert answer.report
    reads, kept = answer.report["kv_reads"], answer.report["kv_reads_kept"]
    if reads == kept:
        return "The same"
    return describe_reads(reads, kept)
