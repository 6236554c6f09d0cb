"""Runs programs for the tests of this directory, inside tests/cluster."""

import os
import re
import subprocess
from pathlib import Path

SOURCES = Path(__file__).parent
BUILD = Path(os.environ["BUILD"])
PROGRAMS = Path(os.environ["PROGRAMS"])
SANITIZE = os.environ["WEFT_SANITIZE"]

ONE_HOST = "host1:2"
TWO_HOSTS = "host1:1,host2:1"


def run(*command, **variables):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SHMEM_", "SMA_", "LD_LIBRARY_PATH"))
    }
    return subprocess.run(
        [str(word) for word in command],
        env={**inherited, "ASAN_OPTIONS": "detect_leaks=0", "FI_WEFT_TUNE": "disagreement_hold=1ms",
             **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=50,
    )


def output_of(*command, **variables):
    result = run(*command, **variables)
    assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout


def launch(hosts, *command, **variables):
    """Runs two PEs."""
    weft_run = [BUILD / "bin/weft", "run", "--host", hosts, "--bind-to", "none", "-n", 2]
    result = run(*weft_run, "-x", "ASAN_OPTIONS", *command, **variables)
    # Open MPI says this whenever its child gets as far as starting ssh before it runs again.
    result.stderr = re.sub(r".*plm:.sh: Warning: setpgid.*\n", "", result.stderr)
    return result
