"""One question under two policies, side by side."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

import gradio as gr

from lookaway.client.answer import Answer
from lookaway.client.api import ModelCard
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway_ui import controls, savings, service
from lookaway_ui.owner import Owner
from lookaway_ui.turns import Turn

_SIDES = ("A", "B")
_FIGURES = ("First token", "Writing", "Tokens", "Mean KV held", "Checks / rejections", "KV reads")


def draw_compare_tab(api_url: str, card: ModelCard) -> None:
    box = controls.question_box()
    examples = gr.Column()
    pickers, panes = [], []
    with gr.Row():
        for side, policy in zip(_SIDES, ("off", "auto"), strict=True):
            with gr.Column():
                pickers.append(controls.Picker.draw(policy, f"Policy {side}"))
                panes.append(controls.transcript(260, label=side, elem_id=f"pane-{side}"))
    with examples:
        controls.example_buttons(card, box, pickers[1])
    with gr.Row():
        table = gr.Markdown(elem_id="comparison")
        plot = savings.empty_plot()

    async def compare(
        request: gr.Request, asked: Json, *choices: Any
    ) -> AsyncIterator[dict[Any, Any]]:
        owner, address, answers = Owner.of(request), service.address_for(api_url, request), {}
        with controls.errors_as_toasts():
            question = await owner.in_thread(Turn.from_box, asked, card.max_body_bytes)
            messages = [await owner.in_thread(question.asked)]
            yield {box: controls.busy(), table: "", plot: savings.no_lines()} | {
                pane: [] for pane in panes
            }
            # One after the other, or each would be timed with the other's work.
            half = len(choices) // 2
            for side, pane, own in zip(
                _SIDES, panes, (choices[:half], choices[half:]), strict=True
            ):
                turn = replace(question, answer=Answer())
                yield {pane: turn.shown_answer()}
                fields = controls.request_fields(card, *own)
                steps = service.stream(address, {"messages": messages, **fields}, turn.answer)
                try:
                    async with aclosing(steps):
                        async for _ in steps:
                            yield {pane: await owner.in_thread(turn.shown_answer)}
                except LookawayError:
                    yield {pane: [], box: controls.idle()}
                    raise
                turn.running = False
                yield {pane: await owner.in_thread(turn.shown_answer)}
                answers[f"{side}: {fields['vision']['policy']}"] = turn.answer
            token_bytes = await service.token_bytes(owner, address)
            yield {
                box: controls.idle(),
                table: _table(answers, token_bytes),
                plot: savings.plot(answers, token_bytes),
            }

    choices = [part for picker in pickers for part in picker]
    comparing = box.submit(
        compare, [box, *choices], [box, table, plot, *panes], show_progress="hidden"
    )
    box.stop(lambda: controls.idle(), None, box, cancels=comparing, show_progress="hidden")


def _table(answers: dict[str, Answer], token_bytes: int) -> str:
    def column(name: str, answer: Answer) -> tuple[str, ...]:
        usage, report = answer.usage, answer.report
        assert report
        cached = usage["prompt_tokens_details"]["cached_tokens"] / usage["prompt_tokens"]
        return (
            name,
            "---",
            f"{answer.first_token_seconds:.2f} s ({cached:.0%} cached)",
            f"{answer.seconds - answer.first_token_seconds:.2f} s",
            f"{usage['completion_tokens']:,}",
            f"{savings.mean_mib(answer, token_bytes):,.1f} MiB",
            " / ".join(f"{report[name]:,}" for name in ("checks", "rejections")),
            savings.reads_change(answer),
        )

    rows = zip(("", "---", *_FIGURES), *(column(*entry) for entry in answers.items()), strict=True)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
