process: [cockroach]
match: '\sstart(-single-node)?(\s|$)'
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
