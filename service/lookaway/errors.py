"""The errors that a user can act on."""


class LookawayError(Exception):
    """Its message is one line that names the cause and the fix."""


class ImageError(LookawayError):
    pass


class ModelError(LookawayError):
    pass


class EngineError(LookawayError):
    pass
