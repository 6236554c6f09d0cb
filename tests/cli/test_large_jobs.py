"""weft why and weft top on made-up jobs. Runs inside tests/cluster, where there is no other job."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import sys
import termios
import unittest

WEFT, MOCK = os.environ["WEFT"], sys.argv[1]


def weft(*words):
    return subprocess.run([WEFT, *words], text=True, capture_output=True, timeout=60)


class LargeJobs(unittest.TestCase):
    def start(self, scene, ranks):
        job = subprocess.Popen([MOCK, scene, str(ranks)], stdout=subprocess.PIPE)
        self.addCleanup(lambda: (job.kill(), job.communicate()))
        self.assertEqual(job.stdout.readline(), b"ready\n")
        return job

    def test_thousands_of_ranks_fit_a_screen_and_names_stay_text(self):
        self.start("ring", 4096)
        answer = weft("why").stdout
        self.assertRegex(answer, "^Deadlock: rank 0 waits in MPI_Recv for rank 1, .*"
                                 "and so on through 4096 ranks back to rank 0")
        self.assertRegex(answer, r"ranks 0-4095 .* called from exchange\\x1b\[2J\\xff\n"
                                 ".*from the rank 1 above with various tags on MPI_COMM_WORLD")
        self.assertLess(answer.count("\n"), 10)

    def test_a_malformed_status_is_no_answer(self):
        self.start("malformed", 4)
        answer = json.loads(weft("why", "--json").stdout)
        self.assertEqual((answer["conclusion"], answer["findings"][0]["ranks"]), ("no-answer", [3]))

    def test_another_wire_version_is_refused(self):
        self.start("newer", 1)
        self.assertIn("wire version", weft("why").stderr)

    def test_choosing_a_job(self):
        self.assertIn("no job of yours is running", weft("why").stderr)
        first, second = self.start("ring", 2), self.start("uneven", 3)
        listing = weft("why")
        self.assertEqual((listing.returncode, listing.stdout.count("mock-job")), (2, 2))
        self.assertEqual({job["job"] for job in json.loads(weft("top", "--json").stdout)["jobs"]},
                         {first.pid, second.pid})
        self.assertIn("Straggler: rank 2 on node000", weft("why", str(second.pid)).stdout)
        self.assertIn("no job of yours on this host is 'other'", weft("why", "other").stderr)

    def test_top_fits_the_terminal_and_restores_it(self):
        self.start("uneven", 1024)
        terminal, line = pty.openpty()
        fcntl.ioctl(line, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        mode = termios.tcgetattr(line)
        with subprocess.Popen([WEFT, "top", "--interval", "100ms"], stdin=line, stdout=line,
                              env={**os.environ, "TERM": "xterm"}) as top:
            shown = b""
            while shown.count(b"\033[H") < 2:
                shown += os.read(terminal, 65536)
            os.write(terminal, b"q")
            while b"\033[?1049l" not in shown:
                shown += os.read(terminal, 65536)
        self.assertEqual((top.returncode, termios.tcgetattr(line)), (0, mode))
        frame = re.sub(r"\033\[[0-9?]*.", "", shown.decode().split("\033[H")[1]).splitlines()
        self.assertLess(len(frame), 24)
        self.assertLessEqual(max(map(len, frame)), 80)
        self.assertRegex("\n".join(frame), r"straggler: rank 682(?s:.*)\neth0 .* 5\d% #####\.+  up"
                                           r"(?s:.*)STATE\n\*  682 node010 ")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
