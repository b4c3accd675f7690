"""Reads the service's settings from flags and variables, and says which one is at fault."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from lookaway.core.errors import LookawayError
from lookaway.core.settings import Settings
from radix_ext.validation import explain


def load_settings(spell: Callable[[str], str], **given: Any) -> Settings:
    """`spell` gives a setting's name as this command's user writes it."""
    try:
        return Settings(**given)
    except ValidationError as error:
        path, cause = explain(error.errors())[0]
        raise LookawayError(f"{spell(str(path[0]))}: {cause}" if path else cause) from None
    except SettingsError:
        raise LookawayError("LOOKAWAY_ENGINE_OPTIONS is not JSON; give a JSON object") from None
