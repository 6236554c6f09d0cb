"""The headers, the library's symbols, and the ways to build a program."""

import os
import re
import shlex
import shutil
import tempfile
import unittest
from pathlib import Path

from support import BUILD, ONE_HOST, SANITIZE, SOURCES, launch, output_of, run

OSHCC = BUILD / "bin/weft-oshcc"
STRICT = ["-Wall", "-Wextra", "-Wundef", "-pedantic", "-Werror"]
FLAGS = STRICT + ([f"-fsanitize={SANITIZE}"] if SANITIZE else [])
DIALECTS = SOURCES / "dialects.c"


class Building(unittest.TestCase):
    def setUp(self):
        self.directory = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.directory)
        self.program = self.directory / "program"

    def build_and_run(self, *command):
        output_of(*command, *FLAGS, "-o", self.program)
        return output_of(self.program)

    def declared_in(self, header):
        text = output_of(OSHCC, "-E", "-P", "-include", header, "-xc", os.devnull)
        return set(re.findall(r"\b(?!__)(\w+) ?\(", re.sub(r"#pragma.*", "", text)))

    def test_the_library_exports_what_the_headers_declare(self):
        listing = output_of("nm", "-D", "--defined-only", BUILD / "lib/libweft-shmem.so")
        exported = {line.split()[2] for line in listing.splitlines()}
        plain = self.declared_in("shmem.h")
        self.assertIn("shmem_ctx_uint64_atomic_fetch_xor_nbi", plain)
        self.assertEqual(exported, plain | {"p" + name for name in plain})
        self.assertEqual(exported, self.declared_in("pshmem.h"))

    def test_c99(self):
        self.assertEqual(self.build_and_run(OSHCC, "-std=c99", DIALECTS), "ok\n")

    def test_c11_under_weft_run(self):
        self.assertEqual(self.build_and_run(OSHCC, "-std=c11", DIALECTS), "ok\n")
        result = launch(ONE_HOST, self.program)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "ok\nok\n", ""))

    @unittest.skipUnless(shutil.which("c++"), "there is no C++ compiler")
    def test_cxx(self):
        oshcxx = BUILD / "bin/weft-oshc++"
        self.assertEqual(self.build_and_run(oshcxx, "-std=c++11", "-xc++", DIALECTS), "ok\n")

    def test_a_generic_form_refuses_another_type(self):
        source = self.directory / "wrong.c"
        source.write_text("#include <shmem.h>\nvoid f(T *x) { shmem_atomic_inc(x, 0); }\n")
        self.assertEqual(run(OSHCC, "-fsyntax-only", "-DT=long", source).returncode, 0)
        self.assertNotEqual(run(OSHCC, "-fsyntax-only", "-DT=float", source).returncode, 0)

    def test_a_profiler_sees_the_programs_calls_and_no_others(self):
        output = self.build_and_run(OSHCC, SOURCES / "profiler.c")
        self.assertEqual(output, "value 5, 1 put, 1 barrier, level 2\n")

    def test_compiling_and_linking_apart(self):
        output_of(OSHCC, *FLAGS, "-c", DIALECTS, "-o", self.directory / "main.o")
        self.assertEqual(self.build_and_run(OSHCC, self.directory / "main.o"), "ok\n")

    def test_showme(self):
        words = shlex.split(output_of(OSHCC, "--showme", "a b;.c", WEFT_CC="mpicc -O2"))
        include = f"-I{BUILD.resolve()}/include/weft"
        self.assertEqual(words[:4], ["mpicc", "-O2", include, "a b;.c"])
        self.assertEqual(words[4:], shlex.split(output_of(OSHCC, "--showme:link")))
        self.assertEqual([include], shlex.split(output_of(OSHCC, "--showme:compile")))
        self.assertNotIn("-lweft-shmem", output_of(OSHCC, "--showme", "-c", "a.c"))

    def test_an_install_works_after_a_move(self):
        first, moved = self.directory / "first", self.directory / "moved here"
        output_of(os.environ["CMAKE"], "--install", BUILD / "src/shmem", "--prefix", first)
        first.rename(moved)
        self.assertEqual(self.build_and_run(moved / "bin/weft-oshcc", DIALECTS), "ok\n")
        self.assertIn(str(moved), output_of("ldd", self.program))

    def test_pkg_config(self):
        query = ["pkg-config", "--cflags", "--libs", "weft-shmem"]
        flags = shlex.split(output_of(*query, PKG_CONFIG_PATH=str(BUILD / "lib/pkgconfig")))
        self.assertEqual(self.build_and_run(os.environ["WEFT_CC"], DIALECTS, *flags), "ok\n")


if __name__ == "__main__":
    unittest.main()
