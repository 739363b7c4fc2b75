"""What the benchmarks share: where prune is, and how to run it and its peers."""

import os
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
PRUNE = SCRIPTS.parents[1] / "build/bin/prune"
# A benchmark reports a poor model as it does a good one.
WROTE_A_MODEL = 0, 3


def run(
    *command: object, check: bool = True, quiet: bool = True
) -> subprocess.CompletedProcess[str]:
    """Captures the output. With `check`, a failure ends the script with the command's message."""
    words = [str(word) for word in command]
    environment = os.environ | {"GLOG_minloglevel": "2"} if quiet else None
    result = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if check and result.returncode not in WROTE_A_MODEL:
        sys.exit(f"{' '.join(words)} failed:\n{result.stderr[-1000:]}")
    return result


def peak_gigabytes(*command: object) -> float:
    """Runs a command with its progress shown, and returns the most memory that it held."""
    words = [str(word) for word in command]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in WROTE_A_MODEL:
        sys.exit(f"{' '.join(words)} failed")
    return usage.ru_maxrss * 1024 / 1e9
