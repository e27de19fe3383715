import os

from aiohttp import web

import work


async def order(request):
    await work.work_async(work.seconds(request.query_string))
    return web.Response(text="ok")


app = web.Application()
app.router.add_post("/order", order)
web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]))
