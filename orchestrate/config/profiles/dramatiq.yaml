process: [dramatiq, dramatiq-gevent]
role: app
# The first TERM lets the jobs finish, and the second ends its workers.
drain: {signal: TERM, timeout: 15m}
terminate: TERM
harmful:
  HUP: restarts the workers
