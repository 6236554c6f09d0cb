"""FI_WEFT_STATS in real jobs. Runs inside tests/cluster with two hosts."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

JOB = Path(__file__).parent.parent / "mpi/job"
TRAFFIC, SOAK = sys.argv[1:3]
LARGE, SMALL, BURST = 1000000, 3000, 50  # as in known_traffic.c
OVERHEAD = 4096  # the MPI's own messages


class StatisticsTest(unittest.TestCase):
    def setUp(self):
        self.directory = Path(tempfile.mkdtemp()) / "new place/stats"
        self.env = {**os.environ, "FI_WEFT_STATS": str(self.directory), "FI_WEFT_IFACE": "rail*"}

    def execute(self, *command):
        return subprocess.run(command, env=self.env, text=True, capture_output=True, timeout=120)

    def files(self):
        return [json.loads(path.read_text("utf-8")) for path in self.directory.iterdir()]

    def report(self):
        report = self.execute(os.environ["WEFT"], "report", self.directory)
        self.assertEqual((report.returncode, report.stderr), (0, ""))
        return report.stdout

    def test_counts_are_exact(self):
        job = self.execute(JOB, "2,1", TRAFFIC)
        self.assertEqual(job.returncode, 0, job.stderr)
        files = self.files()
        rank_of = {file["ids"][0]: file["rank"] for file in files}
        for rank, transport, payload in [(0, "shm", LARGE + BURST * SMALL), (1, "tcp", 2 * LARGE),
                                         (2, "tcp", 3 * LARGE)]:
            own = [file for file in files if file["rank"] == rank]
            peers = [peer for file in own for peer in file["peers"]
                     if rank_of[peer["id"]] == (rank + 1) % 3]
            self.assertEqual({peer["transport"] for peer in peers}, {transport})
            self.assertIn(sum(peer["sent"] for peer in peers) - payload, range(OVERHEAD))
            self.assertIn({"up_to": 1 << 20, "operations": rank + 1, "bytes": (rank + 1) * LARGE},
                          [size for file in own for size in file["sizes"]])
        for way in "sent", "received":
            self.assertGreater(sum(rail[way] for file in files for rail in file["rails"]),
                               5 * LARGE)
        self.assertGreaterEqual(
            max(file["unexpected_peak_messages"] for file in files if file["rank"] == 1), BURST)
        self.assertEqual({(file["size"], file["failovers"], file["replays"], file["lost_peers"],
                           file["complete"]) for file in files}, {(3, 0, 0, 0, True)})
        self.assertRegex(self.report(), r"3 ranks on 2 hosts(?s:.*)\n  2 -> 0 .* 2.86 MiB .* tcp")
        self.assertIn("encryption over TCP was " + os.environ.get("FI_WEFT_ENCRYPT", "off"),
                      self.report())
        if os.environ["VIA"] == "pml":
            self.assertRegex(self.report(), r"Collectives.*\n  allreduce +20 +160 B +[0-9.]+ .?s\n")

    def test_exit_without_closing_and_awkward_names(self):
        self.execute(JOB, "1", "bash", "-c", 'exec -a "$1" "$0" exit', TRAFFIC,
                     os.fsdecode('é'.encode() + b"\xff\xed\xa0\x80"))
        self.assertEqual({file["program"] for file in self.files()}, {"é" + 4 * "\ufffd"})
        self.execute(JOB, "1", "bash", "-c", 'exec -a "$1" "$0" exit', TRAFFIC, '"\\\t')
        self.assertIn('"\\\t', {file["program"] for file in self.files()})
        self.assertEqual(self.report().count("1 rank on 1 host"), 2)

    def test_unwritable_directory_fails_the_start(self):
        self.env["FI_WEFT_STATS"] = "/proc"
        job = self.execute(JOB, "1", TRAFFIC)
        self.assertNotEqual(job.returncode, 0)
        self.assertIn("FI_WEFT_STATS: cannot write in /proc", job.stderr)

    def test_failover(self):
        stop = Path(tempfile.mkdtemp()) / "stop"
        with subprocess.Popen([JOB, "1,1", SOAK, stop], env={**self.env, "FI_WEFT_LOG": "info"},
                              text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
            said = ""
            while "ready\n" not in said or "from rail1 is up" not in said:
                line = job.stdout.readline()
                self.assertTrue(line, said)
                said += line
            self.execute("cluster", "cut", "host2", "rail1")
            self.assertTrue(any("carrying on" in line for line in job.stdout))
            stop.touch()
            self.assertIn("verified_messages", job.stdout.read())
        self.execute("cluster", "mend", "host2", "rail1")
        self.assertEqual({(event["kind"], event["rail"]) for file in self.files()
                          for event in file["events"]},
                         {("up", "rail1"), ("up", "rail2"), ("failover", "rail1")})
        self.assertRegex(self.report(), r"failovers: [1-9](?s:.*)The path from rail1 on host")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
