"""Asks real jobs why they are stuck. Runs inside tests/cluster with two hosts.

test_why.py PROGRAM SUITE, where PROGRAM is the stuck.c of MPI or of OpenSHMEM.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

JOB = Path(__file__).parent.parent / "mpi/job"
WEFT, PROGRAM = os.environ["WEFT"], sys.argv[1]
PATIENCE = 60


def run(*command):
    return subprocess.run(command, text=True, capture_output=True, timeout=PATIENCE).stdout


def eventually(attempt):
    """On a busy machine, ranks take their time to reach their waits."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return attempt()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


class Job:
    def __init__(self, scene, layout="2,2", **settings):
        self.folder = Path(tempfile.mkdtemp())
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [JOB, layout, PROGRAM, scene, self.folder / "release"], stdout=log, stderr=log,
                env={**os.environ, "TMPDIR": str(self.folder),
                     "OMPI_MCA_odls_base_sigkill_timeout": "0",
                     **{f"FI_WEFT_{name}": value for name, value in settings.items()}})

    def __enter__(self):
        self.await_log("ready")
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def log(self):
        # Open MPI says this whenever its child gets as far as starting ssh before it runs again.
        return re.sub(r".*plm:.sh: Warning: setpgid.*\n", "", (self.folder / "log").read_text())

    def await_log(self, text):
        def look():
            assert text in self.log(), f"no '{text}' in: {self.log()}"
        eventually(look)

    def ask(self, *words):
        return run(WEFT, *words, str(self.process.pid))

    def says(self, *patterns):
        """No answer on the way may claim a deadlock, unless one is expected."""
        def look():
            answer = self.ask("why")
            if "Deadlock:" in answer and not any("Deadlock" in each for each in patterns):
                raise RuntimeError(answer)
            for pattern in patterns:
                assert re.search(pattern, answer), f"no '{pattern}' in:\n{answer}{self.log()}"
        eventually(look)

    def entry_of(self, rank):
        answer = json.loads(self.ask("why", "--json"))
        assert "ranks" in answer, answer
        return answer["ranks"][rank]

    def pid_of(self, rank):
        def look():
            entry = self.entry_of(rank)
            assert entry["answered"]
            return entry["pid"]
        return eventually(look)

    def ends_well(self):
        (self.folder / "release").touch()
        assert self.process.wait(PATIENCE) == 0, self.log()


