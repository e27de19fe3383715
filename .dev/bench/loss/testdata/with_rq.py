import os

import redis
import rq


def enqueue(seconds):
    rq.Queue(connection=redis.from_url(os.environ["BROKER"])).enqueue("work.work", seconds)
