import os

import dramatiq
from dramatiq.brokers.redis import RedisBroker

import work

dramatiq.set_broker(RedisBroker(url=os.environ["BROKER"]))
enqueue = dramatiq.actor(work.work).send
