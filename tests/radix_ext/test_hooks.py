"""The hook table is complete, and SGLang is still the code that it was written against."""

import ast
import importlib
import inspect
import json
from pathlib import Path

import radix_ext
from radix_ext import hooks
from tests.support.sglang_sources import RECORD, changes, describe, present_sources

PACKAGE = Path(radix_ext.__file__).parent
MODULES = {
    ".".join(("radix_ext", *path.relative_to(PACKAGE).with_suffix("").parts)): path
    for path in PACKAGE.rglob("*.py")
    if path.stem != "__init__"
}


def test_no_hooked_function_has_changed():
    changed = list(changes(json.loads(RECORD.read_text()), present_sources()))
    assert not changed, "\n".join(["See docs/developing/sglang.md.", *changed])


def test_a_changed_function_and_a_lost_caller_are_named():
    recorded, name = json.loads(RECORD.read_text()), "sglang.srt.mem_cache.common.release_kv_cache"
    deferring = "sglang.srt.managers.scheduler.Scheduler._should_defer_prefill"
    present = recorded | {
        name: recorded[name] | {"source": describe(changes, "release_kv_cache")["source"]},
        deferring: recorded[deferring] | {"callers": {}},
    }
    lost, edited = changes(recorded, present)
    assert edited == f"{name}: its source has changed"
    assert lost.startswith(f"{deferring}: its callers were {{'managers/scheduler.py'")


def test_every_row_names_code_of_ours():
    assert all(callable(hook.load_ours()) for hook in hooks.ALL)


def test_every_subclass_of_an_sglang_class_is_in_the_table():
    subclasses = {
        each
        for name in MODULES
        for _, each in inspect.getmembers(importlib.import_module(name), inspect.isclass)
        if each.__module__ == name and any("sglang" in base.__module__ for base in each.__bases__)
    }
    assert subclasses == {hook.load_ours() for hook in hooks.ALL if hook.how is hooks.SUBCLASS}


def test_only_the_table_assigns_to_what_another_package_owns():
    """`torch.Tensor.pin_memory = ...` would be such an assignment."""
    listed = {f"radix_ext.{hook.ours}" for hook in hooks.ALL}
    found = set()
    for module, path in MODULES.items():
        tree = ast.parse(path.read_text())
        imports = (n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom))
        imported = {(alias.asname or alias.name) for node in imports for alias in node.names}
        for definition in tree.body:
            for node in ast.walk(definition):
                is_part = isinstance(node, ast.Attribute | ast.Subscript)
                if is_part and isinstance(node.ctx, ast.Store) and root_of(node) in imported:
                    found.add(f"{module}.{getattr(definition, 'name', node.lineno)}")
    assert "radix_ext.cpu.registration.add_vision_attention" in found
    assert found <= listed


def root_of(node):
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return getattr(node, "id", None)
