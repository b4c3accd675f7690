"""Calls the page over HTTP, as its script does from one tab of a browser."""

import json
import secrets
import time

import httpx

API = "/gradio_api"
_CHOICES = ["off", -1, -1, -1]


def file_at(path, **fields):
    return {"path": path, "meta": {"_type": "gradio.FileData"}, **fields}


class Tab:
    def __init__(self, service, key):
        self.session = secrets.token_hex(6)
        self.http = httpx.Client(
            base_url=service.page_url, auth=("", key), timeout=90, trust_env=False
        )
        events = self.http.get("/config").json()["dependencies"]
        self.functions = {event["api_name"]: event["id"] for event in events}

    def upload(self, name, content, **query):
        reply = self.http.post(f"{API}/upload", files={"files": (name, content)}, params=query)
        return reply.raise_for_status().json()[0]

    def download(self, path):
        return self.http.get(f"{API}/file={path}")

    def join(self, function, *inputs, session=None):
        event = {"fn_index": self.functions[function], "data": inputs}
        event["session_hash"] = session or self.session
        return self.http.post(f"{API}/queue/join", json=event)

    def ask(self, question, *files, session=None):
        return self.join(
            "answer", {"text": question, "files": files}, None, *_CHOICES, session=session
        )

    def start_batch(self, *files):
        return self.join("work", files, "solve", "solve it", *_CHOICES)

    def cancel(self, function, event_id):
        order = {"session_hash": self.session, "fn_index": self.functions[function]}
        return self.http.post(f"{API}/cancel", json=order | {"event_id": event_id})

    def messages(self):
        """All that the session's events send, until they have ended."""
        query, deadline, messages = {"session_hash": self.session}, time.monotonic() + 60, []
        with self.http.stream("GET", f"{API}/queue/data", params=query) as stream:
            for line in filter(None, stream.iter_lines()):
                assert time.monotonic() < deadline  # Heartbeats would go on for ever.
                messages.append(json.loads(line.removeprefix("data: ")))
        return messages

    def shown(self):
        """The same as one text. The events must succeed."""
        messages = self.messages()
        ends = [one["success"] for one in messages if one["msg"] == "process_completed"]
        assert set(ends) == {True}, messages[-2:]
        return json.dumps(messages)
