process: [gunicorn, gunicorn.app.wsgiapp]
role: app
drain: {signal: TERM, timeout: 35s, limit: 30s}
terminate: QUIT
harmful:
  USR2: starts a second master
  HUP: reloads the configuration
