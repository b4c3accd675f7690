"""Prometheus's text format, in pieces that several processes' metrics can be merged from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

Exposition = dict[bytes, bytes]
"""Each family's HELP and TYPE lines, and its samples. A family may stand only once in a reply."""


def expose(families: Iterable[Metric], labels: Mapping[str, str]) -> Exposition:
    exposition = {}
    for family in families:
        family.samples = [s._replace(labels={**s.labels, **labels}) for s in family.samples]
        meaning, kind, samples = generate_latest(_One(family)).split(b"\n", 2)
        exposition[b"%b\n%b\n" % (meaning, kind)] = samples
    return exposition


def merge(expositions: Iterable[Exposition]) -> Exposition:
    samples = defaultdict(list)
    for exposition in expositions:
        for header, lines in exposition.items():
            samples[header].append(lines)
    return {header: b"".join(lines) for header, lines in samples.items()}


def as_text(exposition: Exposition) -> bytes:
    return b"".join(header + samples for header, samples in exposition.items())


@dataclass(frozen=True)
class _One(Collector):
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]
