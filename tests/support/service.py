"""Runs `lookaway serve` as a user does, and calls it with the stock client."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import openai
import psutil
from prometheus_client.parser import text_string_to_metric_families

from lookaway.bench.processes import address_of, engine_processes
from lookaway.images.files import to_data_url

LOOKAWAY = Path(sys.executable).with_name("lookaway")
KEY, OTHER_KEY = "key-of-the-first-tenant", "key-of-the-second-tenant"
KEYS = {"LOOKAWAY_API_KEYS": f"{KEY}, {OTHER_KEY}"}
LIMITS = (
    *("--max-body-mib", "8", "--max-images", "4", "--max-tokens", "600", "--max-requests", "12"),
    *("--lease-seconds", "2", "--batch-concurrency", "6"),
    *("--engine-options", '{"dtype": "float32", "max_total_tokens": 8192}'),
)


def user(*parts):
    """A message of texts, images and `image_url` objects."""

    def part(content):
        if isinstance(content, str):
            return {"type": "text", "text": content}
        image_url = content if isinstance(content, dict) else {"url": to_data_url(content)}
        return {"type": "image_url", "image_url": image_url}

    return {"role": "user", "content": [part(content) for content in parts]}


def wait_for(condition, seconds=30):
    """Asks ever more rarely, since asking takes processor time from what is waited for."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < seconds
        time.sleep(min(0.05 + waited / 10, 1))
    return result


def survivors(processes):
    _, alive = psutil.wait_procs(processes, timeout=10)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


class Client:
    """Calls a service at `url`, whose engines are among the descendants of `process`."""

    def __init__(self, url, process):
        self.url, self.process = url, process
        headers = {"Authorization": f"Bearer {KEY}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)
        self.client = self.client_with(KEY)

    def client_with(self, key):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0, timeout=60)

    def chat(self, *messages, vision=None, key=KEY, extra=None, **fields):
        client = self.client.with_options(api_key=key)
        extra_body = {"vision": vision, **(extra or {})}
        fields = {"model": "default", "temperature": 0, **fields}
        return client.chat.completions.create(messages=messages, extra_body=extra_body, **fields)

    def tutor(self, path, api_key=KEY, headers=None, **body):
        headers = {"Authorization": f"Bearer {api_key}", **(headers or {})}
        return self.http.post(f"/v1/tutor/{path}", json=body, headers=headers)

    def results(self, batch_id, key=KEY):
        """A tutoring batch's, so far."""
        url, headers = f"/v1/tutor/batches/{batch_id}/results", {"Authorization": f"Bearer {key}"}
        return self.http.get(url, params={"limit": 1000}, headers=headers).json().get("data", [])

    def ended(self, batch_id):
        def batch():
            found = self.client.batches.retrieve(batch_id)
            return found.status not in ("in_progress", "cancelling") and found

        return wait_for(batch, 120)

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/ready").is_success
        return False

    def samples(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, samples=None, **labels):
        return sum(
            sample.value
            for sample in samples or self.samples()
            if sample.name in (name, f"lookaway_{name}") and labels.items() <= sample.labels.items()
        )

    def wait_until_idle(self):
        def idle():
            samples = self.samples()
            names = ("open_requests", "running_requests", "waiting_requests", "batch_running_items")
            return not any(self.metric(name, samples) for name in names)

        wait_for(idle, 15)

    def children(self, word):
        """The children, at any depth, whose command lines have this word."""
        found = []
        for process in self.process.children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * (word in " ".join(process.cmdline()))
        return found

    def child(self, word):
        return next(iter(self.children(word)), None)

    def engines(self):
        """The process of each `sglang serve`, from which its workers are forked."""
        return engine_processes(self.process)

    def replica(self, engine=None):
        return address_of(engine or self.engines()[0]).client(timeout=30)

    def slow_down(self, seconds_a_step):
        for engine in self.engines():
            with self.replica(engine) as replica:
                body = {"forward_sleep_time": seconds_a_step}
                replica.post("/slow_down", json=body, timeout=30).raise_for_status()


class Service(Client):
    def __init__(self, model, folder, *flags, env=None):
        self.model, self.data_dir, self._log = model, folder / "data", folder / "service.log"
        self._command = [LOOKAWAY, "serve", "--model", model, "--data-dir", self.data_dir, *flags]
        self._env = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "LOOKAWAY_PORT": "0", **(env or {})}
        self.start()

    def start(self):
        with self._log.open("wb") as log:
            self.process = psutil.Popen(
                self._command, env=self._env, stdout=log, stderr=subprocess.STDOUT
            )
        self._wait_alive(lambda: "Model:" in self.output())
        super().__init__(self._address("API"), self.process)
        self.page_url = self._address("Page")

    def output(self):
        return self._log.read_text()

    def wait_until_ready(self):
        self._wait_alive(lambda: "Ready." in self.output() and self.is_ready())

    def kill(self):
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    def _address(self, label):
        found = re.search(rf"{label}: +(http://[\d.:]+)", self.output())
        return found and found[1]

    def _wait_alive(self, condition):
        def met():
            assert self.process.poll() is None, self.output()
            return condition()

        wait_for(met, 180)
