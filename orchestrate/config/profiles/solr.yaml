# Solr runs as Jetty.
process: [start.jar]
match: '\s-Dsolr\.(solr\.home|install\.dir)='
except: '\s--stop(\s|$)'
role: store
drain: none
terminate: {signal: TERM, timeout: 15m}
