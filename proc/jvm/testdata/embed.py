"""Embeds the JVM at argv[1] with the options that follow, and takes QUIT as an order to exit."""
import ctypes as c
import os
import signal
import sys


class Option(c.Structure):
    _fields_ = [("text", c.c_char_p), ("extra", c.c_void_p)]


class Arguments(c.Structure):
    _fields_ = [("version", c.c_int), ("count", c.c_int), ("options", c.POINTER(Option)), ("lenient", c.c_bool)]


options = [Option(text.encode()) for text in sys.argv[2:]]
arguments = Arguments(0x10008, len(options), (Option * len(options))(*options))
vm, env = c.c_void_p(), c.c_void_p()
if c.CDLL(sys.argv[1]).JNI_CreateJavaVM(c.byref(vm), c.byref(env), c.byref(arguments)) != 0:
    sys.exit("no JVM")
signal.signal(signal.SIGQUIT, lambda *_: os._exit(1))
print("ready", flush=True)
while True:
    signal.pause()
