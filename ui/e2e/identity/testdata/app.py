"""A service for the tests, with these arguments:

  port=N    listen there            bare     without SO_REUSEADDR
  save=F    on TERM close the port, and exit once the file F exists
  drop      give up root            daemon   fork, and let the parent exit
  chdir     leave the folder        wait=F   listen only once the file F exists
"""
import os, signal, socket, sys, time

options = dict((arg + "=").split("=")[:2] for arg in sys.argv[1:])


def until(path):
    while not os.path.exists(path):
        time.sleep(0.02)


def stop(*_):
    if "save" in options:
        server.close()
        until(options["save"])
    os._exit(0)


signal.signal(signal.SIGTERM, stop)
with open(__file__) as source:
    release = source.readlines()[-1].strip()
print("up", os.getpid(), release, flush=True)
if "wait" in options:
    until(options["wait"])
if "port" in options:
    server = socket.socket()
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, "bare" not in options)
    server.bind(("127.0.0.1", int(options["port"])))
    server.listen()
if "drop" in options:
    os.setgid(65534)
    os.setuid(65534)
if "daemon" in options and os.fork():
    os._exit(0)
if "chdir" in options:
    os.chdir("/")
while "port" in options:
    server.accept()[0].close()
while True:
    signal.pause()
# release 1
