process: [envoy, envoy-static]
role: proxy
# No signal drains it, and TERM closes every connection at once.
drain: {until: answered, timeout: 30s}
terminate: TERM
