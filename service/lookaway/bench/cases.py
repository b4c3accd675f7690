"""The work and the contenders of each case."""

from dataclasses import replace

from lookaway.bench.contenders import Contender, Engine, service, service_on_large_images, sglang
from lookaway.bench.peers.batched import batched_transformers
from lookaway.bench.peers.llama_cpp import llama_cpp
from lookaway.bench.rounds import Case
from lookaway.bench.workloads import CPU, GPU, Work


def _on_and_off(engine: Engine) -> tuple[Contender, ...]:
    return Contender("mvw", engine, "mvw"), Contender("off", engine, "off")


def _checked(engine: Engine) -> Contender:
    return Contender("checked", engine, "checked", rejections="recorded")


_ON_CPU, _ON_GPU, _LARGE = sglang(CPU), sglang(GPU), service_on_large_images()
_SWEPT = Work(requests=16, image_tokens=1024, output_tokens=512, after=64)

CASES = {
    "kv-bound": Case(
        "a full KV pool on a CPU, beside `off` and SGLang's torch_native",
        {"kv-bound": Work(requests=40, image_tokens=2048, output_tokens=1024, after=128)},
        (
            _checked(_ON_CPU),
            Contender("off", _ON_CPU, "off"),
            Contender("all rejected", _ON_CPU, "checked", rejections="all"),
            Contender("mvw", _ON_CPU, "mvw"),
            Contender("torch_native", sglang(CPU, attention_backend="torch_native"), once=True),
        ),
        baseline="off",
    ),
    "real-rejections": Case(
        "SmolVLM-500M over HTTP, on large images in a full pool",
        {"real-rejections": Work(requests=6, image_tokens=1088, output_tokens=256, after=64)},
        (Contender("checked", _LARGE, "checked"), Contender("off", _LARGE, "off")),
        rounds=1,
    ),
    "real-weights": Case(
        "SmolVLM-256M over HTTP, beside llama.cpp and batched transformers",
        {
            "real-weights": Work(
                requests=16, image_tokens=320, output_tokens=512, after=64, clients=16
            )
        },
        (
            *_on_and_off(service()),
            Contender("llama.cpp", llama_cpp(clients=16), once=True),
            Contender("transformers", batched_transformers()),
        ),
    ),
    "nothing-to-gain": Case(
        "what the hooks cost where no image leaves",
        {
            "text only": Work(requests=16, image_tokens=0, output_tokens=64, after=0),
            "small images": Work(requests=16, image_tokens=64, output_tokens=32, after=0),
            "light load": Work(requests=2, image_tokens=1024, output_tokens=128, after=0),
        },
        (Contender("auto", sglang(CPU), "auto"), Contender("no hooks", sglang(CPU, hooks=False))),
        rounds=40,
        times_prefill=False,
    ),
    "sweep": Case(
        "where the gain is large and where it is small",
        {
            "base": _SWEPT,
            "image of 256": replace(_SWEPT, image_tokens=256),
            "image of 2,048": replace(_SWEPT, image_tokens=2048),
            "answer of 128": replace(_SWEPT, output_tokens=128),
            "answer of 1,024": replace(_SWEPT, output_tokens=1024),
            "M = 256": replace(_SWEPT, after=256),
            "one shared image": replace(_SWEPT, shared=True),
            "two restores": replace(_SWEPT, restores=2),
        },
        _on_and_off(sglang(CPU, max_total_tokens=8192)),
        times_prefill=False,
    ),
    "varied-lengths": Case(
        "admission when answers end as a real model's do, unannounced",
        {
            "varied-lengths": Work(
                requests=64, image_tokens=512, output_tokens=384, after=64, varied=True
            )
        },
        _on_and_off(sglang(CPU, max_total_tokens=8192)),
        times_prefill=False,
    ),
    "h100": Case(
        "Qwen3-VL-8B's shape on a GPU, beside stock SGLang",
        {
            "image of 4,096": Work(requests=150, image_tokens=4096, output_tokens=3072, after=500),
            "image of 8,192": Work(requests=96, image_tokens=8192, output_tokens=3072, after=500),
            "answer of 8,192": Work(requests=96, image_tokens=4096, output_tokens=8192, after=500),
        },
        (
            _checked(_ON_GPU),
            Contender("mvw", _ON_GPU, "mvw"),
            Contender("SGLang", sglang(GPU, hooks=False)),
        ),
        rounds=1,
        baseline="SGLang",
    ),
}
