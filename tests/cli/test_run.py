"""`weft run` from a relocated install, with launchers that only report how they were called."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

OPEN_MPI_4 = "mpiexec (OpenRTE) 4.1.4"
OPEN_MPI_5 = "mpirun (Open MPI) 5.0.11"
MPICH = "HYDRA build details:"
AWKWARD = ["", "two words", "it's", '"$HOME"', "`id`;*", "a\nb", "~", "--dry-run", "\\"]


class RunTest(unittest.TestCase):
    def setUp(self):
        self.prefix = Path(tempfile.mkdtemp(prefix="weft's place ")).resolve()
        self.addCleanup(shutil.rmtree, self.prefix)
        self.bin = self.prefix / "bin"
        self.provider = self.prefix / "lib/libfabric/libweft-fi.so"
        self.bin.mkdir()
        self.provider.parent.mkdir(parents=True)
        self.provider.touch()
        shutil.copy(os.environ["WEFT"], self.bin)
        self.install(OPEN_MPI_5)

    def script(self, name, body):
        (self.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.bin / name).chmod(0o755)

    def install(self, version, name="mpirun", device="ch4:ucx ofi"):
        self.script(name, f'[ "$1" != --version ] || {{ echo "{version}"; exit; }}\n'
                    'printf "%s\\0" "$@"; /usr/bin/env >&2; exit ${STATUS:-0}')
        self.script("mpichversion", f'echo "MPICH Device:    {device}"')

    def execute(self, *command, **env):
        return subprocess.run(command, env={"PATH": str(self.bin), **env}, text=True,
                              capture_output=True, timeout=20)

    def launched(self, job):
        self.assertEqual(job.returncode, 0, job.stderr)
        env = dict(line.split("=", 1) for line in job.stderr.splitlines()
                   if line.startswith(("FI_", "OMPI_", "MPIR_")))
        return job.stdout.split("\0")[:-1], env

    def launch(self, *words, **env):
        return self.launched(self.execute("weft", "run", *words, **env))

    def refused(self, reason, *words, **env):
        job = self.execute("weft", *words, **env)
        self.assertIn(job.returncode, (1, 2), words)
        self.assertEqual(job.stdout, "")
        self.assertIn(reason, job.stderr)

    def test_help_and_version(self):
        self.assertEqual(self.execute("weft", "--version").stdout,
                         f"weft {os.environ['WEFT_VERSION']}\n")
        self.assertIn("run ", self.execute("weft", "--help").stdout)
        self.assertIn("--dry-run", self.execute("weft", "run", "--help").stdout)

    def test_wrong_usage(self):
        self.refused("usage")
        self.refused("no command 'walk'", "walk")
        self.refused("did you mean 'weft run'?", "rnu")
        self.refused("no program", "run", "--dry-run")
        self.refused("--mpirun needs", "run", "--mpirun")

    def test_open_mpi_exports_to_each_program(self):
        for version in OPEN_MPI_4, OPEN_MPI_5:
            self.install(version)
            words, env = self.launch("-n", "1", "a", ":", "b", FI_WEFT_CMA="off")
            self.assertEqual(env, {
                "FI_PROVIDER": "weft", "FI_PROVIDER_PATH": str(self.provider.parent),
                "OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "ofi", "OMPI_MCA_osc": "rdma,sm",
                "OMPI_MCA_btl": "ofi,self", "OMPI_MCA_osc_rdma_btls": "ofi",
                "OMPI_MCA_osc_rdma_priority": "20",
                "OMPI_MCA_mtl_ofi_provider_include": "weft", "FI_WEFT_CMA": "off"})
            exports = words[:2 * len(env)]
            self.assertEqual(set(exports), {"-x", *env})
            self.assertEqual(words, [*exports, "-n", "1", "a", ":", *exports, "b"])

    def test_mpich_gets_global_variables(self):
        self.install(MPICH)
        words, env = self.launch("a", ":", "b", FI_WEFT_IFACE="eth*, ib0")
        self.assertEqual(env, {
            "FI_PROVIDER": "weft", "FI_PROVIDER_PATH": str(self.provider.parent),
            "MPIR_CVAR_CH4_NETMOD": "ofi", "MPIR_CVAR_NOLOCAL": "1", "FI_WEFT_IFACE": "eth*, ib0"})
        self.assertEqual(dict(zip(words[1:-3:3], words[2:-3:3])), env)
        self.assertEqual(words[-3:], ["a", ":", "b"])

    def test_arguments_and_status_pass_through(self):
        arguments = ["--oversubscribe", "app", "--mca", "pml", "ob1", *AWKWARD]
        self.assertEqual(self.launch(*arguments)[0][-len(arguments):], arguments)
        self.assertEqual(self.execute("weft", "run", "app", STATUS="42").returncode, 42)

    def test_dry_run_is_a_script_for_the_same_job(self):
        for version in OPEN_MPI_5, MPICH:
            self.install(version)
            env = {"FI_WEFT_KEY_FILE": "~/it's $mine"}
            script = self.execute("weft", "run", "--dry-run", "app", *AWKWARD, **env).stdout
            self.assertEqual(self.launched(self.execute("/bin/sh", "-c", script)),
                             self.launch("app", *AWKWARD, **env))

    def test_stats_directory_is_absolute(self):
        for given, meant in ("my stats", f"{os.getcwd()}/my stats"), ("/stats", "/stats"):
            self.assertEqual(self.launch("--stats", given, "app")[1]["FI_WEFT_STATS"], meant)

    def install_component(self):
        version = os.environ.get("WEFT_OPEN_MPI_VERSION")
        if not version:
            self.refused("built without", "run", "--via", "pml", "app")
            self.skipTest("the direct component was not built")
        self.install(f"mpirun (Open MPI) {version}")
        self.script("ompi_info", "echo 'path:pkglibdir:/their components'")
        component = self.prefix / "lib/openmpi/mca_pml_weft.so"
        component.parent.mkdir()
        component.touch()
        return component

    def test_component_is_chosen_where_it_fits(self):
        ours, path = self.install_component().parent, "OMPI_MCA_mca_base_component_path"
        words, env = self.launch("app")
        self.assertEqual((env["OMPI_MCA_pml"], env["OMPI_MCA_osc"], env[path]),
                         ("weft", "rdma,sm", f"{ours}:/their components"))
        self.assertIn(path, words)
        self.assertEqual(self.launch("app", **{path: "/mine"})[1][path], f"{ours}:/mine")
        self.assertEqual(self.launch("--via=provider", "app")[1]["OMPI_MCA_pml"], "cm")
        self.assertEqual(self.launch("app", OMPI_MCA_pml="cm")[1]["OMPI_MCA_pml"], "cm")
        self.refused("--via provider", "run", "--mca", "pml", "cm", "app")
        self.refused("pml or provider", "run", "--via", "air", "app")

    def test_component_that_does_not_fit(self):
        component = self.install_component()
        for reason, spoil in (("ompi_info", (self.bin / "ompi_info").unlink),
                              ("is missing", component.unlink),
                              ("was built for", lambda: self.install(OPEN_MPI_4 + "0")),
                              ("Open MPI alone", lambda: self.install(MPICH))):
            spoil()
            self.refused(reason, "run", "--via", "pml", "app")
            self.assertNotEqual(self.launch("app")[1].get("OMPI_MCA_pml"), "weft")

    def test_choice_of_launcher(self):
        self.install(MPICH, "mpiexec")
        self.assertIn("-x", self.launch("app")[0])
        self.assertIn("-genv", self.launch("--mpirun", "mpiexec", "app")[0])
        self.assertIn("-genv", self.launch(f"--mpirun={self.bin}/mpiexec", "app")[0])
        (self.bin / "mpirun").unlink()
        self.assertIn("-genv", self.launch("app")[0])
        (self.bin / "mpiexec").unlink()
        self.refused("no mpirun or mpiexec", "run", "app")
        self.refused("no program 'other'", "run", "--mpirun", "other", "app")

    def test_unfit_mpi(self):
        self.install("Some MPI 1.0")
        self.refused("Some MPI 1.0", "run", "app")
        for device in "ch4:ucx", "ch3:nemesis:ofi":
            self.install(MPICH, device=device)
            self.refused(device, "run", "app")

    def test_missing_provider(self):
        self.provider.unlink()
        self.refused(str(self.provider), "run", "app")

    def test_settings_are_checked(self):
        self.refused('FI_WEFT_CMA="maybe" is not valid; it accepts on or off', "run", "app",
                     FI_WEFT_CMA="maybe")
        job = self.execute("weft", "run", "app", FI_WEFT_PORT="1")
        self.assertEqual(job.returncode, 0)
        self.assertIn("did you mean FI_WEFT_PORTS?", job.stderr)

    def test_environment_that_deselects_weft(self):
        self.refused("FI_PROVIDER=tcp", "run", "app", FI_PROVIDER="tcp")
        self.refused("OMPI_MCA_pml=ucx", "run", "app", OMPI_MCA_pml="ucx")
        self.refused("OMPI_MCA_mtl=^psm2,ofi", "run", "app", OMPI_MCA_mtl="^psm2,ofi")
        self.refused("OMPI_MCA_btl=self,tcp", "run", "app", OMPI_MCA_btl="self,tcp")
        self.install(MPICH)
        self.refused("MPIR_CVAR_NOLOCAL=0", "run", "app", MPIR_CVAR_NOLOCAL="0")

    def test_environment_that_permits_weft_is_narrowed(self):
        for value in "", "^ucx", "ob1,cm":
            self.assertEqual(self.launch("app", OMPI_MCA_pml=value)[1]["OMPI_MCA_pml"], "cm")

    def test_one_sided_operations_may_go_as_messages(self):
        self.assertEqual(self.launch("app", OMPI_MCA_osc="pt2pt")[1]["OMPI_MCA_osc"], "pt2pt,sm")
        self.launch("--mca", "osc", "sm,pt2pt", "app")
        self.refused("OMPI_MCA_osc=ucx", "run", "app", OMPI_MCA_osc="ucx")

    def test_options_that_deselect_weft(self):
        for options in ("--mca pml ob1", "-n 2 --unheard-of -gmca mtl psm2", "--mca pml ^ucx",
                        "--prtemca a b -x FI_PROVIDER=tcp", "-x HOME a : -x OMPI_MCA_pml=ucx",
                        "--mca opal_common_ofi_provider_include tcp", "--mca osc ucx",
                        "--mca btl self", "--mca btl ofi,tcp"):
            self.refused("off weft", "run", *options.split(), "app")
        self.refused("--app", "run", "--app", "file")
        self.launch("--mca", "pml", "cm", "--mca", "btl", "self,ofi", "-x", "FI_PROVIDER", "app")
        self.install(MPICH)
        for options in "-genv FI_PROVIDER tcp", "-n 1 -env MPIR_CVAR_CH4_NETMOD=ucx":
            self.refused("off weft", "run", *options.split(), "app")


if __name__ == "__main__":
    unittest.main()
