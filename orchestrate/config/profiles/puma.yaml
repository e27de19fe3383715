process: [puma]
role: app
drain: {signal: TERM, timeout: 35s}
terminate: TERM
harmful:
  USR2: restarts it
  USR1: restarts the workers
