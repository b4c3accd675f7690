"""Records the SGLang code that the hooks rely on: `python -m tests.support.sglang_sources`."""

import functools
import hashlib
import inspect
import json
import pkgutil
import re
from importlib.metadata import distribution
from pathlib import Path

from radix_ext import hooks

RECORD = Path(__file__).parents[1] / "radix_ext" / "sglang_sources.json"
_SRT = Path(distribution("sglang").locate_file("sglang/srt"))


def present_sources():
    """For each function that we wrap, replace or override: its source's digest, and its callers."""
    found = {}
    for hook in hooks.ALL:
        theirs = pkgutil.resolve_name(hook.target)
        if hook.how is hooks.SUBCLASS:
            ours = [each for each in hook.load_ours().__mro__ if "radix_ext" in each.__module__]
            names = {name for each in ours for name in vars(each)}
            functions = {f"{hook.target}.{name}": getattr(theirs, name, None) for name in names}
        else:
            functions = {hook.target: theirs}
        for name, function in functions.items():
            if inspect.isfunction(function) or inspect.ismethod(function):
                found[name] = describe(
                    function, name.rpartition(".")[2], hook.how in hooks.WRAPPERS
                )
    return {name: found[name] for name in sorted(found) if name.startswith("sglang.")}


def describe(function, name, wrapped=True):
    callers = _callers(name)
    if name == "__init__" or (len(callers) > 12 and not wrapped):
        callers = None  # A name such as `forward` stands for many functions.
    source = inspect.getsource(inspect.unwrap(function))
    return {"source": hashlib.sha256(source.encode()).hexdigest()[:16], "callers": callers}


def changes(recorded, present):
    """One line for each function that someone must read again."""
    for name in sorted(recorded.keys() | present.keys()):
        if name not in present:
            yield f"{name}: it is gone, or no longer hooked"
        elif name not in recorded:
            yield f"{name}: it is not recorded yet"
        else:
            was, now = recorded[name], present[name]
            if was["source"] != now["source"]:
                yield f"{name}: its source has changed"
            if was["callers"] != now["callers"]:
                yield f"{name}: its callers were {was['callers']}, and are {now['callers']}"


def _callers(name):
    """How often each file uses the name."""
    use = re.compile(rf"(?<!def )\b{name}\b")
    files = {path: text for path, text in _files().items() if name in text}
    return {path: count for path, text in files.items() if (count := len(use.findall(text)))}


@functools.cache
def _files():
    return {str(path.relative_to(_SRT)): path.read_text() for path in sorted(_SRT.rglob("*.py"))}


if __name__ == "__main__":
    lines = (f" {json.dumps(name)}: {json.dumps(it)}" for name, it in present_sources().items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
