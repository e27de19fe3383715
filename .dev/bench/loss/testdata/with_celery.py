import os

import celery

import work

app = celery.Celery(broker=os.environ["BROKER"])
job = app.task(name="job")(work.work)
enqueue = job.delay
