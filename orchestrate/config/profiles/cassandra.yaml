process: [org.apache.cassandra.service.CassandraDaemon]
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
