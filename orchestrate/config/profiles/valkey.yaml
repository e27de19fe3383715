process: [valkey-server, valkey-check-rdb, valkey-check-aof, valkey-rdb-bgsave, valkey-aof-rewrite, valkey-rdb-to-replicas, valkey-module-fork]
except: '^\S*valkey-check-(rdb|aof)(\s|$)'
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
harmful:
  USR1: ends it without saving
  QUIT: ends it without saving
