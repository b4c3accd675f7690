"""The error that stops SGLang from starting."""


class StartupRefused(SystemExit):
    """Not an `Exception`, which SGLang would swallow and then serve without withdrawing."""

    def __init__(self, reason: str):
        super().__init__(f"radix_ext: {reason}")
