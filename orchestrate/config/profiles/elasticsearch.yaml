process: [org.elasticsearch.bootstrap.Elasticsearch]
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
