"""The plugin's environment variables. SGLang's command line has no room for a plugin's flags."""

import os

from radix_ext.errors import StartupRefused

PROFILE_VARIABLE = "RADIX_EXT_PROFILE"
HOST_VARIABLE = "RADIX_EXT_HOST_MIB"
FORK_VARIABLE = "RADIX_EXT_FORK_WORKERS"
PACE_VARIABLE = "RADIX_EXT_PACE_STREAMS"
PRIVATE_VARIABLE = "RADIX_EXT_PRIVATE"
SHARED_FOLDER_VARIABLE = "RADIX_EXT_SHARED_FOLDER"


def host_setting() -> int | None:
    """In bytes. None leaves it to the machine's memory."""
    setting = os.environ.get(HOST_VARIABLE)
    if setting is None:
        return None
    if not setting.isdecimal():
        raise StartupRefused(f"{HOST_VARIABLE} is {setting!r}; give a whole number of MiB")
    return int(setting) << 20
