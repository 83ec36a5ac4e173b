r"""Planted: aiohttp requests that could overlap are awaited one after another.

First: one after another.*fetch\(
"""

import asyncio

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer


async def slow(_request: web.Request) -> web.Response:
    await asyncio.sleep(0.04)
    return web.Response()


async def fetch(session: aiohttp.ClientSession, url: str) -> bytes:
    async with session.get(url) as response:
        return await response.read()


async def main() -> None:
    app = web.Application()
    app.router.add_get("/", slow)
    async with TestServer(app, host="127.0.0.1") as server, aiohttp.ClientSession() as session:
        for _ in range(50):
            await fetch(session, str(server.make_url("/")))


asyncio.run(main())
