process: [mysqld, mariadbd, mysqld-debug]
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
harmful:
  USR2: ends it without a clean shutdown
