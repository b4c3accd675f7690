"""Drives a real `sglang serve`, and holds its replies against the masked reference."""

import math
import re
import string
import time
from dataclasses import dataclass, field
from itertools import pairwise

import torch

from lookaway.bench.random_weights.qwen import IMAGE
from lookaway.images.files import to_data_url
from lookaway.protocol.events import EventBuffer, parse_events
from tests.support.sampling import penalised, scores

TOP = 5
QUESTION = f"Look: {IMAGE} What does it show? Think it over."
TWO_IMAGES = f"First {IMAGE} and, rather later, {IMAGE} Compare them."
_CHECKED_REASONS = {
    "withdraw": ("after", "look_for", "load"),
    "restore": ("rejection", "load", "retraction"),
}


def chat_prompt(*parts, opening=""):
    return f"<|im_start|>user\n{''.join(parts)}<|im_end|>\n<|im_start|>assistant\n{opening}"


def mvw(after, **fields):
    return {"policy": "mvw", "after": after, **fields}


def restore(after, *revisit_at, look_for=4):
    return mvw(after, revisit_at=list(revisit_at), look_for=look_for)


def tvc(*revisit_at, **fields):
    return {"policy": "tvc", "revisit_at": list(revisit_at), **fields}


def checked(after=2, **fields):
    """Random models reject often, so a longer stay after a rejection would leave little drafted."""
    return {"policy": "checked", "after": after, "look_for": 1, **fields}


def report(reply):
    return reply["meta_info"]["vision"]


def total(replies, count):
    return sum(report(reply)[count] for reply in replies)


def withdrawn_at(step):
    return [(step, "withdraw")]


@dataclass
class Case:
    images: list
    vision: object = None
    prompt: str = chat_prompt("Look: ", IMAGE, " What is it?")
    tokens: int = 16
    sampling: dict = field(default_factory=dict)
    bias: dict = field(default_factory=dict)
    """Added to these tokens' logits."""
    forced: str = ""
    """The output must begin with this."""
    processor_inputs: dict = field(default_factory=dict)
    reject_at: tuple = ()
    """A check rejects the drafted tokens at these places, whatever they are."""

    @property
    def option(self):
        return self.vision if isinstance(self.vision, dict) else {"policy": self.vision or "off"}

    @property
    def is_checked(self):
        return self.option["policy"] in ("checked", "auto")

    @property
    def allowed_shortfall(self):
        return math.log(self.option.get("tolerance", 1 if "sampling_seed" in self.sampling else 2))

    @property
    def changes(self):
        """The step and kind of each event that the option asks for, if no marker or cue comes."""
        option = self.option
        if option["policy"] == "off" or not self.images:
            return []
        after, revisits = option.get("after", self.tokens), option.get("revisit_at", [])
        if option["policy"] == "tvc":
            changes = {after: "withdraw"} | dict.fromkeys(revisits, "reprefill")
        else:
            looks = [range(at, at + option["look_for"]) for at in revisits if at >= after]
            sees = [
                step < after or any(step in look for look in looks) for step in range(self.tokens)
            ]
            changes = {
                step: "restore" if now else "withdraw"
                for step, (before, now) in enumerate(pairwise([True, *sees]))
                if before != now
            }
        return sorted(change for change in changes.items() if change[0] < self.tokens - 1)


