process: [clickhouse-server, clickhouse, clickhouse-watchdog, clickhouse-keeper]
# The server and its clients are one executable.
match: '^\S*clickhouse(-| +)(server|keeper|watchd\w*)(\s|$)'
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
