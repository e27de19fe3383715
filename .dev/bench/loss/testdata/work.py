"""The work of every Python program here. None of them has shutdown code."""
import asyncio
import os
import time


def work(seconds):
    os.write(1, b"+order\n")
    time.sleep(seconds)
    os.write(1, b"-order\n")


async def work_async(seconds):
    os.write(1, b"+order\n")
    await asyncio.sleep(seconds)
    os.write(1, b"-order\n")


def seconds(query):
    return int(query.rpartition("=")[2]) / 1000


def wsgi(environ, start_response):
    work(seconds(environ["QUERY_STRING"]))
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]


async def asgi(scope, receive, send):
    if scope["type"] == "http":
        await work_async(seconds(scope["query_string"].decode()))
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"ok"})
