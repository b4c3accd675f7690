import argparse

import pytest
from sglang.srt.server_args import ServerArgs

from lookaway.engine.flags import JSON_LISTS, NEGATABLE, as_flags


@pytest.fixture(scope="module")
def parser():
    ServerArgs.add_cli_args(parser := argparse.ArgumentParser())
    return parser


@pytest.mark.parametrize(
    "options",
    [
        {"cuda_graph_bs_decode": [1, 2, 4], "page_size": 16},
        {"lora_target_modules": ["q_proj", "v_proj"], "bucket_e2e_request_latency": [0.5, 2]},
        {"forward_hooks": [{"name": "a"}], "mm_process_config": {"image": {"sizes": [1, 2]}}},
        {"enable_tf32_matmul": False, "enable_mixed_chunk": False, "enable_metrics": True},
        {"max_total_tokens": None},
    ],
)
def test_sglang_reads_back_the_options(parser, options):
    parsed = vars(parser.parse_args(list(as_flags({"model_path": "m", **options}))))
    assert {name: parsed[name] for name in options} == options


def test_the_exceptions_are_sglangs(parser):
    actions = parser._actions
    takes_json_list = [a for a in actions if getattr(a.type, "__name__", "") == "json_list_type"]
    negatable = [a for a in actions if isinstance(a, argparse.BooleanOptionalAction)]
    assert {action.dest for action in takes_json_list} == JSON_LISTS
    assert {action.dest for action in negatable} == NEGATABLE
