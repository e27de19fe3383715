"""A server that knows nothing of softstop: app.py PORT [notify] [extend] [job]

It writes each stop signal to its ledger. At the first it closes its port, waits while the file "hold" is there, and
writes "saved". It exits with the code in the file "code".
"""
import os
import signal
import socket
import subprocess
import sys
import time

got = []


def record(word):
    with open("ledger", "a") as ledger:
        print(word, file=ledger)


def notify(message):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.sendto(message.encode(), os.environ["NOTIFY_SOCKET"])


def on_signal(number, _):
    record(signal.Signals(number).name[3:])
    got.append(number)


for stop in signal.SIGTERM, signal.SIGINT, signal.SIGUSR1:
    signal.signal(stop, on_signal)
job = subprocess.Popen(["sh", "-c", "read line"], stdin=subprocess.PIPE) if "job" in sys.argv else None
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
listener.settimeout(0.02)
if "notify" in sys.argv:
    notify("READY=1")
while not got:
    try:
        listener.accept()[0].close()
    except TimeoutError:
        pass
listener.close()
if "notify" in sys.argv:
    notify("STOPPING=1\nSTATUS=Saving 3 carts\x1b[2J")
while os.path.exists("hold"):
    if "extend" in sys.argv:
        notify("EXTEND_TIMEOUT_USEC=20000000")
    time.sleep(0.05)
if job:
    job.communicate(b"finish\n")
    record("job" if job.returncode == 0 else "lost")
record("saved")
sys.exit(int(open("code").read()) if os.path.exists("code") else 0)
