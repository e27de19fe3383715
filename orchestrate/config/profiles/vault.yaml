process: [vault]
match: '^\S+ server(\s|$)'
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
harmful:
  QUIT: ends it at once with a stack dump
