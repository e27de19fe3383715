process: [traefik]
except: '^\S+ (healthcheck|version)(\s|$)'
role: proxy
# After TERM it cuts its requests at its own graceTimeOut, 10 s unless that is set, so they are waited for first.
drain: {timeout: 30s}
terminate: {signal: TERM, timeout: 5m}
harmful:
  QUIT: ends it at once with a stack dump
