import os

import tornado

import work


class Order(tornado.web.RequestHandler):
    async def post(self):
        await work.work_async(work.seconds(self.request.query))
        self.write("ok")


tornado.web.Application([("/order", Order)]).listen(int(os.environ["PORT"]), "127.0.0.1")
tornado.ioloop.IOLoop.current().start()
