"""The page of `weft report --html` in headless Chromium. Runs inside tests/cluster."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
import unittest

from made_up_jobs import SAMPLE, ReportCase, held_up, rail, stencil, worker

HOSTILE = "</script><img src=x onerror=document.title=1><!--é"

# What a reader sees and does. It is appended to the page, with an expression to evaluate.
PROBE = """<script>
const node = (id) => document.getElementById(id), text = (id) => node(id).innerText;
const heat = node("heat");
function pixel(x, y) { // through a copy: the browser warns of repeated reads from one canvas
  const pen = document.createElement("canvas").getContext("2d");
  pen.drawImage(heat, -Math.round(x * heat.width), -Math.round(y * heat.height));
  return [...pen.getImageData(0, 0, 1, 1).data];
}
function point(type, x, y) {
  const box = heat.getBoundingClientRect();
  heat.dispatchEvent(new MouseEvent(type,
    { clientX: box.left + x * box.width, clientY: box.top + y * box.height }));
  return text("cell");
}
function choose(id, value) {
  node(id).value = value;
  node(id).dispatchEvent(new Event("change"));
}
document.body.append(Object.assign(document.createElement("output"),
  { textContent: JSON.stringify(%s) }));
</script>"""


class PageTest(ReportCase):
    def see(self, expression, source=None, *flags):
        page = self.directory / "page.html"
        self.report(source or self.directory, "--html", page)
        page.write_text(page.read_text("utf-8") + PROBE % expression, "utf-8")
        browser = subprocess.run(
            ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             *(["--no-sandbox"] if os.geteuid() == 0 else []), *flags, "--window-size=1280,1000",
             f"--user-data-dir={self.directory}/profile", "--enable-logging=stderr", "--dump-dom",
             page.as_uri()], encoding="utf-8", capture_output=True, timeout=120, check=True)
        shutil.rmtree(self.directory / "profile", ignore_errors=True)
        self.assertNotIn(":CONSOLE", browser.stderr)
        return json.loads(html.unescape(re.search("<output>(.*)</output>", browser.stdout)[1]))

    def test_who_held_a_killed_job_up(self):
        self.save(*held_up(HOSTILE))
        last_seen, waiters, advice = self.see('["last-seen", "waiters", "advice"].map(text)')
        self.assertIn(HOSTILE, last_seen)
        self.assertRegex(waiters,
                         r"rank 2 \(node\)\s+0.0%\s+3 s(?s:.*)rank 0 \(node\)\s+75(.0)?%\s+rank 2")
        self.assertIn("Rank 2 on node held the job up", advice)

    def test_real_job_in_light_and_dark(self):
        probe = """[text("title"), text("rails"), text("faults"), point("pointermove", 0.6, 0.1),
            document.querySelectorAll(".lane .failover").length, pixel(0.01, 0.01),
            pixel(0.26, 0.01), getComputedStyle(document.body).backgroundColor]"""
        title, rails, faults, cell, marks, idle, busy, background = self.see(probe, SAMPLE)
        self.assertEqual(title, "mpi-soak: 4 ranks on 2 hosts")
        self.assertRegex(rails, r"rail1\s+[\d.]+%(?s:.*)rail2")
        self.assertRegex(faults, r"rail1 to host. failed over")
        self.assertRegex(cell, r"From rank 0 \(host1\) to rank 2 \(host2\): [\d.]+ MiB")
        self.assertGreater(marks, 0)
        self.assertEqual((idle[3], busy[3]), (0, 255))
        *_, dark_busy, dark_background = self.see(probe, SAMPLE,
                                                  "--blink-settings=preferredColorScheme=0")
        self.assertNotEqual(dark_background, background)
        self.assertGreater(sum(dark_busy), sum(busy))

    def test_many_ranks_zoom_to_single_pairs(self):
        self.save(*stencil(1024))
        whole, *_, single, fits = self.see("""[point("pointermove", 0.003, 0.003),
            point("click", 0, 0), point("click", 0, 0), point("pointermove", 1.5 / 32, 0.5 / 32),
            document.documentElement.scrollWidth <= innerWidth]""")
        self.assertEqual(whole, "From ranks 0–7 to ranks 0–7: 224 MiB, 140 operations")
        self.assertEqual(single, "From rank 0 (node0) to rank 1 (node0): 16 MiB, 10 operations")
        self.assertTrue(fits)

    def test_names_stay_text_and_jobs_apart(self):
        event = {"time_ms": 10 ** 12, "kind": HOSTILE, "rail": HOSTILE, "peer_host": HOSTILE,
                 "why": HOSTILE}
        self.save(worker(0, 1, program=HOSTILE, job=HOSTILE, host=HOSTILE, events=[event],
                         rails=[rail(HOSTILE, 1)]), worker(0, 1, run=1))
        latest, _, texts, images = self.see("""[text("title"), choose("job", 0),
            ["title", "subtitle", "rails", "pairs", "timeline", "faults"].map(text),
            document.images.length]""")
        self.assertEqual((latest, images), ("app: 1 rank on 1 host", 0))
        for text in texts:
            self.assertIn(HOSTILE, text)


if __name__ == "__main__":
    if not shutil.which("chromium"):
        sys.exit("chromium is not on PATH")
    unittest.main()
