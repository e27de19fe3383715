process: [kafka.Kafka, io.confluent.support.metrics.SupportedKafka]
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
