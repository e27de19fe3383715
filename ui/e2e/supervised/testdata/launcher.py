"""Runs its arguments as a child, and exits a moment after it. If the file "stay" is there, it lives on."""
import os
import subprocess
import sys
import time

code = subprocess.call(sys.argv[1:])
time.sleep(600 if os.path.exists("stay") else 0.3)
sys.exit(code)
