"""A mistake ends the job, with the routine, the argument and the cause."""

import unittest

from support import ONE_HOST, PROGRAMS, TWO_HOSTS, launch, run

PROGRAM = PROGRAMS / "mistakes"
OUTSIDE = "called before shmem_init, or after shmem_finalize"
AT = r"\(0x[0-9a-f]+\)"
PRIVATE = f"{AT} is not symmetric"

MESSAGES = {
    "early-put": f"shmem_long_p: {OUTSIDE}",
    "early-atomic": f"shmem_long_atomic_fetch_inc: {OUTSIDE}",
    "early-wait": f"shmem_long_wait_until: {OUTSIDE}",
    "early-query": f"shmem_my_pe: {OUTSIDE}",
    "early-malloc": f"shmem_malloc: {OUTSIDE}",
    "early-barrier": f"shmem_barrier_all: {OUTSIDE}",
    "early-quiet": f"shmem_quiet: {OUTSIDE}",
    "early-lock": f"shmem_set_lock: {OUTSIDE}",
    "early-finalize": f"shmem_finalize: {OUTSIDE}",
    "late-put": f"shmem_long_p: {OUTSIDE}",
    "thread-level": r"shmem_init_thread: requested \(9\) is not one of",
    "stack-put": f"shmem_long_put: dest {PRIVATE}",
    "stack-get": f"shmem_long_g: source {PRIVATE}",
    "stack-strided": f"shmem_long_iput: dest {PRIVATE}",
    "stack-atomic": f"shmem_long_atomic_add: dest {PRIVATE}",
    "stack-signal": f"shmem_signal_set: sig_addr {PRIVATE}",
    "stack-wait": f"shmem_long_wait_until: ivar {PRIVATE}",
    "stack-test": f"shmem_long_test_any: ivars {PRIVATE}",
    "stack-lock": f"shmem_set_lock: lock {PRIVATE}",
    "null": r"shmem_long_p: dest \(\(nil\)\) is not symmetric",
    "constant": f"shmem_long_p: dest {AT} is read-only",
    "overrun": f"shmem_putmem: dest {AT} with {2**40} bytes runs past the end",
    "strided-overrun": f"shmem_long_iget: source {PRIVATE}",
    "misaligned": f"shmem_long_atomic_fetch_inc: dest {AT} is not aligned",
    "pe-high": r"shmem_long_p: pe \(\d\) is out of range: the job has PEs 0 to \d",
    "pe-negative": r"shmem_long_atomic_fetch: pe \(-1\) is out of range",
    "pe-strided": r"shmem_long_iget: pe \(1\) is out of range",
    "pe-quiet": r"shmem_pe_quiet: pe \(1\) is out of range",
    "pe-context": r"shmem_ctx_long_p: pe \(1\) is out of range: the context's team has PEs 0 to 0",
    "context": "shmem_ctx_long_p: ctx is SHMEM_CTX_INVALID",
    "nelems": rf"shmem_long_put: nelems \({2**61 + 1}\) is more than memory can hold",
    "stride": r"shmem_long_iput: 2 steps of dst \(\d+\) reach beyond all memory",
    "cmp": r"shmem_long_test: cmp \(0\) is not one of",
    "sig-op": r"shmem_long_put_signal: sig_op \(0\) is neither",
    "alignment": r"shmem_align: alignment \(24\) is not a power of two",
    "free-inside": f"shmem_free: ptr {AT} is not a block",
    "free-twice": f"shmem_free: ptr {AT} .* has been freed",
    "lock-twice": f"shmem_set_lock: lock {AT} is already held",
    "unlock": f"shmem_clear_lock: lock {AT} is not held",
}


class Mistakes(unittest.TestCase):
    def assert_fails(self, result, message):
        self.assertNotEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stderr, message)

    def test_no_mistake_no_message(self):
        for result in run(PROGRAM), launch(TWO_HOSTS, PROGRAM):
            self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_each_is_named(self):
        for name, message in MESSAGES.items():
            with self.subTest(name):
                result = run(PROGRAM, name)
                self.assert_fails(result, message)
                self.assertEqual(result.returncode, 1)

    def test_output_is_not_lost(self):
        self.assertEqual(run(PROGRAM, "null").stdout, "output so far\n")

    def test_one_pes_mistake_ends_the_others(self):
        for hosts, name in (ONE_HOST, "stack-put"), (TWO_HOSTS, "pe-high"):
            with self.subTest(name):
                self.assert_fails(launch(hosts, PROGRAM, name), f"PE 1: {MESSAGES[name]}")

    def test_leaving_without_finalize(self):
        result = launch(ONE_HOST, PROGRAM, "no-finalize")
        self.assert_fails(result, "PE 1 exited with status 0 without calling shmem_finalize")

    def test_a_death_ends_the_job(self):
        self.assert_fails(launch(TWO_HOSTS, PROGRAM, "death"),
                          r"PE 1 is lost|rank 1 .*\ssignal 9")

    def test_global_exit_gives_the_job_its_status(self):
        self.assertEqual(run(PROGRAM, "global-exit").returncode, 42)
        self.assertEqual(launch(TWO_HOSTS, PROGRAM, "global-exit").returncode, 42)


if __name__ == "__main__":
    unittest.main()
