process: [unicorn, unicorn_rails]
role: app
drain: {signal: QUIT, timeout: 65s, limit: 60s}
terminate: TERM
harmful:
  USR2: starts a second master
  HUP: reloads the configuration
