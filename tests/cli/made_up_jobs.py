"""Statistics files of jobs that never ran, for the tests of `weft report`."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SAMPLE = Path(__file__).parent / "statistics-v1"
MIB = 1 << 20


def worker_id(run, rank):
    return f"{run:08x}{rank:08x}"


def peer(rank, sent, transport="shm", run=0, operations=10, fetched=0):
    return {"id": worker_id(run, rank), "transport": transport, "operations": operations,
            "sent": sent, "fetched": fetched}


def worker(rank, size, run=0, **members):
    """By default it sends a MiB to the next rank."""
    return {
        "format": "weft-statistics", "version": 1, "program": "app", "host": "node",
        "process": worker_id(run, rank), "ids": [worker_id(run, rank)], "rank": rank, "size": size,
        "started_ms": 10 ** 12 + run * 5000, "ended_ms": 10 ** 12 + run * 5000 + 2000,
        "unexpected_messages": 0, "unexpected_peak_messages": 0, "unexpected_peak_bytes": 0,
        "replays": 0, "replayed_bytes": 0, "failovers": 0, "lost_peers": 0, "events_dropped": 0,
        "peers": [peer((rank + 1) % size, MIB, run=run)],
        "sizes": [{"up_to": MIB, "operations": 10, "bytes": MIB}], "rails": [], "events": [],
        **members}


def rail(name, sent):
    return {"name": name, "mbit_per_s": 10000, "sent": sent, "received": sent}


def held_up(last):
    """Four ranks that were killed while they waited for rank 2."""
    return [worker(rank, 4, complete=False, last="computing" if rank == 2 else last,
                   waited_us=0 if rank == 2 else 1500000,
                   waits=[] if rank == 2 else [{"id": worker_id(0, 2), "time_us": 1000000}])
            for rank in range(4)]


def stencil(size):
    """A three-dimensional halo exchange with 32 ranks on each host."""
    return [worker(rank, size, host=f"node{rank // 32}",
                   rails=[rail("eth0", 9 * MIB), rail("eth1", 3 * MIB)],
                   peers=[peer(other, sent, "shm" if other // 32 == rank // 32 else "tcp")
                          for hop, sent in [(1, 16 * MIB), (8, 4 * MIB), (128, MIB)]
                          for other in [(rank + hop) % size, (rank - hop) % size]])
            for rank in range(size)]


class ReportCase(unittest.TestCase):
    def setUp(self):
        self.directory = Path(tempfile.mkdtemp(prefix="weft's stats "))
        self.addCleanup(shutil.rmtree, self.directory)

    def save(self, *workers):
        for each in workers:
            (self.directory / f"{each['ids'][0]}.json").write_text(json.dumps(each))

    def report(self, *words, status=0):
        done = subprocess.run([os.environ["WEFT"], "report", *(words or [self.directory])],
                              env={**os.environ, "TZ": "UTC"}, text=True, capture_output=True,
                              timeout=20)
        self.assertEqual(done.returncode, status, done.stderr)
        return done
