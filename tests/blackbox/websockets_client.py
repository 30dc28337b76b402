"""Has messages echoed through the `websockets` library, and prints the close code."""
import asyncio
import os
import ssl
import sys

import websockets


async def converse(url, ca):
    async with websockets.connect(url, ssl=ssl.create_default_context(cafile=ca)) as socket:
        for sent in "", "Grüße", os.urandom(1 << 20):
            await socket.send(sent)
            assert await socket.recv() == sent
        await socket.send(["in ", "three ", "frames"])
        assert await socket.recv() == "in three frames"
        await (await socket.ping())
    print(socket.close_code)


asyncio.run(converse(*sys.argv[1:]))
