"""`weft info`, `bench` and `doctor` on host1 of tests/cluster, and what all commands share."""

import contextlib
import json
import os
import pty
import subprocess
import tempfile
import unittest
from pathlib import Path

WEFT = os.environ["WEFT"]
COMPLETION = Path(__file__).parents[2] / "share/bash-completion/completions/weft"
COMMANDS = "run", "info", "doctor", "bench", "report"


def execute(*command, stdout=subprocess.PIPE, **env):
    return subprocess.run(command, env={**os.environ, **env}, text=True, timeout=150,
                          stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE)


class HostTest(unittest.TestCase):
    def output(self, *command, **env):
        job = execute(*command, **env)
        self.assertEqual(job.returncode, 0, job.stderr)
        return job.stdout

    def refused(self, reason, *command, **env):
        job = execute(*command, **env)
        self.assertNotEqual(job.returncode, 0)
        self.assertEqual(job.stdout, "")
        self.assertIn(reason, job.stderr)

    def test_every_command_checks_the_settings_and_has_help(self):
        for command in COMMANDS:
            self.refused("FI_WEFT_PORTS=", WEFT, command, FI_WEFT_PORTS="9-1")
            self.assertIn("usage", self.output(WEFT, command, "--help", FI_WEFT_PORTS="9-1"))
        for command in COMMANDS[1:]:
            self.refused("--jason", WEFT, command, "--jason")
        self.refused("--time takes", WEFT, "bench", "--time", "soon")
        self.refused("without PMIx", WEFT, "doctor", PMI_SIZE="2")

    def test_info(self):
        env = {"FI_WEFT_IFACE": "^mgmt", "FI_WEFT_KEY_FILE": os.fsdecode(b"\x1b[2J\xff")}
        info = json.loads(self.output(WEFT, "info", "--json", **env))
        interfaces = {entry["name"]: entry for entry in info["interfaces"]}
        self.assertEqual({name for name in interfaces if interfaces[name]["used"]},
                         {"rail1", "rail2"})
        self.assertIn("FI_WEFT_IFACE", interfaces["mgmt"]["reason"])
        self.assertEqual([interfaces["rail1"][key] for key in ("address", "prefix", "mtu")],
                         ["10.77.1.1", 24, 1500])
        settings = {entry["name"]: entry["value"] for entry in info["settings"]}
        self.assertEqual((settings["FI_WEFT_IFACE"], settings["FI_WEFT_CMA"]), ("^mgmt", "on"))
        page = self.output(WEFT, "info", **env)
        self.assertIn("10.77.1.1/24", page)
        self.assertIn(r"FI_WEFT_KEY_FILE = \x1b[2J\xff", page)
        self.assertNotIn("\x1b", page)

    def test_info_shows_the_tuning(self):
        env = {"FI_WEFT_TUNE": "spin_time=0.2ms"}
        table = json.loads(self.output(WEFT, "info", "--tuning", "--json", **env))["tuning"]
        self.assertEqual([(entry["name"], entry["value"]) for entry in table if entry["set"]],
                         [("spin_time", "200us")])
        page = self.output(WEFT, "info", "--tuning", **env)
        self.assertIn("spin_time = 200us (default: ", page)
        for entry in table:
            self.assertIn(entry["reason"], page)

    def test_colour_on_a_terminal(self):
        for no_color, expected in ("", True), ("1", False):
            ours, theirs = pty.openpty()
            execute(WEFT, "doctor", PATH="", stdout=theirs, NO_COLOR=no_color, TERM="xterm")
            os.close(theirs)
            output = b""
            with contextlib.suppress(OSError):  # a terminal's output ends with EIO
                while piece := os.read(ours, 4096):
                    output += piece
            os.close(ours)
            self.assertEqual(b"\x1b" in output, expected)

    def test_key_is_private_and_a_weak_one_does_not_encrypt(self):
        bench = WEFT, "bench", "--time", "1us"
        with tempfile.TemporaryDirectory() as directory:
            key, other = Path(directory, "key"), Path(directory, "other")
            env = {"FI_WEFT_KEY_FILE": str(key), "FI_WEFT_ENCRYPT": "on"}
            self.output(WEFT, "key", key)
            self.output(WEFT, "key", other)
            secret = key.read_text()
            self.assertNotEqual(secret, other.read_text())
            self.assertEqual(key.stat().st_mode & 0o777, 0o600)
            self.refused("File exists", WEFT, "key", key)
            self.assertEqual(key.read_text(), secret)
            self.output(*bench, **env)
            key.chmod(0o640)
            self.refused("others have access", *bench, **env)
            key.chmod(0o600)
            key.write_text("short")
            self.refused("shorter than 32 bytes", *bench, **env)
            self.output(*bench, FI_WEFT_KEY_FILE=str(key))

    def test_completion(self):
        def complete(*words):
            script = ('. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); '
                      '_weft "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"')
            return self.output("bash", "-c", script, COMPLETION, WEFT, *words).split()

        self.assertEqual(complete("do"), ["doctor"])
        self.assertEqual(complete("info", "--j"), ["--json"])
        self.assertEqual(complete("run", "--v"), ["--via"])
        self.assertEqual(complete("run", "--via", "pr"), ["provider"])

    def test_doctor_alone(self):
        self.assertIn("10.77.2.1", self.output(WEFT, "doctor"))
        job = execute(WEFT, "doctor", FI_WEFT_IFACE="absent0")
        self.assertEqual(job.returncode, 1)
        self.assertIn("weft cannot start", job.stdout)

    def test_doctor_tries_the_mpi(self):
        self.assertIn("Warning: no MPI job was tried", self.output(WEFT, "doctor", PATH=""))
        launcher = Path(os.environ["TMPDIR"], "mpirun")
        for body, reason in [("echo ------; echo no such luck; exit 3", "status 3. no such luck"),
                             ("true", "status 0"),
                             ("yes ranks in the job: 1 | head -2", "took itself for the whole")]:
            launcher.write_text('#!/bin/sh\n[ $1 != --version ] || exec echo "(Open MPI) 4"\n'
                                + body)
            launcher.chmod(0o755)
            job = execute(WEFT, "doctor", "--mpirun", launcher)
            self.assertEqual(job.returncode, 1)
            self.assertIn(reason, job.stdout)

    def test_bench_alone(self):
        rows = json.loads(self.output(WEFT, "bench", "--json", "--time", "1us"))
        self.assertEqual([row["bytes"] for row in rows], [4**power for power in range(13)])
        for row in rows:
            self.assertGreater(row["latency_us"], 0)
            self.assertAlmostEqual(
                row["bytes_per_second"] / row["messages_per_second"] / row["bytes"], 1, places=3)


if __name__ == "__main__":
    unittest.main()
