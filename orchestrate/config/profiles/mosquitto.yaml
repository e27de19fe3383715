process: [mosquitto]
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
harmful:
  QUIT: ends it without saving its messages
