"""The environment variables of the specification, and those of launchers."""

import os
import re
import resource
import unittest

from support import ONE_HOST, PROGRAMS, SANITIZE, TWO_HOSTS, launch, run

PROGRAM = PROGRAMS / "heap_size"
MIB, GIB = 2**20, 2**30
VERSION = f"weft {os.environ['WEFT_VERSION']}, OpenSHMEM 1.6\n"


class Environment(unittest.TestCase):
    def assert_heap_size(self, size, **variables):
        result = run(PROGRAM, size, size + 2 * MIB, size, **variables)
        self.assertEqual((result.stdout.split(), result.stderr), (["room", "full", "room"], ""))

    @unittest.skipIf(SANITIZE, "a sanitizer's shadow memory is not lazy")
    def test_the_default_heap_is_large_and_lazy(self):
        self.assert_heap_size(4 * GIB)
        self.assertLess(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, GIB / 4)

    @unittest.skipIf(SANITIZE, "a sanitizer's shadow memory does not fit the limits")
    def test_the_default_heap_fits_the_limits(self):
        limits = [f"--as={2 * GIB}", f"--as={GIB}", "--fsize=1000000000", f"--fsize={64 * MIB}"]
        for limit in limits:
            with self.subTest(limit):
                result = launch(ONE_HOST, "prlimit", limit, PROGRAM, 128 * MIB)
                self.assertEqual((result.stdout.split(), result.stderr), (["room"] * 2, ""))

    def test_the_smallest_heap_holds_for_all(self):
        on_one_pe = f'[ $PMIX_RANK = 0 ] || exec prlimit --fsize={GIB} "$@"; exec "$@"'
        result = launch(ONE_HOST, "sh", "-c", on_one_pe, "sh", PROGRAM, GIB + MIB, GIB // 2)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(sorted(result.stdout.split()), ["full", "full", "room", "room"])

    @unittest.skipIf(SANITIZE, "a sanitizer's shadow memory does not fit the limits")
    def test_a_given_size_is_never_reduced(self):
        result = run("prlimit", f"--fsize={GIB}", PROGRAM, 2 * GIB, SHMEM_SYMMETRIC_SIZE="2G")
        self.assertEqual((result.stdout, result.stderr), ("room\n", ""))
        result = run("prlimit", f"--as={GIB}", PROGRAM, SHMEM_SYMMETRIC_SIZE="2G")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "SHMEM_SYMMETRIC_SIZE.*ulimit -v")

    def test_sizes(self):
        sizes = {"20m": 20 * MIB, "3.5M": 7 * MIB // 2, ".25g": GIB // 4, "8192kB": 8 * MIB}
        sizes |= {" 6 MiB": 6 * MIB, "5000000": 5000000, "3e6": 3000000}
        for text, size in sizes.items():
            with self.subTest(text):
                self.assert_heap_size(size, SHMEM_SYMMETRIC_SIZE=text)

    def test_the_deprecated_name_gives_way(self):
        self.assert_heap_size(8 * MIB, SMA_SYMMETRIC_SIZE="8M")
        self.assert_heap_size(4 * MIB, SMA_SYMMETRIC_SIZE="8M", SHMEM_SYMMETRIC_SIZE="4M")

    def test_wrong_sizes(self):
        causes = dict.fromkeys(["lots", "-1G", "12x", "1.2.3", "nan", "M"], "not a size")
        for text, cause in {**causes, "99999T": "too large"}.items():
            with self.subTest(text):
                result = run(PROGRAM, SHMEM_SYMMETRIC_SIZE=text)
                self.assertEqual(result.returncode, 1)
                self.assertIn(f"shmem_init: SHMEM_SYMMETRIC_SIZE={text} is {cause}", result.stderr)

    def test_a_full_heap_is_full_everywhere_and_one_pe_speaks(self):
        variables = ["-x", "SHMEM_SYMMETRIC_SIZE=4M", "-x", "SHMEM_VERSION=1"]
        result = launch(TWO_HOSTS, *variables, PROGRAM, 8 * MIB, 4 * MIB)
        self.assertEqual((result.returncode, result.stderr), (0, VERSION))
        self.assertEqual(sorted(result.stdout.split()), ["full", "full", "room", "room"])

    def test_info(self):
        text = run(PROGRAM, SHMEM_INFO="").stderr
        self.assertIn(VERSION, text)
        names = {"SHMEM_SYMMETRIC_SIZE", "SHMEM_VERSION", "SHMEM_INFO", "SHMEM_DEBUG"}
        self.assertLess(names, set(re.findall(r"^\w+", text, re.MULTILINE)))

    def test_debug(self):
        self.assertIn("weft", launch(TWO_HOSTS, PROGRAM, SHMEM_DEBUG="1").stderr)

    def test_a_launcher_without_pmix_is_refused(self):
        result = run(PROGRAM, PMI_SIZE="2")
        self.assertEqual(result.returncode, 1)
        self.assertIn("PMI_SIZE=2 shows a launcher without PMIx", result.stderr)


if __name__ == "__main__":
    unittest.main()
