process: [nats-server]
except: '\s--?(signal|sl)(\s|=)'
# TERM stops it as cleanly as INT, which its unit sends, but some versions then exit 1.
role: store
drain: none
terminate: {signal: INT, timeout: 15m}
ok_exit: 1
harmful:
  QUIT: ends it at once with a stack dump
