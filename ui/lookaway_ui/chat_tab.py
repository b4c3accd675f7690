"""A conversation about images, with what each answer saved."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

import gradio as gr

from lookaway.client.api import ModelCard
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway_ui import controls, savings, service
from lookaway_ui.owner import Owner
from lookaway_ui.turns import Turn

_ABOUT_AUTO = (
    "`auto` withdraws an image only while that pays, and checks every token against it. Choose a "
    "count under *Look away after* to force it, as the examples do."
)


def draw_chat_tab(api_url: str, card: ModelCard) -> None:
    turns = gr.State([])
    with gr.Row():
        with gr.Column(scale=3):
            chat = controls.transcript(
                480,
                show_label=False,
                elem_id="chat",
                placeholder="Add an image of a problem, or try an example.",
            )
            box = controls.question_box()
        with gr.Column(scale=2):
            picker = controls.Picker.draw()
            gr.Markdown(_ABOUT_AUTO)
            controls.example_buttons(card, box, picker)
            summary = gr.Markdown(elem_id="summary")
            plot = savings.empty_plot()
            new_chat = gr.Button("New chat", size="sm")

    async def answer(
        request: gr.Request, asked: Json, history: list[Turn], *choices: Any
    ) -> AsyncIterator[dict[Any, Any]]:
        owner, address = Owner.of(request), service.address_for(api_url, request)
        with controls.errors_as_toasts():
            turn = await owner.in_thread(Turn.from_box, asked, card.max_body_bytes)
            messages = await owner.in_thread(_messages, history, turn)
            earlier = await owner.in_thread(lambda: _shown(history) + turn.shown_question())
            history.append(turn)
            yield {chat: earlier + turn.shown_answer(), box: controls.busy(value=None), summary: ""}
            fields = {"messages": messages, **controls.request_fields(card, *choices)}
            try:
                async with aclosing(service.stream(address, fields, turn.answer)) as s:
                    async for _ in s:
                        yield {chat: earlier + await owner.in_thread(turn.shown_answer)}
            except LookawayError:
                # The question goes back to its box, and not into every later request.
                history.remove(turn)
                shown = await owner.in_thread(_shown, history)
                yield {chat: shown, box: controls.idle(value=asked)}
                raise
            turn.running = False
            token_bytes = await service.token_bytes(owner, address)
            yield {
                chat: earlier + await owner.in_thread(turn.shown_answer),
                box: controls.idle(),
                summary: savings.summary(turn.answer, token_bytes),
                plot: savings.plot({"this answer": turn.answer}, token_bytes),
            }

    async def stop(request: gr.Request, history: list[Turn]) -> tuple[list[Json], Any]:
        for turn in history:
            turn.running = False
        return await Owner.of(request).in_thread(_shown, history), controls.idle()

    def clear() -> tuple[Any, ...]:
        return [], [], controls.idle(), "", savings.no_lines()

    answering = box.submit(
        answer,
        [box, turns, *picker],
        [chat, box, summary, plot],
        show_progress="hidden",
    )
    box.stop(stop, turns, [chat, box], cancels=answering, show_progress="hidden")
    gr.on(
        [new_chat.click, chat.clear],
        clear,
        None,
        [turns, chat, box, summary, plot],
        cancels=answering,
    )


def _messages(history: list[Turn], turn: Turn) -> list[Json]:
    return [*(m for past in history for m in (past.asked(), past.answered())), turn.asked()]


def _shown(history: list[Turn]) -> list[Json]:
    return [m for turn in history for m in (*turn.shown_question(), *turn.shown_answer())]
