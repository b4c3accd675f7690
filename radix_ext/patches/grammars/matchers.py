"""Compiles a grammar with llguidance, or else with xgrammar.

llguidance works lazily, and is hundreds of times cheaper on counted repeats such as `maxLength`.
xgrammar is SGLang's default, and takes what llguidance cannot express, such as ambiguous EBNF.
"""

import json
import re
import runpy
from collections.abc import Sequence
from importlib.metadata import distribution
from types import SimpleNamespace
from typing import Any, Protocol

import llguidance
import numpy as np
import xgrammar
from numpy.typing import NDArray

from radix_ext.patches.grammars.lark import to_lark
from radix_ext.patches.grammars.limits import NO_WAY_OUT, TOO_COSTLY
from radix_ext.patches.grammars.schemas import refuse_unenforced
from radix_ext.patches.grammars.tool_tags import tag_format

type Mask = NDArray[np.int32]
"""One bit for each token."""

# High, so that it is our limits which count.
_FUEL = llguidance.LLParserLimits(
    max_items_in_row=50_000, step_lexer_fuel=2_000_000, step_max_items=500_000, verbose_errors=False
)
_SOURCE_PLACE = re.compile(r"\[[\d:]+\] \S+:\d+: ")
# To import it would import all of SGLang.
_VALIDATION = "sglang/srt/constrained/json_schema_validation.py"


class Refused(Exception):
    """Its message is for the client."""


class Matcher(Protocol):
    def accept(self, token: int) -> bool: ...
    def rollback(self, count: int) -> None: ...
    def mask(self) -> Mask: ...


class Compiler:
    def __init__(self, tokens: Sequence[bytes], end_tokens: Sequence[int], whitespace: Any):
        """`whitespace` holds xgrammar's options for it."""
        self.end_tokens, self.size = list(end_tokens), len(tokens)
        self._whitespace = whitespace
        self._for_xgrammar = xgrammar.TokenizerInfo(list(tokens), stop_token_ids=self.end_tokens)
        self._for_llguidance = llguidance.LLTokenizer(
            llguidance.TokenizerWrapper(
                _Vocabulary(
                    tokens=tokens,
                    eos_token_id=end_tokens[0],
                    bos_token_id=None,
                    special_token_ids=self.end_tokens,
                )
            )
        )
        validation = runpy.run_path(str(distribution("sglang").locate_file(_VALIDATION)))
        self._refuse_what_xgrammar_ignores = validation["validate_xgrammar_json_schema"]

    def compile(self, kind: str, text: str) -> Matcher:
        text = "{}" if (kind, text) == ("json", "$$ANY$$") else text
        if matcher := self._with_llguidance(kind, text):
            return matcher
        try:
            return _XGrammarMatcher(self._with_xgrammar(kind, text), self.size)
        except (MemoryError, RecursionError):
            raise Refused(TOO_COSTLY) from None
        except Exception as error:
            if "bad_alloc" in str(error):
                raise Refused(TOO_COSTLY) from None
            cause = " ".join(_SOURCE_PLACE.sub("", str(error)).split()).rstrip(".")
            raise Refused(f"the grammar cannot be used: {cause:.300}; correct it") from None

    def _with_llguidance(self, kind: str, text: str) -> Matcher | None:
        if kind == "json" and self._whitespace:
            return None
        try:
            lark = to_lark(kind, text)
        except Exception:  # If the grammar is at fault, xgrammar will say how.
            return None
        matcher = llguidance.LLMatcher(self._for_llguidance, lark, log_level=0, limits=_FUEL)
        if found := re.search(r"Unsatisfiable schema: (.*)", matcher.get_error()):
            raise Refused(f"no value fits the schema: {found[1]:.300}; correct it")
        return None if matcher.is_error() else _GuidanceMatcher(matcher)

    def _with_xgrammar(self, kind: str, text: str) -> Any:
        compiler = xgrammar.GrammarCompiler(self._for_xgrammar, max_threads=1)
        match kind:
            case "json":
                self._refuse_what_xgrammar_ignores(schema := json.loads(text))
                compiled = compiler.compile_json_schema(text, **self._whitespace)
                refuse_unenforced(schema)
                return compiled
            case "regex":
                return compiler.compile_regex(text)
            case "structural_tag":
                tag = {"type": kind, "format": tag_format(json.loads(text))}
                return compiler.compile_structural_tag(json.dumps(tag))
            case _:
                return compiler.compile_grammar(text)


class _Vocabulary(SimpleNamespace):
    def __call__(self, text: bytes) -> list[int]:
        """llguidance encodes only the text that it forces, and we have it force none."""
        return []


class _GuidanceMatcher:
    def __init__(self, matcher: llguidance.LLMatcher):
        self._matcher = matcher

    def accept(self, token: int) -> bool:
        return self._matcher.consume_token(token)

    def rollback(self, count: int) -> None:
        self._matcher.rollback(count)

    def mask(self) -> Mask:
        bits = self._matcher.compute_bitmask()
        if error := self._matcher.get_error():
            raise Refused(NO_WAY_OUT if "NoExtension" in error else TOO_COSTLY)
        return np.frombuffer(bytearray(bits), np.int32)


class _XGrammarMatcher:
    def __init__(self, compiled: Any, size: int):
        self._matcher = xgrammar.GrammarMatcher(compiled)
        self._shape = xgrammar.get_bitmask_shape(1, size)

    def accept(self, token: int) -> bool:
        return self._matcher.accept_token(token)

    def rollback(self, count: int) -> None:
        self._matcher.rollback(count)

    def mask(self) -> Mask:
        mask = np.zeros(self._shape, np.int32)
        self._matcher.fill_next_token_bitmask(mask)
        return mask[0]
