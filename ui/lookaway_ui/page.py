"""Puts the tabs together, behind the same guard as the API."""

import threading

import gradio as gr
from fastapi import FastAPI

from lookaway.protocol.access import Guard
from lookaway.protocol.address import Address
from lookaway.reports.markup import to_html
from lookaway_ui.batch_tab import draw_batch_tab
from lookaway_ui.chat_tab import draw_chat_tab
from lookaway_ui.compare_tab import draw_compare_tab
from lookaway_ui.gate import Gate
from lookaway_ui.service import model_card
from lookaway_ui.sessions import set_up_queue
from lookaway_ui.uploads import LARGEST_UPLOAD, keep_removing_old_files

_CSS = """
.gradio-container { max-width: 1280px !important; margin: auto; }
mark.look { margin: 0 .3em; padding: .05em .55em; border-radius: 1em; font-size: .78em;
  font-weight: 600; white-space: nowrap; color: #fff !important; background: #c2410c; }
mark.look.back { background: #0f766e; }
p.note { font-style: italic; opacity: .7; }
.kv-plot canvas, .kv-plot svg.marks { max-width: 100%; }
.kv-plot { contain: inline-size; }
#chat img { max-height: 240px; }
.message-buttons-right { display: none !important; }
.katex-display { overflow: auto hidden; }
"""


def create_app(api_url: str, keys: list[str]) -> Guard:
    card = model_card(Address(api_url, keys[0] if keys else "none"))
    threading.Thread(target=keep_removing_old_files, daemon=True).start()
    with gr.Blocks(title="Lookaway", analytics_enabled=False) as blocks:
        gr.HTML(f"<h1>Lookaway</h1>{to_html(f'`{card.id}`')}", padding=False)
        with gr.Tab("Chat"):
            draw_chat_tab(api_url, card)
        with gr.Tab("Compare"):
            draw_compare_tab(api_url, card)
        with gr.Tab("Batch"):
            draw_batch_tab(api_url, card)
    set_up_queue(blocks)
    app = gr.mount_gradio_app(
        FastAPI(openapi_url=None),
        blocks,
        "",
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        enable_monitoring=False,
        max_file_size=LARGEST_UPLOAD,
        # The default fonts come from another site.
        theme=gr.themes.Default(
            primary_hue="teal", font=["system-ui", "sans-serif"], font_mono=["monospace"]
        ),
        css=_CSS,
    )
    challenge = 'Basic realm="Any name, and an API key as the password"'
    return Guard(Gate(app, blocks), keys, challenge=challenge)
