process: [beam.smp, beam]
match: '\s-s rabbit boot(\s|$)'
role: store
drain: none
terminate:
  # rabbitmqctl talks to the default node, which need not be the target.
  exec: test "$(rabbitmqctl eval 'os:getpid().')" = "\"$SOFTSTOP_PID\"" && rabbitmqctl shutdown
  timeout: 15m
harmful:
  QUIT: halts the Erlang VM at once
  USR1: halts the Erlang VM with a crash dump
