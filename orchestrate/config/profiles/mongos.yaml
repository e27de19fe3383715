process: [mongos]
# It holds no data, but the apps must stop first. After TERM it stays up for 15 s, so that its clients can move.
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
