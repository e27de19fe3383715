process: [resque]
match: '^resque-[\d.]+: '
role: app
drain: {signal: QUIT, timeout: 15m}
terminate: {signal: TERM, limit: 0}
jobs: '^resque-[\d.]+: Processing '
harmful:
  USR1: kills the job in hand and takes the next
