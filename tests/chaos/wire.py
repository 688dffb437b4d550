"""HTTP and STOMP on bare asyncio streams, light enough to leave the processors to Baton. Neither retries anything.

Whatever goes wrong with a connection is an `OSError`, after which the connection is of no more use.
"""

import asyncio
import json
import re
from dataclasses import dataclass
from typing import Any

# A node that says nothing for this many seconds is given up on.
PATIENCE = 3
CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def open(cls, port: int) -> Any:
        try:
            return cls(*await asyncio.wait_for(asyncio.open_connection("127.0.0.1", port), PATIENCE))
        except asyncio.TimeoutError as error:
            raise ConnectionError("no connection in time") from error

    @property
    def is_open(self) -> bool:
        return not (self._writer.is_closing() or self._reader.at_eof())

    def close(self) -> None:
        self._writer.transport.abort()

    async def _read(self, end: bytes | int) -> bytes:
        """Up to a delimiter, or a number of bytes."""
        alarm = asyncio.get_running_loop().call_later(PATIENCE, self.close)
        try:
            return await (self._reader.readexactly(end) if isinstance(end, int) else self._reader.readuntil(end))
        except asyncio.IncompleteReadError as error:
            raise ConnectionError("closed or silent") from error
        finally:
            alarm.cancel()


class Http(Connection):
    async def post(self, path: str, body: Any, idempotency_key: int) -> tuple[int, Any]:
        content = json.dumps(body)
        self._writer.write(
            f"POST /api/v1/{path} HTTP/1.1\r\nhost: 127.0.0.1\r\nidempotency-key: {idempotency_key}\r\n"
            f"content-type: application/json\r\ncontent-length: {len(content)}\r\n\r\n{content}".encode()
        )
        head = await self._read(b"\r\n\r\n")
        return int(head[9:12]), json.loads(await self._read(int(CONTENT_LENGTH.search(head)[1])))


@dataclass(slots=True)
class Frame:
    command: str
    headers: dict[str, str]
    body: str


def frame(command: str, headers: dict[str, Any], body: Any = None) -> str:
    """No header that the clients send or read needs escaping."""
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    return f"{command}\n{lines}\n{'' if body is None else json.dumps(body)}\0"


class Stomp(Connection):
    @classmethod
    async def open(cls, port: int) -> "Stomp":
        stomp = await super().open(port)
        stomp.write(frame("CONNECT", {"accept-version": "1.2", "host": "/"}))
        if (await stomp.read()).command != "CONNECTED":
            stomp.close()
            raise ConnectionError("refused")
        return stomp

    def write(self, *frames: str) -> None:
        if not self._writer.is_closing():
            self._writer.write("".join(frames).encode())

    async def read(self) -> Frame:
        head, _, body = (await self._read(b"\0"))[:-1].decode().lstrip("\n").partition("\n\n")
        command, *lines = head.split("\n")
        return Frame(command, dict(line.split(":", 1) for line in lines), body)
