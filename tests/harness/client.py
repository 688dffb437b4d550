"""A thin client for the HTTP API. It hides no retries, and ignores proxy variables.

The named methods return parsed JSON and raise `ApiError` on a 4xx or 5xx. `request` returns any response as it is.
"""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from .waiting import eventually

Json = Any
Headers = Mapping[str, str] | None
Files = Mapping[str, str | bytes]


class ApiError(AssertionError):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"{response.request.method} {response.url}: {response.status_code} {response.text[:2000]}")
        self.response = response
        self.status = response.status_code

    @property
    def problem(self) -> Json:
        return self.response.json()


def zipped(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _path(*segments: object) -> str:
    return "/".join(quote(str(segment), safe="") for segment in segments)


def _checked(response: httpx.Response) -> Json:
    __tracebackhide__ = True
    if response.is_error:
        raise ApiError(response)
    if not response.content:
        return None
    return response.json() if "json" in response.headers.get("content-type", "") else response.text


class Client:
    """Safe to share between threads. A body is sent as text if `str`, as bytes if `bytes`, and otherwise as JSON."""

    def __init__(self, base_url: Callable[[], str]) -> None:
        self._base_url = base_url
        # The tests of TLS verify for themselves, and loading certificates would add to the start of every test.
        self._http = httpx.Client(trust_env=False, verify=False, timeout=60, limits=httpx.Limits(max_connections=None))

    def close(self) -> None:
        self._http.close()

    def request(
        self, method: str, path: str, body: Json = None, *, headers: Headers = None, **query: Any
    ) -> httpx.Response:
        """`path` is under /api/v1, unless it starts with a slash."""
        if isinstance(body, str):
            content, content_type = body.encode(), "text/plain"
        elif isinstance(body, bytes):
            content, content_type = body, "application/octet-stream"
        else:
            content, content_type = json.dumps(body).encode(), "application/json"
        all_headers = httpx.Headers(None if body is None else {"content-type": content_type})
        all_headers.update(headers)
        params = {name: value for name, value in query.items() if value is not None} or None
        return self._http.request(
            method, self._url(path), content=None if body is None else content, headers=all_headers, params=params
        )

    def get(self, path: str, **query: Any) -> Json:
        return _checked(self.request("GET", path, **query))

    def post(self, path: str, body: Json = None, **options: Any) -> Json:
        return _checked(self.request("POST", path, body, **options))

    def put(self, path: str, body: Json) -> Json:
        return _checked(self.request("PUT", path, body))

    def patch(self, path: str, body: Json) -> Json:
        return _checked(self.request("PATCH", path, body))

    def items(self, path: str, **query: Any) -> list[Json]:
        """Every item of a list, from all its pages."""
        query = {"limit": 1000, **query}
        page = self.get(path, **query)
        items = page["items"]
        while page.get("next") is not None:
            page = self.get(path, **query, cursor=page["next"])
            items += page["items"]
        return items

    def deploy(self, source: str | bytes | Path) -> Json:
        """Deploys one XML document, or the file at a path."""
        xml = source.read_bytes() if isinstance(source, Path) else source
        return self.post("deployments", xml, headers={"content-type": "application/xml"})

    def deploy_files(self, files: Files) -> Json:
        parts = [("file", (name, content)) for name, content in files.items()]
        return _checked(self._http.post(self._url("deployments"), files=parts))

    def deploy_zip(self, files: Files) -> Json:
        return self.post("deployments", zipped(files), headers={"content-type": "application/zip"})

    def deploy_library(self, name: str, files: Files, **query: Any) -> Json:
        parts = [("file", (path, content)) for path, content in files.items()]
        return _checked(self._http.put(self._url(_path("libraries", name)), files=parts, params=query))

    def process(self, name: str) -> Json:
        return self.get(_path("processes", name))

    def call(self, process: str, operation: str, body: Json = None, **options: Any) -> Json:
        """The receipt of a one-way operation, or the reply of a request-reply one."""
        return _checked(self.try_call(process, operation, body, **options))

    def try_call(self, process: str, operation: str, body: Json = None, **options: Any) -> httpx.Response:
        return self.request("POST", _path("processes", process, "operations", operation), body, **options)

    def instance(self, instance_id: str | int) -> Json:
        return self.get(_path("instances", instance_id))

    def instances(self, **filters: Any) -> list[Json]:
        return self.items("instances", **filters)

    def history(self, instance_id: str | int) -> list[Json]:
        return self.items(_path("instances", instance_id, "history"))

    def act(self, instance_id: str | int, action: str, body: Json = None) -> Json:
        """An operator's action: retry, suspend, resume, terminate or migrate."""
        return self.post(_path("instances", instance_id, action), body)

    def wait_for_status(self, instance_id: str | int, status: str = "completed", timeout: float = 30) -> Json:
        return eventually(lambda: self.instance(instance_id), lambda found: found["status"] == status, timeout=timeout)

    def send(self, queue: str, body: Json, **options: Any) -> Json:
        return self.post(_path("queues", queue, "messages"), body, **options)

    def publish(self, topic: str, body: Json, **options: Any) -> Json:
        return self.post(_path("topics", topic, "messages"), body, **options)

    def receive(self, queue: str, **query: Any) -> list[Json]:
        return self.post(_path("queues", queue, "receive"), **query)["items"]

    def take(self, queue: str, count: int = 1, timeout: float = 30) -> list[Json]:
        """Waits for `count` messages and acknowledges them."""
        taken: list[Json] = []

        def more() -> list[Json]:
            taken.extend(self.receive(queue, max=min(count - len(taken), 100), wait="1s", ack="auto"))
            return taken

        return eventually(more, lambda messages: len(messages) == count, timeout=timeout)

    def ack(self, queue: str, *messages: Json) -> Json:
        return self.post(_path("queues", queue, "ack"), {"receipts": [message["receipt"] for message in messages]})

    def nack(self, queue: str, *messages: Json) -> Json:
        return self.post(_path("queues", queue, "nack"), {"receipts": [message["receipt"] for message in messages]})

    def queue(self, name: str) -> Json:
        return self.get(_path("queues", name))

    def browse(self, queue: str) -> list[Json]:
        return self.items(_path("queues", queue, "messages"))

    def _url(self, path: str) -> str:
        return self._base_url() + (path if path.startswith("/") else f"/api/v1/{path}")
