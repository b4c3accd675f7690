"""`lookaway tutor`, run as a user runs it."""

import csv
import json
import os
import signal
import subprocess

from lookaway.models.model import CPU_MODEL
from tests.support.images import noise
from tests.support.service import KEY, LOOKAWAY, wait_for

ENV = {**os.environ, "LOOKAWAY_API_KEY": KEY, "CUDA_VISIBLE_DEVICES": ""}
HOSTILE = "<script>alert(1)</script> $\\text{<img src=x>}$"


def tutor(folder, *flags):
    # A suite that runs in the background would pass on its deafness to Ctrl-C.
    command = [
        "env",
        "--default-signal=INT",
        LOOKAWAY,
        "tutor",
        folder,
        "--out",
        folder / "out",
        *map(str, flags),
    ]
    return subprocess.Popen(
        command, env=ENV, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finished(process):
    output, errors = process.communicate(timeout=200)
    assert process.returncode == 0, errors
    return output, errors


def results(folder):
    return list(map(json.loads, (folder / "out" / "results.jsonl").read_text().splitlines()))


def write_table(folder, *rows):
    with (folder / "stack.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def test_a_table_becomes_three_files(service, tmp_path):
    noise(0).save(tmp_path / "a.png")
    (tmp_path / "bad.png").write_text("no picture")
    write_table(
        tmp_path,
        ["id", "task", "question", "image", "key", "work"],
        ["=1+1", "Solve", f"solve it {HOSTILE}", "a.png", "12", ""],
        ["b", "check", "praise it", "a.png", "-3", "-3"],
        ["c", "hint", "nudge me", "", "12", ""],
        ["d", "solve", "solve it", "bad.png", "", ""],
    )
    output, errors = finished(
        tutor(tmp_path, "--url", service.url, "--policy", "mvw", "--after", 1)
    )
    assert (
        "4 problems: 3 ok, 1 error. Marks: 1 correct. The model's own answers: 1 correct." in output
    )
    assert "Columns used: id, task, question, image, key, work. Not used: none." in output
    assert "fewer KV reads" in output
    assert "row 5: bad.png is damaged" in errors
    assert len(errors.splitlines()) == 1  # A pipe gets no progress.
    assert [result["id"] for result in results(tmp_path)] == ["=1+1", "b", "c", "d"]

    with (tmp_path / "out" / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        solved, checked, *_ = csv.DictReader(file)
    assert (solved["id"], solved["answer"]) == ("'=1+1", "12")
    assert (checked["student_answer"], checked["feedback"]) == ("-3", "'=Well done.")
    report = (tmp_path / "out" / "report.html").read_text()
    assert (report.count("<img "), report.count('src="data:image/jpeg')) == (2, 2)
    assert "<mfrac>" in report
    assert "<script" not in report
    assert "&lt;script&gt;" in report


def test_ctrl_c_keeps_what_is_done_and_no_item_runs_twice(service, tmp_path):
    def answered():
        return service.metric("batch_items_total", outcome="completed")

    before, rows = answered(), [["question"], *([f"solve it {n}"] for n in range(40))]
    write_table(tmp_path, *rows)
    service.slow_down(0.05)
    process, journal = (
        tutor(tmp_path, "--url", service.url),
        tmp_path / "out" / ".lookaway" / "journal.jsonl",
    )
    wait_for(lambda: journal.exists() and '"result"' in journal.read_text())
    process.send_signal(signal.SIGINT)
    assert "Run the same command" in process.communicate(timeout=30)[1]
    assert (process.returncode, {r["status"] for r in results(tmp_path)}) == (
        130,
        {"ok", "pending"},
    )

    service.slow_down(None)
    with journal.open("a") as file:
        file.write('{"digest": "cut sho')
    finished(tutor(tmp_path, "--url", service.url))
    assert ([r["answer"] for r in results(tmp_path)], answered() - before) == (["12"] * 40, 40)

    write_table(tmp_path, *rows[:-1], ["ramble"])
    finished(tutor(tmp_path, "--url", service.url))
    assert (results(tmp_path)[-1]["status"], answered() - before) == ("unparsed", 41)


def test_another_programs_results_are_not_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html").write_text("mine")
    write_table(tmp_path, ["question"], ["Well?"])
    assert "Lookaway did not write it" in tutor(tmp_path).communicate()[1]


def test_it_starts_a_service_of_its_own_and_real_weights_keep_to_the_form(tmp_path, monkeypatch):
    write_table(tmp_path, ["question", "key", "work"], ["What is 2 + 3?", "5", "2 + 3 = 6"])
    finished(tutor(tmp_path, "--model", CPU_MODEL))
    [result] = results(tmp_path)
    assert (result["status"], result["verdict"], result["model"]) == ("ok", "incorrect", CPU_MODEL)
    assert not (tmp_path / "out" / ".lookaway" / "service").exists()
    # With nothing left to do it starts no service, which this setting would stop.
    monkeypatch.setitem(ENV, "LOOKAWAY_MAX_IMAGES", "none")
    finished(tutor(tmp_path, "--model", CPU_MODEL))
