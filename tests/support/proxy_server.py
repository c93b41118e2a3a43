"""An HTTP and SOCKS5 proxy on loopback, which reaches nothing but loopback."""

import asyncio
from contextlib import suppress

from yarl import URL


class ProxyServer:
    def __init__(self):
        self.targets = []
        """The host and port of each connection."""
        self.carried = bytearray()
        """All that clients sent through it."""
        self._connections = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader, writer):
        self._connections.append(asyncio.create_task(self._serve(reader, writer)))

    async def _serve(self, reader, writer):
        try:
            first = await reader.readexactly(1)
            host, port, head = await (_socks(reader, writer) if first == b"\x05" else _http(first, reader, writer))
            self.targets.append((host, port))
            self.carried += head
            assert host == "127.0.0.1"
            upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", port)
            upstream_writer.write(head)
            await asyncio.gather(
                _pump(reader, upstream_writer, self.carried), _pump(upstream_reader, writer, bytearray())
            )
        finally:
            writer.close()


async def _socks(reader, writer):
    await reader.readexactly((await reader.readexactly(1))[0])
    writer.write(b"\x05\x00")
    if (await reader.readexactly(4))[3] == 1:
        host = ".".join(map(str, await reader.readexactly(4)))
    else:
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode()
    port = int.from_bytes(await reader.readexactly(2))
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return host, port, b""


async def _http(first, reader, writer):
    head = first + await reader.readuntil(b"\r\n\r\n")
    method, target, _ = head.decode().split(" ", 2)
    if method == "CONNECT":
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        target, head = f"//{target}", b""
    return URL(target).host, URL(target).port, head


async def _pump(reader, writer, record):
    try:
        with suppress(ConnectionError):
            while chunk := await reader.read(1 << 16):
                record += chunk
                writer.write(chunk)
    finally:
        writer.close()
