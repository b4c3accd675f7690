"""The engine's logging, set so that it holds no prompts, images or keys."""

import logging
import traceback

# These quote requests, answers or the server's arguments, its key among them.
_QUOTING = (
    "constrained",
    "entrypoints",
    "function_call",
    "managers.detokenizer_manager",
    "managers.schedule_batch",
    "managers.tokenizer_manager",
    "multimodal",
    "parser",
    "sampling",
)


class PlaceOnly(logging.Formatter):
    """Says where something went wrong, and leaves out the message."""

    def format(self, record: logging.LogRecord) -> str:
        line = f"{self.formatTime(record)} {record.levelname} at {record.name}:{record.lineno}"
        if record.exc_info and record.exc_info[0]:
            kind, _, frames = record.exc_info
            line += f" ({kind.__name__})\n{''.join(traceback.format_tb(frames))}"
        return line


class NotRoutine(logging.Filter):
    """SGLang warns of each request that leaves the length of its answer to the server."""

    def filter(self, record: logging.LogRecord) -> bool:
        return record.funcName != "init_req_max_new_tokens"


CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "filters": {"not_routine": {"()": f"{__name__}.NotRoutine"}},
    "formatters": {
        "whole": {"format": "%(asctime)s %(message)s"},
        "place": {"()": f"{__name__}.PlaceOnly"},
    },
    "handlers": {
        name: {"class": "logging.StreamHandler", "formatter": name, "filters": ["not_routine"]}
        for name in ("whole", "place")
    },
    "root": {"level": "WARNING", "handlers": ["whole"]},
    "loggers": {
        f"sglang.srt.{name}": {"handlers": ["place"], "propagate": False} for name in _QUOTING
    },
}