def side_by_side(check, scenes):
    """Each mostly waits for its launcher or an answer."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda item: check(*item), scenes.items()))


def check_stuck(scene, patterns):
    with Job(scene, TUNE="disagreement_hold=10min", STALL_TIMEOUT="off") as job:
        job.says(*patterns)


def check_held_up(scene, patterns):
    with Job(scene, ABORT_ON_DEADLOCK="on", TUNE="deadlock_check_interval=250ms") as job:
        job.says(*patterns)
        job.ends_well()


class Conclusions(unittest.TestCase):
    def test_jobs_that_are_stuck(self):
        side_by_side(check_stuck, {
            "ring": ["^Deadlock: rank 0 waits in MPI_Recv for rank 1, which .* rank 3, which waits "
                     "in MPI_Recv for rank 0.\n", r"rank 3 +waiting .* called from ring\n +for a "
                     "receive of 4 B from rank 0 with tag 5 on MPI_COMM_WORLD"],
            "threaded_ring": ["^Deadlock: rank 0"],
            "pair": ["^Deadlock: rank 0 waits in MPI_Waitall for rank 3, which .* rank 0.\n",
                     "ranks 1-2 +computing"],
            "wildcards": ["^Deadlock: rank 0 waits in MPI_Probe for a message from any rank",
                          "ranks 2-3 +finishing .* in MPI_Finalize"],
            "tag": ["^Near miss: rank 3 waits for tag 7117 from rank 2, and holds an unmatched "
                    "message from it with tag 7118.\nDeadlock: ", "ranks 0-2 .* in MPI_Barrier"],
            "communicator": [r'^Near miss: .* on halo\\x1b\[2J", .* tag 5 on MPI_COMM_WORLD',
                             "Deadlock: rank 3 .* rank 2, which is already finishing"],
            "skip": ["^Mismatched collectives: rank 2 is in barrier on MPI_COMM_WORLD, while "
                     r"ranks 0-1, 3 are in allreduce \(SUM, 4 B\)"],
            "roots": [r"^Mismatched .*root 3\).*different roots"],
            "operations": [r"^Mismatched .*MAX.*different operations"],
            "sizes": [r"^Mismatched collectives: rank 1 is in allreduce \(SUM, 8 B\).*sizes"],
            "crossed_locks": ["^Deadlock: rank 1 waits in .* for rank 2, which .* rank 1.\n",
                              "holding an exclusive lock on rank 1 of window table"]})

    def test_jobs_that_only_look_stuck(self):
        side_by_side(check_held_up, {
            "lock": ["^Lock or epoch: rank 0 has waited .* for a shared lock on rank 2 of window "
                     "table; rank 2 on host2 is asleep, and holds it"],
            "epoch": ["^Lock or epoch: rank 0 .* MPI_Win_complete of rank 3 on window table"],
            "asleep": ["^Straggler: rank 2 on host2 is asleep, and ranks 0-1, 3 have waited"],
            "cycle_with_wildcard": ["^Straggler: rank 3 on host2 is asleep, and ranks 0-2"],
            "cycle_with_thread": ["^Stall: .*unless another thread ends it"],
            "cycle_with_polling": ["^Stall: .*unless one that polls", "polling .* in MPI_Iprobe"]})

    def test_jobs_that_move(self):
        check_held_up("healthy", ["^Healthy"])
        with Job("uneven", STATS=(stats := tempfile.mkdtemp())) as job:
            job.says("^Straggler: rank 2 on host2 is computing, and waits")

            def look():
                frame = json.loads(job.ask("top", "--json"))
                self.assertEqual(frame["straggler"], 2)
                self.assertGreater(sum(rail["sent_bytes_per_s"] for rail in frame["rails"]), 0)
                self.assertRegex(job.ask("top"), r"\n\*    2 host2 .* computing\n +3 host2")
            eventually(look)
            job.ends_well()
        self.assertRegex(run(WEFT, "report", stats),
                         r"Waiting.*\n  rank 2 (?s:.*)\n  rank 3 +rank 2 "
                         "(?s:.*)Rank 2 on host2 held the job up")


class Faults(unittest.TestCase):
    def test_stopped_ranks_do_not_hide_those_behind_them(self):
        with Job("asleep", "4,4", TUNE="survey_fan_out=2") as job:
            stopped = [job.pid_of(1), job.pid_of(5)]
            for pid in stopped:
                os.kill(pid, signal.SIGSTOP)
            job.says("^Straggler: ranks 1, 5 are stopped", "ranks 0, 3-4, 6-7 +waiting")
            for pid in stopped:
                os.kill(pid, signal.SIGCONT)
            job.ends_well()
            self.assertNotIn("weft:", job.log())

    def test_a_rank_without_its_helper_is_seen_to_compute(self):
        with Job("computing", HELPER="off", STALL_TIMEOUT="1s") as job:
            job.says("^Straggler: rank 2 is computing", "computing, and not answering")
            job.ends_well()
            self.assertNotIn("stood still", job.log())

    def test_a_rank_that_has_gone(self):
        os.environ["OMPI_MCA_async_mpi_finalize"] = "1"
        self.addCleanup(os.environ.pop, "OMPI_MCA_async_mpi_finalize")
        with Job("communicator") as job:
            job.ask = lambda *words: run("cluster", "on", "host2", WEFT, *words)

            def has_gone():  # until then, rank 3 truly is in a deadlock with it
                assert not job.entry_of(2)["answered"]
            eventually(has_gone)
            job.says("^Straggler: ranks 0-2 are gone, and rank 3 has waited")

    def test_a_long_transfer_is_no_deadlock(self):
        run("cluster", "shape", "40mbit", "off")
        with Job("long_transfer", IFACE="rail1", ABORT_ON_DEADLOCK="on") as job:
            job.says("^Healthy")
            run("cluster", "shape", "off", "off")
            job.ends_well()

    def test_another_user_learns_nothing(self):
        if Path("/proc/self/uid_map").read_text().split()[2] == "1":
            self.skipTest("this user namespace has no other user")
        with Job("asleep", "4") as job:
            name = re.search("@(weft-why .*)", Path("/proc/net/unix").read_text())[1]
            stranger = subprocess.run(
                [sys.executable, "-c", "import os, socket, sys; os.setuid(65534); "
                 "call = socket.socket(socket.AF_UNIX); call.connect('\\0' + sys.argv[1]); "
                 "print(call.recv(1))", name], text=True, capture_output=True, timeout=PATIENCE)
            self.assertEqual(stranger.stdout, "b''\n", stranger.stderr)
            job.ends_well()

    def test_network(self):
        with Job("healthy", IFACE="rail*") as job:
            used = json.loads(job.ask("top", "--json"))["rails"]
            rail = max(used, key=lambda each: each["sent_bytes_per_s"])["name"]
            run("cluster", "cut", "host2", rail)
            job.says(f"^Network fault: a path from {rail} on host. failed")
            self.assertRegex(job.ask("top"), f"{rail} .* failed on host")
            for rail in "rail1", "rail2":
                run("cluster", "cut", "host2", rail)
            job.says("^Network fault: rank . on host1 has had no path to rank .* from rail., rail.")
            for rail in "rail1", "rail2":
                run("cluster", "mend", "host2", rail)
            job.ends_well()


class Watchdog(unittest.TestCase):
    def test_one_rank_speaks_once(self):
        with Job("tag", STALL_TIMEOUT="1s") as job, Job("tag", STALL_TIMEOUT="off") as quiet, \
                Job("computing", STALL_TIMEOUT="1s") as busy:
            job.await_log("unmatched: 4 B from rank 2 with tag 7118")
            time.sleep(2)
            self.assertEqual(job.log().count("the job has stood still"), 1)
            self.assertEqual((quiet.log(), busy.log()), ("ready\n", "ready\n"))

    def test_a_deadlock_ends_the_job(self):
        with Job("ring", ABORT_ON_DEADLOCK="on", STALL_TIMEOUT="off") as job:
            self.assertEqual(job.process.wait(PATIENCE), 70)
            self.assertEqual(job.log().count("Deadlock: rank 0"), 1)

    def test_a_mismatch_is_explained_at_once(self):
        with Job("skip", TUNE="disagreement_hold=10min", STALL_TIMEOUT="1h") as job:
            job.await_log("Mismatched collectives: rank 2 is in barrier")


class AnyRoad(unittest.TestCase):
    def test_near_miss_and_statistics_after_a_kill(self):
        stats = tempfile.mkdtemp()
        last_seen = r"4 ranks on 2 hosts(?s:.*)Last seen(?s:.*)rank 3 +waiting .* tag 7117"

        def stop_while_seen_waiting(pid):
            """A file tells of one moment, in which a busy machine may give the rank no core."""
            os.kill(pid, signal.SIGSTOP)
            try:
                self.assertRegex(run(WEFT, "report", stats), last_seen)
            except AssertionError:
                os.kill(pid, signal.SIGCONT)
                raise

        with Job("tag", STATS=stats, STALL_TIMEOUT="1s", TUNE="stats_interval=100ms") as job:
            job.says("^Near miss: rank 3 waits for tag 7117 from rank 2, .* with tag 7118",
                     "Deadlock" if os.environ["VIA"] == "pml" else "Stall: every rank")
            job.await_log("Near miss: rank 3")
            self.assertNotIn("Near miss: rank 0", job.log(), "the MPI's own barrier was blamed")
            answer = json.loads(run("cluster", "on", "host2", WEFT, "why", "--json"))
            self.assertEqual([rank["host"] for rank in answer["ranks"]],
                             ["host1", "host1", "host2", "host2"])
            eventually(lambda: stop_while_seen_waiting(answer["ranks"][3]["pid"]))
            for rank in reversed(answer["ranks"]):
                with contextlib.suppress(ProcessLookupError):  # the launcher was quicker
                    os.kill(rank["pid"], signal.SIGKILL)
        self.assertRegex(run(WEFT, "report", stats), last_seen)


class OpenSHMEM(unittest.TestCase):
    def test_waits(self):
        side_by_side(check_held_up, {
            "lock": ["^Lock or epoch: PE . has waited .* for the lock turnstile; PE 2 on host2 is "
                     "asleep, and holds it"],
            "barrier": ["^Straggler: PE 2 on host2 is asleep", "barrier on SHMEM_TEAM_WORLD"]})

    def test_a_deadlock_ends_the_job(self):
        with Job("wait", ABORT_ON_DEADLOCK="on") as job:
            self.assertEqual(job.process.wait(PATIENCE), 70)
            self.assertRegex(job.log(), "Deadlock: .* shmem_int_wait_until for go to be < -3")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
