process: [minio]
match: '\sserver(\s|$)'
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
