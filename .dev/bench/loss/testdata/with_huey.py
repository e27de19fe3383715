import os

import huey

import work

queue = huey.RedisHuey(url=os.environ["BROKER"])
enqueue = queue.task()(work.work)