class Engine:
    def __init__(self, replica, reference, profile, setup):
        self.replica, self.reference, self.profile, self.setup = replica, reference, profile, setup
        self.client = replica.client
        self.tokenizer = reference.processor.tokenizer
        # A random model must write letters: text that encodes to the same tokens again.
        letters = set(self.tokenizer.encode(string.ascii_letters))
        random_weights = setup.family != "smolvlm"
        self.banned = (
            set(range(reference.model.config.get_text_config().vocab_size)) - letters
            if random_weights
            else set()
        )

    def body(self, case):
        sampling = {
            "temperature": 0,
            "max_new_tokens": case.tokens,
            "ignore_eos": True,
            "logit_bias": self._bias(case),
            **case.sampling,
        }
        if case.forced:
            literal = re.sub(r"[.?|]", r"\\\g<0>", case.forced)
            sampling["regex"] = f"{literal}[a-zA-Z]{{{case.tokens}}}"
        if case.vision is not None:
            sampling["custom_params"] = {"vision": case.vision}
        if case.reject_at:
            sampling["custom_params"]["reject_at"] = list(case.reject_at)
        return {
            "text": self._prompt(case),
            "image_data": [to_data_url(image, "BMP") for image in case.images],  # No compression.
            "sampling_params": sampling,
            "return_logprob": self.setup.logprobs,
            "top_logprobs_num": TOP if self.setup.logprobs else 0,
        }

    def batch_body(self, cases):
        bodies = [self.body(case) for case in cases]
        return {key: [body[key] for body in bodies] for key in bodies[0]}

    def post(self, path, body=None):
        response = self.client.post(path, json=body or {})
        assert response.is_success, response.text
        return response

    def generate(self, case, **extra):
        return self.post("/generate", self.body(case) | extra).json()

    def generate_together(self, cases):
        """The scheduler receives these in one step."""
        return self.post("/generate", self.batch_body(cases)).json()

    def stream(self, body):
        with self.client.stream("POST", "/generate", json=body | {"stream": True}) as response:
            buffer = EventBuffer()
            for received in response.iter_bytes():
                yield from parse_events(buffer.feed(received))

    def generate_with_retractions(self, case, moments, evict=False):
        """Retracts every request as this one reaches each of the `moments`."""
        moments, body = list(moments), self.body(case)
        body["sampling_params"]["stream_interval"] = 4  # Each chunk repeats all before it.
        self.slow_down(0.005)
        for reply in self.stream(body):
            if moments and len(reply["output_ids"]) >= moments[0]:
                moments.pop(0)
                self.retract_all(evict)
        return reply

    def retract_all(self, evict=False):
        self.post("/pause_generation", {"mode": "retract"})
        if evict:
            self.post("/flush_cache")
        self.post("/continue_generation")

    def slow_down(self, seconds_a_step):
        self.post("/slow_down", {"forward_sleep_time": seconds_a_step})

    def load(self):
        return self.client.get("/v1/loads").json()["loads"][0]

    def wait_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition(load := self.load()):
            assert time.monotonic() < deadline, load
            time.sleep(0.02)

    def wait_until_nothing_is_held(self):
        """SGLang's leak check, which is on, stops it unless free + cached + live = total."""
        self.wait_until(
            lambda load: (
                not (
                    load["num_running_reqs"] or load["num_waiting_reqs"] or load["num_used_tokens"]
                )
            )
        )

    def expected(self, case, tokens, changes=()):
        """The reference's log-probabilities after penalties, bias and temperature."""
        logits = self.reference.logits(
            self._prompt(case),
            case.images,
            tokens,
            changes,
            case.option.get("pool", self.profile.default_pool),
            case.option.get("glimpse", 0),
            **case.processor_inputs,
        )
        logits = penalised(logits, tokens, case.sampling, self.tokenizer.eos_token_id)
        for token, bias in self._bias(case).items():
            logits[:, int(token)] += bias
        return (logits / (case.sampling.get("temperature") or 1)).log_softmax(-1)

    def shortfalls(self, case, reply, changes=(), expected=None):
        """For each token that was not forced: how far its score is below the reference's best."""
        tokens = reply["output_ids"]
        expected = self.expected(case, tokens, changes) if expected is None else expected
        scored = scores(expected, case.sampling)
        gaps = scored.max(-1).values - scored[range(len(tokens)), tokens]
        return gaps[self.tokens_through(case.forced, reply) :]

    def error(self, case, reply, changes, expected=None):
        """The worst gap in log-probability between the reply and the reference."""
        if expected is None:
            expected = self.expected(case, reply["output_ids"], changes)
        if not self.setup.logprobs:  # Each token must still be the reference's best.
            return float(self.shortfalls(case, reply, changes, expected).max())

        free = self.tokens_through(case.forced, reply)
        expected = expected[free:]
        meta = reply["meta_info"]
        assert [token for _, token, _ in meta["output_token_logprobs"]] == reply["output_ids"]
        rows = zip(meta["output_token_logprobs"], meta["output_top_logprobs"], strict=True)
        entries = torch.tensor([[entry[:2] for entry in (chosen, *top)] for chosen, top in rows])[
            free:
        ]
        return float((expected.gather(1, entries[..., 1].long()) - entries[..., 0]).abs().max())

    def assert_exact(self, case, reply, changes=None, tolerance=None):
        meta = reply["meta_info"]
        assert len(reply["output_ids"]) == meta["completion_tokens"] == case.tokens
        if case.is_checked:
            self.assert_checked(case, reply, tolerance)
            return
        changes = case.changes if changes is None else changes
        events = meta["vision"]["events"] if case.vision is not None else []
        assert [(event["at"], event["kind"]) for event in events] == changes, events
        error = self.error(case, reply, changes)
        assert error < (tolerance or self.setup.tolerance), error

    def assert_checked(self, case, reply, tolerance=None):
        """Scored with the image in view, each token passes and has its log-probabilities."""
        tolerance = tolerance or self.setup.tolerance
        expected = self.expected(case, reply["output_ids"])
        shortfalls = self.shortfalls(case, reply, expected=expected)
        assert shortfalls.max() < case.allowed_shortfall + tolerance, shortfalls
        if self.setup.logprobs:
            assert self.error(case, reply, [], expected) < tolerance

        events = report(reply)["events"]
        assert all(event["reason"] in _CHECKED_REASONS[event["kind"]] for event in events), events
        assert all(event["kind"] == "withdraw" for event in events[::2]), events
        assert all(event["kind"] == "restore" for event in events[1::2]), events
        assert all(before["at"] <= then["at"] for before, then in pairwise(events)), events

    def assert_all_exact(self, cases):
        replies = self.generate_together(cases)
        for case, reply in zip(cases, replies, strict=True):
            self.assert_exact(case, reply)
        return replies

    def tokens_through(self, text, reply):
        """How many tokens the output takes to write `text`, with which it begins."""
        tokens = reply["output_ids"]
        return next(n for n in range(len(tokens)) if self.tokenizer.decode(tokens[:n]) == text)

    def _prompt(self, case):
        return case.prompt.replace(IMAGE, self.reference.image_text)

    def _bias(self, case):
        bias = dict.fromkeys(self.banned, -100.0)
        bias |= {self.tokenizer.convert_tokens_to_ids(t): b for t, b in case.bias.items()}
        return {str(token): value for token, value in bias.items()}
