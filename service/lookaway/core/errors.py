"""The errors that a user can act on."""


class LookawayError(Exception):
    """Its message is one line that names the cause and the fix. It quotes no prompt or image."""

    status = 400
    code = "invalid_request"

    def __init__(self, message: str, param: str | None = None):
        super().__init__(message)
        self.param = param
        """The field of the request that is at fault."""


class ImageError(LookawayError):
    code = "invalid_image"


class BadKey(LookawayError):
    status, code = 401, "invalid_api_key"


class ForeignSite(LookawayError):
    status, code = 403, "foreign_site"


class ModelError(LookawayError):
    status, code = 404, "model_not_found"


class NotFound(LookawayError):
    status, code = 404, "not_found"


class Conflict(LookawayError):
    status, code = 409, "conflict"


class TooSlow(LookawayError):
    status, code = 408, "request_timeout"


class TooLarge(LookawayError):
    status, code = 413, "request_too_large"


class QueueFull(LookawayError):
    status, code = 429, "queue_full"


class EngineError(LookawayError):
    status, code = 503, "engine_unavailable"


class StoreError(LookawayError):
    status, code = 503, "store_unavailable"


def too_large(mib: int) -> TooLarge:
    return TooLarge(f"the request and its images come to over {mib:,} MiB; send less at a time")
