"""What `lookaway tutor` does, for uploaded files."""

import html
import json
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gradio as gr

from lookaway.client.api import Client, ModelCard
from lookaway.core.errors import LookawayError
from lookaway.core.output_folder import OUTPUTS, REPORT, STATE_FOLDER
from lookaway.problems.reader import ProblemSet, read_problems
from lookaway.reports.tutor_results import summary, write_outputs
from lookaway.runs.batch_run import PATIENCE_SECONDS, Run
from lookaway.runs.journal import Journal
from lookaway_ui import controls, service
from lookaway_ui.owner import Owner
from lookaway_ui.uploads import check_room

_TASKS = [
    ("Check if there is work, else solve", ""),
    ("Solve", "solve"),
    ("Give hints", "hint"),
    ("Check students' work", "check"),
]
_LARGEST_PREVIEW = 8 << 20


def draw_batch_tab(api_url: str, card: ModelCard) -> None:
    with gr.Row():
        uploads = gr.File(
            label="Photos, a PDF, a zip, or a table with its photos",
            file_count="multiple",
            height=260,
            elem_id="problems",
        )
        # Gradio's own leaves an empty file outside the key's folder for each one, at each start.
        uploads.preprocess = lambda files: [file.path for file in files or []]
        with gr.Column():
            task = gr.Dropdown(_TASKS, value="", label="Task", filterable=False)
            question = gr.Textbox(label="Question, for problems that have none")
            picker = controls.Picker.draw()
    with gr.Row():
        start, stop = gr.Button("Start or go on", variant="primary"), gr.Button("Stop")
    progress = gr.HTML(elem_id="progress")
    downloads = gr.File(label="Results", file_count="multiple", interactive=False, visible=False)
    preview = gr.HTML(elem_id="preview")

    def work(
        request: gr.Request, files: list[str], task: str, question: str, *choices: Any
    ) -> Iterator[dict[Any, Any]]:
        address, vision = (
            service.address_for(api_url, request),
            controls.request_fields(card, *choices)["vision"],
        )
        given = {"task": task, "question": question.strip(), "vision": vision}
        defaults = {name: value for name, value in given.items() if value}
        owner = Owner.of(request)
        with controls.errors_as_toasts(), tempfile.TemporaryDirectory(dir=owner.folder) as scratch:
            check_room(owner)
            problems = owner.threads.submit(_read, files, defaults, Path(scratch)).result()
            # An upload is named by its content, so the same files find their journal again.
            out = owner.folder / owner.private_name("batch", json.dumps(sorted(files)))
            (out / STATE_FOLDER).mkdir(parents=True, exist_ok=True)
            with (
                closing(Journal(out / STATE_FOLDER)) as journal,
                Client(address, PATIENCE_SECONDS) as client,
            ):
                run, total = Run(problems.entries, journal, card.id), len(problems.entries)
                notes = "".join(f"<p>{html.escape(note)}</p>" for note in problems.notes)
                yield {
                    progress: _bar(run.done, total) + notes,
                    downloads: gr.File(visible=False),
                    preview: "",
                }
                try:
                    for _ in run.steps(client, client.model_card()):
                        waiting = f"<p>{html.escape(run.waiting)}</p>" if run.waiting else ""
                        yield {progress: _bar(run.done, total) + waiting + notes}
                finally:
                    run.cancel(client)
            results = run.results()
            write_outputs(out, "Results", problems, results)
            yield {
                progress: f"<p>{html.escape(summary(results))}</p>{notes}",
                downloads: gr.File([str(out / name) for name in OUTPUTS], visible=True),
                preview: _framed(out / REPORT),
            }

    inputs = [uploads, task, question, *picker]
    working = start.click(work, inputs, [progress, downloads, preview], show_progress="hidden")
    stop.click(
        lambda: "<p>Stopped. Start again with the same files to continue.</p>",
        None,
        progress,
        cancels=working,
    )


def _read(files: list[str], defaults: dict[str, Any], scratch: Path) -> ProblemSet:
    inputs = _gathered(files, scratch / "uploads")
    return read_problems(inputs, defaults, scratch / "unpacked", confined=True)


def _gathered(files: list[str], folder: Path) -> Path:
    if not files:
        raise LookawayError("add photos, a PDF, a zip or a table")
    folder.mkdir()
    for file in map(Path, files):
        if (folder / file.name).exists():
            raise LookawayError(f"two files are called {file.name}; rename one, or send a zip")
        (folder / file.name).hardlink_to(file)  # Takes no more of the disk.
    return folder


def _bar(done: int, total: int) -> str:
    return (
        f'<progress value="{done}" max="{total}" style="width: 100%"></progress> {done} of {total}'
    )


def _framed(report: Path) -> str:
    if report.stat().st_size > _LARGEST_PREVIEW:
        return "<p>The report is too large to show here; download it.</p>"
    style = "width: 100%; height: 70vh; border: 1px solid #ccc; background: #fff"
    content = html.escape(report.read_text("utf-8"))
    return f'<iframe title="Report" sandbox style="{style}" srcdoc="{content}"></iframe>'
