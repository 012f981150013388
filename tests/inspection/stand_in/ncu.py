"""Stands in for `ncu`. It reads no counters: it runs the program, or fails as $STAND_IN says."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

fault = os.environ.get("STAND_IN", "")
options = dict(each.partition("=")[::2] for each in sys.argv[1:] if each.startswith("--"))
program = [each for each in sys.argv[1:] if not each.startswith("--")]

if "--version" in options:
    time.sleep(60 * (fault == "silent"))
    release = "2024.1.1" if fault == "old" else "2025.3.1"
    title = "NVIDIA (R) Nsight Compute Command Line Profiler"
    print("17.1.3" if fault == "namesake" else f"{title}\nVersion {release}.0 (build 1)")
    sys.exit()
if fault == "crashes":
    os.kill(os.getpid(), signal.SIGKILL)
if fault == "no driver":
    print("==ERROR== Nsight Compute failed to connect to the CUDA driver.")
    sys.exit(1)
time.sleep(60 * (fault == "hangs first"))
status = subprocess.call(program, close_fds=False)
time.sleep(60 * (fault == "hangs last"))
if fault == "forbidden":
    Path(options["--log-file"]).write_text(
        "==PROF== Connected to process 1\n==ERROR== ERR_NVGPUCTRPERM - The user does not have "
        "permission to access NVIDIA GPU Performance Counters on the target device 0.\n"
    )
elif fault != "no report":
    Path(options["--export"]).write_text(json.dumps(options))
sys.exit(status)
