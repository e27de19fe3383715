"""actor.py ROLE NAME [COMMAND]: one process of a tree, which knows nothing of softstop.

It runs the shell command as its child. It writes "NAME up" and later "NAME done" to the file "ledger", and no work
ends before the file "go" is there.
"""
import os, signal, socket, subprocess, sys, time

role, name = sys.argv[1:3]
terms = 0


def record(what):
    with open("ledger", "a") as ledger:
        ledger.write(f"{name} {what}\n")


def until(condition):
    while not condition():
        time.sleep(0.005)


def work():
    until(lambda: os.path.exists("go"))


def on_term(*_):
    global terms
    terms += 1
    if terms > 1:
        os._exit(1)
    record("asked")


if role in ("worker", "server", "forwarder", "client", "broker", "leaver"):
    signal.signal(signal.SIGTERM, on_term)
if role in ("server", "broker", "client", "shipper", "listener"):
    address = os.environ.get("ADDRESS", "0")
    family, address = (socket.AF_INET, ("127.0.0.1", int(address))) if address.isdigit() else (socket.AF_UNIX, address)
    sock = socket.socket(family)
    if role == "client":
        sock.connect(address)
    else:
        sock.bind(address)
        sock.listen()
child = subprocess.Popen("exec " + sys.argv[3], shell=True) if len(sys.argv) > 3 and role != "leaver" else None
record("up")

if role in ("job", "listener"):  # TERM ends it at once
    work()
elif role == "careless":  # a worker with no shutdown code
    signal.pause()
elif role in ("worker", "server"):  # finishes its job and saves; a second TERM means now
    until(lambda: terms)
    work()
    if child and child.wait():
        sys.exit(1)
    print(name, "saving", flush=True)
elif role == "waiter":  # the same, with a job in hand
    child.wait()
elif role == "leaver":  # runs its command only on TERM, and does not wait
    until(lambda: terms)
    subprocess.Popen("exec " + sys.argv[3], shell=True, start_new_session="DETACH" in os.environ)
    os._exit(0)
elif role == "sleeper":  # a job that uses no CPU
    time.sleep(4)
elif role == "forwarder":  # passes TERM on and does not wait
    until(lambda: terms)
    child.terminate()
elif role in ("formatter", "shipper"):
    sys.stdin.read()
    work()
elif role == "client":  # publishes its last job on TERM
    until(lambda: terms)
    work()
    sock.sendall(b"job")
    if sock.recv(2) != b"ok":
        sys.exit(1)
elif role == "broker":
    peer = sock.accept()[0]
    peer.setblocking(False)
    record("connected")
    while not terms:
        try:
            if peer.recv(3):
                peer.sendall(b"ok")
        except BlockingIOError:
            pass
        time.sleep(0.005)
record("done")
