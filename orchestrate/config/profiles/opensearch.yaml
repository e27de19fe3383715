process: [org.opensearch.bootstrap.OpenSearch]
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
