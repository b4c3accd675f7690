"""Every command: its module, and the heading and the line that the help gives it."""

from typing import NamedTuple

from lookaway.cli.parser import help_list

PROBLEMS, SERVICE, MEASURE, TRAIN = _HEADINGS = (
    "solve and mark problems",
    "run the service",
    "measure and estimate",
    "train a model",
)
PARTS = "benchmarks of one part, each with its own --help"


class Command(NamedTuple):
    heading: str
    module: str
    summary: str


def _command(heading: str, module: str, summary: str) -> Command:
    package = "lookaway.bench.parts" if heading == PARTS else "lookaway.cli"
    return Command(heading, f"{package}.{module}", summary)


COMMANDS = {
    "ask": _command(PROBLEMS, "ask", "answer one question about an image"),
    "tutor": _command(PROBLEMS, "tutor", "solve, hint at or mark many problems, with a report"),
    "serve": _command(SERVICE, "serve", "serve the chat and batch API, tutoring and the page"),
    "batches": _command(SERVICE, "batches", "list, move or delete each key's files and batches"),
    "setup": _command(SERVICE, "setup", "install redis-server, which batches need"),
    "eval": _command(MEASURE, "evaluate", "measure what withdrawal costs in accuracy"),
    "bench": _command(MEASURE, "bench", "measure speed beside other ways to run a model"),
    "plan": _command(MEASURE, "plan", "estimate throughput, cost and replicas for a workload"),
    "distill": _command(TRAIN, "distill", "collect a teacher's right answers as training data"),
    "train": _command(TRAIN, "train", "fine-tune a model to revisit or lose its image"),
    "bench attention": _command(PARTS, "attention", "the CPU's decode kernel"),
    "bench revisits": _command(PARTS, "revisits", "what a restore and a re-prefill cost"),
    "bench rejections": _command(PARTS, "rejections", "how often checks reject real drafts"),
    "bench gateway": _command(PARTS, "gateway", "what the gateway adds"),
    "bench batches": _command(PARTS, "batches", "the batch queue"),
    "bench cluster": _command(PARTS, "cluster", "what Ray adds"),
    "bench scale": _command(PARTS, "scale", "what grows with a cluster"),
    "bench plan": _command(PARTS, "plan", "`lookaway plan` against a measured sweep"),
    "bench startup": _command(PARTS, "startup", "the wait for the first token of `lookaway ask`"),
}


def listing(headings: tuple[str, ...] = _HEADINGS) -> str:
    def section(heading: str) -> str:
        listed = {name: each.summary for name, each in COMMANDS.items() if each.heading == heading}
        return help_list(heading, listed)

    return "\n\n".join(map(section, headings))
