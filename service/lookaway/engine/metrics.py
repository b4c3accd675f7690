"""SGLang's metrics, under names that Prometheus's conventions allow."""

import re
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families

# Gauges that pose as histograms, of routing keys that the gateway never sends.
_LEFT_OUT = re.compile(r"routing_key_.*_count")
_GIB = 1 << 30


def conform(text: str) -> Iterator[Metric]:
    for family in text_string_to_metric_families(text):
        if _LEFT_OUT.search(family.name):
            continue
        name = family.name.replace(":", "_").replace("_histogram", "_per_request")
        meaning, scale = family.documentation, 1
        if name.endswith("_gb") and family.type == "gauge":
            name = name.removesuffix("_gb") + "_bytes"
            meaning, scale = meaning.replace("GB", "bytes"), _GIB
        renamed = Metric(name, meaning, family.type)
        for sample in family.samples:
            suffix = sample.name.removeprefix(family.name)
            renamed.add_sample(name + suffix, sample.labels, sample.value * scale)
        yield renamed
