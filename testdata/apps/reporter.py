#!/usr/bin/env python3
"""An app that speaks docs/protocol.md: reporter.py [NAME]

Its pool "workers" drains in about half a second, and its hook "flush" runs at TERM.
"""
import asyncio
import contextlib
import json
import os
import signal
import socket
import stat
import sys
import time

MAX_UNREAD = 1 << 20


class App:
    def __init__(self, name):
        self.hello = {"type": "hello", "version": 1, "name": name, "can": ["drain"]}
        self.pool = {"type": "pool", "name": "workers", "state": "open", "active": 2, "queued": 8, "completed": 0}
        self.hook = {"type": "hook", "name": "flush", "state": "pending", "done": 0, "total": 5}
        self.phase = {"type": "phase", "phase": "running"}
        self.consoles = set()
        self.drain_wanted = asyncio.Event()

    def send(self, console, message):
        console.write(json.dumps(message).encode() + b"\n")
        if console.transport.get_write_buffer_size() > MAX_UNREAD:
            console.transport.abort()

    def change(self, message, **fields):
        message.update(fields)
        for console in self.consoles:
            self.send(console, message)

    async def serve(self, requests, console):
        for message in (self.hello, self.pool, self.hook, self.phase):
            self.send(console, message)
        self.consoles.add(console)
        with contextlib.suppress(OSError, ValueError, asyncio.CancelledError):
            async for line in requests:
                request = json.loads(line)
                if request.get("type") == "stage" and request.get("stage") == "drain":
                    self.drain_wanted.set()
        self.consoles.discard(console)
        console.close()

    async def drain(self):
        await self.drain_wanted.wait()
        self.change(self.phase, phase="draining")
        self.change(self.pool, state="draining")
        for left in reversed(range(self.pool["active"] + self.pool["queued"])):
            await asyncio.sleep(0.05)
            self.change(self.pool, active=min(left, 2), queued=max(left - 2, 0), completed=self.pool["completed"] + 1)
        self.change(self.pool, state="done")
        self.change(self.phase, phase="drained")
        print("drained", flush=True)

    async def flush(self):
        started = time.monotonic()
        self.change(self.hook, state="running")
        for done in range(1, self.hook["total"] + 1):
            await asyncio.sleep(0.02)
            self.change(self.hook, done=done, ms=int((time.monotonic() - started) * 1000))
        self.change(self.hook, state="done")
        print("flushed", flush=True)


def socket_path():
    if os.environ.get("SOFTSTOP_SOCKET"):
        return os.path.abspath(os.environ["SOFTSTOP_SOCKET"])
    folder = f"/tmp/softstop-{os.geteuid()}"
    os.makedirs(folder, mode=0o700, exist_ok=True)
    info = os.lstat(folder)
    if not stat.S_ISDIR(info.st_mode) or info.st_uid != os.geteuid():
        raise OSError(f"{folder} is not a folder of this user")
    return f"{folder}/{os.getpid()}.sock"


def bind(path):
    if os.path.exists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(path)
            except ConnectionRefusedError:
                os.remove(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, 0o600)
    return listener


async def main():
    app = App(sys.argv[1] if len(sys.argv) > 1 else "reporter")
    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    drained = asyncio.create_task(app.drain())
    with contextlib.ExitStack() as at_exit:
        try:
            path = socket_path()
            await asyncio.start_unix_server(app.serve, sock=bind(path))
            at_exit.callback(os.remove, path)
        except OSError as error:
            print("no report socket:", error, file=sys.stderr)
        print("ready", flush=True)

        await terminated.wait()
        # Repeats of TERM stay harmless after the event loop has gone.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        app.drain_wanted.set()
        await drained
        app.change(app.phase, phase="terminating")
        await app.flush()
        app.change(app.phase, phase="done")


asyncio.run(main())
