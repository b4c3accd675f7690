"""Two plots of a run: how long requests took, and the service over time."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from loadtest.traffic.outcomes import REFUSED
from loadtest.traffic.summary import Measured, first_token_seconds, token_seconds

_MIB = 1 << 20
_LATENCIES = {"time to first token, ms": first_token_seconds, "time per token, ms": token_seconds}
_GAUGES = (
    ("running_requests", "running requests", 1),
    ("held_slots", "KV slots held", 1),
    ("released_bytes", "released KV, MiB", _MIB),
    ("reclaimable_bytes", "reclaimable KV, MiB", _MIB),
    ("pss_bytes", "the service's PSS, MiB", _MIB),
)


def draw(name: str, phases: dict[str, Measured], folder: Path) -> None:
    for file, figure in (("latency", _latency(phases)), ("timeline", _timeline(phases))):
        figure.suptitle(name)
        for axes in figure.axes:
            axes.grid(alpha=0.3)
            axes.set_xlim(left=0)
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        if figure.axes[0].lines:
            figure.axes[0].legend()
        figure.savefig(folder / f"{file}.png")


def _latency(phases: dict[str, Measured]) -> Figure:
    figure = Figure((10, 4), layout="constrained")
    for axes, (label, seconds_of) in zip(figure.subplots(1, 2), _LATENCIES.items(), strict=True):
        axes.set(xlabel=label, ylabel="share of requests")
        for number, (policy, measured) in enumerate(phases.items()):
            if seconds := seconds_of(measured.chat):
                axes.ecdf([1000 * value for value in seconds], label=policy, color=f"C{number}")
    return figure


def _timeline(phases: dict[str, Measured]) -> Figure:
    samples = [sample for measured in phases.values() for sample in measured.samples]
    gauges = [g for g in _GAUGES if any(getattr(s, g[0]) is not None for s in samples)]
    figure = Figure((10, 2 + 1.6 * len(gauges)), layout="constrained")
    counts, *panels = figure.subplots(1 + len(gauges), sharex=True, squeeze=False)[:, 0]
    counts.set_title("chat requests so far", loc="left")
    figure.supxlabel("seconds")
    for number, (policy, measured) in enumerate(phases.items()):
        colour, chat = f"C{number}", measured.chat
        _count(counts, [o.ended for o in chat if o.answer], f"{policy}, finished", colour, "-")
        refused = [outcome.ended for outcome in chat if outcome.status == REFUSED]
        _count(counts, refused, f"{policy}, refused", colour, ":")
        for axes, (field, title, unit) in zip(panels, gauges, strict=True):
            read = [s for s in measured.samples if getattr(s, field) is not None]
            axes.plot([s.at for s in read], [getattr(s, field) / unit for s in read], color=colour)
            axes.set_title(title, loc="left")
    return figure


def _count(axes: Axes, times: list[float], label: str, colour: str, style: str) -> None:
    if times:
        steps = [0, *sorted(times)]
        axes.step(steps, range(len(steps)), style, where="post", label=label, color=colour)
