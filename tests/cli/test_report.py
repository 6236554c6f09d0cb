"""`weft report` in the terminal, on good files and bad."""

import json
import os
import shutil
import unittest

from made_up_jobs import MIB, SAMPLE, ReportCase, held_up, peer, rail, stencil, worker


class ReportTest(ReportCase):
    def test_version_1_stays_readable(self):
        self.assertEqual(self.report(SAMPLE).stdout, (SAMPLE / "report.txt").read_text())

    def test_who_held_a_killed_job_up(self):
        self.save(*held_up("waiting in \033[2J"))
        self.assertRegex(self.report().stdout,
                         r"ranks 0-1, 3 +waiting in \\x1b\[2J\n  rank 2 +computing\n(?s:.*)"
                         r"\n  rank 2 +- +3 s +0.0%\n  rank 0 +rank 2 +0 ns +75.0%(?s:.*)"
                         "Rank 2 on node held the job up")

    def test_files_saved_again(self):
        forms = [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("utf-8", "\r")]
        for number, path in enumerate(SAMPLE.glob("*.json")):
            encoding, line_end = forms[number % len(forms)]
            mark = "\ufeff" if encoding == "utf-16-be" else ""
            text = mark + path.read_text().replace("\n", line_end)
            (self.directory / f"host {number}").mkdir()
            (self.directory / f"host {number}/A.JSON").write_bytes(text.encode(encoding))
        self.assertEqual(self.report().stdout, self.report(SAMPLE).stdout)

    def test_a_copy_counts_once(self):
        shutil.copytree(SAMPLE, self.directory / "copy")
        self.assertEqual(self.report(SAMPLE, self.directory).stdout, self.report(SAMPLE).stdout)

    def test_bad_files_are_named_and_the_rest_reported(self):
        self.save(worker(0, 2), worker(1, 2))
        expected = self.report().stdout
        whole = json.dumps(worker(0, 1, run=1))
        bad = [("is empty", ""), ("is not JSON", "rank,bytes\n"), ("nested", "[" * 10 ** 6),
               ("not a weft", '{"name": "package"}'), ("not a weft", "[]"),
               ("too large", " " * (16 * MIB + 1))]
        bad += [("is truncated", whole[:end]) for end in range(1, len(whole), 7)]
        bad += [(why, json.dumps({**worker(0, 1, run=1), **change})) for why, change in [
            ("version 2, which needs a newer weft", {"version": 2, "peers": None}),
            ('"rank"', {"rank": 1}), ('"size"', {"size": 1 << 40}), ('"host"', {"host": 7}),
            ('"ids"', {"ids": []}), ('"sent"', {"peers": [peer(0, -1)]}),
            ('"started_ms"', {"started_ms": 1e300}), ('"events"', {"events": {}}),
            ('"up_to"', {"sizes": [{"up_to": 1e19}]})]]
        for number, (_, text) in enumerate(bad):
            (self.directory / f"bad {number}.json").write_text(text)
        os.mkfifo(self.directory / "pipe.json")
        done = self.report(status=1)
        self.assertEqual(done.stdout, expected)
        self.assertIn("pipe.json is left out: it is not a regular file", done.stderr)
        for number, (why, _) in enumerate(bad):
            self.assertRegex(done.stderr, f"/bad {number}.json is left out: .*{why}")

    def test_missing_ranks(self):
        self.save(*(worker(rank, 2 ** 31 - 1) for rank in [1, 2, 6]))
        done = self.report(self.directory, "--html", self.directory / "page", status=1)
        self.assertIn("no file for ranks 0, 3-5, 7-2147483646 of", done.stderr)
        self.assertIn("2 MiB of this was with peers that have no file", done.stdout)

    def test_jobs_stay_apart(self):
        for run, label in enumerate([{}, {}, {"job": "7"}, {"job": "7"}, {"job": "8"}]):
            self.save(*(worker(rank, 3, run, **label) for rank in range(3)))
        self.save(*(worker(rank, 2, 9, peers=[]) for rank in range(2)))
        output = self.report().stdout
        self.assertEqual(output.count("3 ranks on 1 host"), 5)
        self.assertEqual(output.count("shared memory             30       3 MiB"), 5)
        self.assertEqual(output.count("2 ranks on 1 host"), 1)

    def test_two_workers_of_a_rank_add_up_and_reads_flow_back(self):
        first = worker(0, 2)
        second = worker(0, 2, 1, process=first["process"], peers=[peer(1, MIB, fetched=4 * MIB)])
        self.save(first, second, worker(1, 2))
        self.assertRegex(self.report().stdout, r"1 -> 0 +10 +5 MiB.*\n  0 -> 1 +20 +2 MiB")

    def test_workers_with_no_launcher(self):
        for run in range(2):
            for rank in range(2):
                self.save({name: value for name, value in worker(rank, 2, run).items()
                           if name not in ("rank", "size")})
        self.assertEqual(self.report().stdout.count("2 ranks on 1 host"), 2)

    def test_advice_only_where_it_is_called_for(self):
        loss = {"time_ms": 10 ** 12, "kind": "lost", "rail": "", "peer_host": "", "why": "gone"}
        small = [{"up_to": 8, "operations": 10 ** 6, "bytes": MIB}]
        self.save(*(worker(rank, 8) for rank in range(8)))
        self.assertNotIn("Advice", self.report().stdout)
        for advice, members in [
                ("1 MiB went over TCP between ranks of one host", {"peers": [peer(1, MIB, "tcp")]}),
                ("Rank 0 held 48 MiB", {"unexpected_peak_bytes": 48 * MIB}),
                ("Rank 0 fell 20 k messages behind", {"unexpected_peak_messages": 20000}),
                ("Rank 0 sent 8 times as much", {"peers": [peer(1, 999 * MIB)]}),
                ("crossed the network", {"host": "far", "peers": [peer(1, 999 * MIB, "tcp")]}),
                ("b carried only 1.0%", {"rails": [rail("a", 99 * MIB), rail("b", MIB)]}),
                ("256 bytes or less", {"sizes": small, "peers": [peer(1, MIB, "tcp", 0, 10 ** 6)]}),
                ("Rank 0 on node was the first to lose", {"events": [loss]})]:
            self.save(worker(0, 8, **members))
            self.assertIn(advice, self.report().stdout)

    def test_names_cannot_steer_the_terminal(self):
        self.save(worker(0, 1, host="\033[2J", program="%n\033]0;", rails=[rail("\r\033c", 1)]))
        self.assertNotRegex(self.report().stdout, "[\033\r]")

    def test_names_stay_text(self):
        self.save(worker(0, 1, host="nœud", program="größe\x9b\u202e",
                         rails=[rail("网卡", 1), rail("eth0", 1)]))
        output = self.report().stdout
        self.assertIn(r"größe\xc2\x9b\xe2\x80\xae: 1 rank", output)
        self.assertIn("nœud -> nœud", output)
        for name in "网卡", "eth0":  # each is four columns wide
            self.assertIn(f"  {name}{'1 B':>24}", output)

    def test_many_ranks(self):
        self.save(*stencil(1024))
        output = self.report().stdout
        self.assertIn("1024 ranks on 32 hosts", output)
        self.assertRegex(output, r"eth0 +9 GiB +9 GiB +75.0%")
        self.assertLess(output.count("\n"), 40)

    def test_mistakes(self):
        self.assertIn("no statistics in", self.report(status=1).stderr)
        self.assertIn("No such file", self.report(self.directory / "absent", status=1).stderr)
        self.assertIn("'--htlm'", self.report(SAMPLE, "--htlm", status=2).stderr)
        self.assertIn("cannot write /dev/full",
                      self.report(SAMPLE, "--html=/dev/full", status=1).stderr)
        self.assertIn("weft report stats", self.report("--help").stdout)


if __name__ == "__main__":
    unittest.main()
