# Saved with a BOM and CRLF.
x-slow: &slow {timeout: 1.5}
services:
  init: {process: " init.py ", drain: *slow, terminate: none, kill: Never}
  logs: {port: 53/udp, role: PROXY, drain: [sigusr1, {exec: "true"}], terminate: [INT, 15]}
  web@2: {match: 'web.*2', user: nobody, profile: none, drain: {until: no-connections}, ready: {exec: test -e up}}
  a.b_c: {pidfile: run/a.pid, process: python3, start: "python3 a.py & echo $! > run/a.pid", env: {N: 010, HOME: ~/x}}
  one: {process: server.js, start: node server.js, dir: one}
  two: {process: server.js, start: node server.js, dir: two, drain: {http: "DELETE http://127.0.0.1:9/x"}}
