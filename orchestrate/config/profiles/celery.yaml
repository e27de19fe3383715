process: [celery]
# The word after the global options is the command, and "worker" may also be an app's or a node's name.
match: '^\[celeryd: |celery(\s+(-[Ab]|--(app|broker|result-backend|loader|config|workdir))\s+\S+|\s+(-[Ab]\S+|-[qC]+|--\S+=\S*|--(quiet|no-color|skip-checks)))*\s+worker(\s|$)'
role: app
drain: {signal: TERM, timeout: 15m}
terminate: {signal: QUIT, limit: 0}
jobs: children
harmful:
  HUP: restarts the worker
