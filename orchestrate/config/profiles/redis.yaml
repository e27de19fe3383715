process: [redis-server, redis-check-rdb, redis-check-aof, redis-rdb-bgsave, redis-aof-rewrite, redis-rdb-to-slaves, redis-module-fork]
# Packages make the server a link to one of the check tools.
except: '^\S*redis-check-(rdb|aof)(\s|$)'
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
harmful:
  USR2: ends it without saving
  USR1: ends it without saving
  QUIT: ends it without saving
