"""The engine's logging while it starts. Before its first request, the supervisor has the plugin
seal the log, which then holds no message at all: see `radix_ext.patches.private_log`.
"""

import logging

# These quote the server's arguments, its key among them.
_QUOTING = ("entrypoints", "managers.tokenizer_manager")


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
        "place": {"()": "radix_ext.patches.private_log.PlaceOnly"},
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
