process: [haproxy]
role: proxy
drain: {signal: USR1, timeout: 30s}
terminate: TERM
harmful:
  USR2: reloads the configuration
