r"""Planted: an async FastAPI handler sleeps without awaiting.

First: loop was blocked.*time\.sleep
"""

import asyncio
import time

import fastapi
import httpx

app = fastapi.FastAPI()


@app.get("/")
async def index() -> int:
    time.sleep(0.03)
    return 1


async def main() -> None:
    transport = httpx.ASGITransport(app)
    async with httpx.AsyncClient(transport=transport, base_url="http://shop") as client:
        await asyncio.gather(*(client.get("/") for _ in range(50)))


asyncio.run(main())
