"""What a job leaves on its rails, before and after a failover. Runs inside tests/cluster."""

import os
import select
import socket
import subprocess
import sys
import threading
import unittest
from pathlib import Path

JOB = Path(__file__).parent / "job"
STOP = Path("/run/cluster/tmp/stop")
CHECKS = sys.argv[1]
WORDS = {b"message!", b"put-put!", b"atomics!", b"collect!", b"host1\0\0\0"}
EVERY_PROTOCOL = socket.htons(3)


class Capture(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.seen, self.size, self.is_done = set(), 0, False
        self.sockets = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW, EVERY_PROTOCOL)
                        for _ in range(2)]
        for own, rail in zip(self.sockets, ("rail1", "rail2")):
            own.bind((rail, 0))

    def run(self):
        while not self.is_done:
            for own in select.select(self.sockets, [], [], 0.05)[0]:
                packet = own.recv(1 << 17)
                self.size += len(packet)
                self.seen |= {word for word in WORDS - self.seen if word in packet}
        for own in self.sockets:
            own.close()


class CaptureTest(unittest.TestCase):
    def capture(self, encrypt, await_enough):
        STOP.unlink(missing_ok=True)
        capture = Capture()
        capture.start()
        env = {**os.environ, "FI_WEFT_ENCRYPT": encrypt, "FI_WEFT_IFACE": "rail*",
               "FI_WEFT_LOG": "info"}
        with subprocess.Popen([JOB, "1,1", CHECKS, "known_payload"], env=env, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
            await_enough(job.stdout, capture)
            STOP.touch()
            said = job.stdout.read()
        self.assertEqual(job.returncode, 0, said)
        capture.is_done = True
        capture.join()
        return capture

    def test_payloads_show_in_the_clear(self):
        def until_seen(lines, capture):
            self.assertTrue(any(capture.seen >= WORDS - {b"host1\0\0\0"} for _ in lines))

        self.capture("off", until_seen)

    def test_nothing_shows_with_encryption(self):
        def through_failover(lines, capture):
            def await_traffic():
                enough = capture.size + 4_000_000
                self.assertTrue(any(capture.size > enough for _ in lines))

            self.assertTrue(any("from rail1 is up" in line for line in lines))
            await_traffic()
            subprocess.run(["cluster", "cut", "host2", "rail1"], check=True)
            self.assertTrue(any("carrying on from rail2" in line for line in lines))
            await_traffic()
            subprocess.run(["cluster", "mend", "host2", "rail1"], check=True)

        self.assertEqual(self.capture("on", through_failover).seen, set())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
