process: [sidekiq]
role: app
drain: {signal: TSTP, until: idle, timeout: 15m}
terminate: {signal: TERM, timeout: 30s, limit: 25s}
# The title is rewritten only every few seconds, and "stopping" shows that this one is newer than the signal.
idle: '\[0 of \d+ busy\].* stopping'
jobs: '\[(\d+) of \d+ busy\]'
