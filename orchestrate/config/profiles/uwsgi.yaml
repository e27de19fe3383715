process: [uwsgi, uwsgi-core, uWSGI, uwsgi_python, pyuwsgi]
role: app
# No signal drains it. With a master FIFO, writing q to that takes this stage's place.
drain: {until: answered, timeout: 30s}
terminate: INT
harmful:
  USR2: ends it with no clean-up
  HUP: reloads the workers
  TERM: reloads it and cuts its requests, unless die-on-term is set
