"""`weft doctor` and `bench` under mpirun. Each case breaks a tests/cluster of its own."""

import re
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLUSTER = Path(__file__).parents[1] / "cluster"
PRELUDE = """set -e
launch() { "$MPIEXEC" --bind-to none "$@"; }
doctor() { launch -n 1 -H host1 "$WEFT" doctor : -n 1 -H host2 "$@" "$WEFT" doctor; }
# PMIx is not instrumented: its leaks are not ours, and its threads' locks are invisible.
export OMPI_MCA_mca_base_env_list="ASAN_OPTIONS=detect_leaks=0;TSAN_OPTIONS=report_bugs=0"
pass() { OMPI_MCA_mca_base_env_list+=";$1"; }
filter() {
  cluster on host2 nft "add table ip t; add chain ip t c { type filter hook input priority 0; }
    add rule ip t c $*"
}
"""
PORTS = "pass FI_WEFT_PORTS=24000-24999"
RAIL1 = r"host1 rail1 \(10.77.1.1\) -> host2 rail1 \(10.77.1.2\): "

# Hosts, a script, the problems that it must find and no others, and a pattern in the output.
CASES = {
    "healthy": (2, f"{PORTS}; cluster decoy; launch -H host1:2,host2:2 $WEFT doctor",
                [], r"rail2 +host1 +host2\n +host1 +- +[\d.]+ .?s +[\d.]+ .?B/s\n"
                    r"(?s:.*)a job of 2 ranks ran on weft"),
    # ARP would give up just after the doctor, and a late doctor would pass on its error.
    "dead rail": (2, "for h in 1 2; do ip -n host$h link set rail1 arp off; done; "
                     "cluster cut host2 rail1; doctor", ["dead rail"], RAIL1 + "no answer"),
    "one way": (2, "filter iifname rail1 tcp flags == syn drop; doctor",
                ["one-way rail"], RAIL1),
    "all ports": (2, f"{PORTS}; filter iifname rail1 tcp dport 24000-24999 drop; doctor",
                  ["blocked ports"], RAIL1 + "no answer at port 24000 "),
    "some ports": (2, f"{PORTS}; filter tcp dport 24990-24999 reject with tcp reset; doctor",
                   ["blocked ports"], RAIL1 + "Connection refused at port 24999\n"),
    "mtu": (2, "ip -n host1 link set rail1 mtu 9000 gso_max_segs 1; "
               "ip -n host2 link set rail1 mtu 9000; doctor",
            ["a rail drops large packets"], RAIL1 + "MTU 9000 and 9000"),
    "no data": (2, "filter iifname rail1 'tcp flags & psh == psh' drop; doctor",
                ["a rail connects but carries no data"], RAIL1),
    "duplicate": (2, "ip -n host2 address add 10.77.1.1/32 dev rail2; "
                     "ip -n host2 address flush dev rail1; doctor",
                  ["duplicate address"], r"10.77.1.1 is on host1 \(rail1\) and on host2 \(rail2"),
    "down": (2, "ip -n host2 link set rail2 down; doctor",
             ["an interface is down on a network that other hosts use"], "rail2 on host2"),
    "no path": (2, "cluster cut host2 rail1; cluster cut host2 rail2; "
                   "pass FI_WEFT_IFACE=^mgmt; doctor",
                ["no path between hosts", "dead rail"], "host1 and host2\n"),
    "keys": (2, "echo secret >/run/key; doctor env FI_WEFT_KEY_FILE=/run/key",
             ["keys differ between hosts"], "'/run/key' on host2"),
    "encryption": (2, "doctor env FI_WEFT_ENCRYPT=on",
                   ["only some hosts encrypt"], "'on' on host2"),
    "warnings": (2, "ip -n host2 link set rail1 mtu 1499; doctor prlimit --nofile=200: "
                    "env FI_WEFT_CMA=off FI_WEFT_PEER_TIMEOUT=1min",
                 [], r"(?s)^(?!.*PEER_TIMEOUT).*host2 allows 200 open files"
                     r".*FI_WEFT_CMA is 'on' on host1 and 'off' on host2.*MTU 1500 and 1499"),
    "large": (10, "pass FI_WEFT_IFACE=rail1; launch -H $(seq -s, -f host%g 10) $WEFT doctor",
              [], "rail1: 80 of 80 probes got through"),
    "bench": (2, "launch -H host1,host2 $WEFT bench --time 1us",
              [], r"(?s)From host1 to host2\n.*\n +16 MiB +[\d.]+ .?s "),
}
# The other cases mostly wait. Beside them, these could keep a doctor from answering in time.
BUSY = "healthy", "large", "bench"


def run(case):
    return subprocess.run([CLUSTER, "run", str(case[0]), "bash", "-c", PRELUDE + case[1]],
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200)


class ClusterTest(unittest.TestCase):
    def test_cases(self):
        jobs = {name: run(CASES[name]) for name in BUSY}
        waiting = [name for name in CASES if name not in BUSY]
        with ThreadPoolExecutor(5) as pool:
            jobs.update(zip(waiting, pool.map(run, map(CASES.get, waiting))))
        for name, (_, _, problems, pattern) in CASES.items():
            job = jobs[name]
            with self.subTest(name):
                said = job.stdout + job.stderr
                self.assertEqual(re.findall("^Problem: (.*)", job.stdout, re.M), problems, said)
                self.assertEqual(job.returncode, 1 if problems else 0, said)
                self.assertRegex(job.stdout, pattern, said)


if __name__ == "__main__":
    status = subprocess.run([CLUSTER, "run", "1", "true"], check=False).returncode
    if status != 0:
        raise SystemExit(status)
    unittest.main()
