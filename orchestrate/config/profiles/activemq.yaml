process: [activemq.jar, org.apache.activemq.console.Main]
# The same jar is its command line tool.
match: '\s(start|console)(\s|$)'
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
