"""`weft run` and `env` from a relocated install, with launchers that only echo their call."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

OPEN_MPI_4 = "mpiexec (OpenRTE) 4.1.4"
OPEN_MPI_5 = "mpirun (Open MPI) 5.0.11"
MPICH = "HYDRA build details:"
INTEL = "Intel(R) MPI Library for Linux* OS, Version 2021.17 Build 20251009"
GATHER = "PMIX_MCA_pmdl_ompi_include_envars"
OSC_RDMA = {"OMPI_MCA_osc": "rdma,sm", "OMPI_MCA_btl": "ofi,self", "OMPI_MCA_osc_rdma_btls": "ofi",
            "OMPI_MCA_osc_rdma_priority": "20"}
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
                   if line.startswith(("FI_", "OMPI_", "MPIR_", "I_MPI_", "PMIX_", "SLURM_MPI")))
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
                "OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "ofi",
                "OMPI_MCA_mtl_ofi_provider_include": "weft", "FI_WEFT_CMA": "off",
                **({GATHER: "OMPI_*,FI_PROVIDER*,FI_WEFT_*", **OSC_RDMA} if version == OPEN_MPI_5
                   else {"OMPI_MCA_osc": "pt2pt,sm", "OMPI_MCA_btl": "self"})})
            exports = words[:2 * len(env)]
            self.assertEqual(set(exports), {"-x", *env})
            self.assertEqual(words, [*exports, "-n", "1", "a", ":", *exports, "b"])

    def test_mpich_gets_global_variables(self):
        self.install(MPICH)
        words, env = self.launch("a", ":", "b", FI_WEFT_IFACE="eth*, ib0")
        self.assertEqual(env, {
            "FI_PROVIDER": "weft", "FI_PROVIDER_PATH": str(self.provider.parent),
            "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_WEFT_IFACE": "eth*, ib0"})
        self.assertEqual(dict(zip(words[1:-3:3], words[2:-3:3])), env)
        self.assertEqual(words[-3:], ["a", ":", "b"])
        self.assertIn("MPIR_CVAR_NOLOCAL", self.launch("a", MPIR_CVAR_NOLOCAL="1")[0])

    def test_intel_mpi(self):
        self.install(INTEL)
        words, env = self.launch("app")
        self.assertEqual(env, {"FI_PROVIDER": "weft", "FI_PROVIDER_PATH": str(self.provider.parent),
                               "I_MPI_OFI_PROVIDER": "weft", "I_MPI_FABRICS": "ofi"})
        self.assertEqual(dict(zip(words[1::3], words[2::3])), env)
        self.assertEqual(self.launch("app", I_MPI_FABRICS="shm:ofi")[1]["I_MPI_FABRICS"], "shm:ofi")
        self.refused("I_MPI_FABRICS=shm ", "run", "app", I_MPI_FABRICS="shm")
        self.refused("off weft", "run", "-genv", "I_MPI_OFI_PROVIDER", "psm3", "app")

    def test_srun(self):
        self.install("slurm", "srun")
        srun = "--mpirun", "srun"
        given = ["-n4", "--label", "app", "--export", "NONE", *AWKWARD]
        words, env = self.launch(*srun, *given)
        self.assertEqual((words, env["SLURM_MPI_TYPE"], env["FI_PROVIDER"]),
                         (given, "pmix", "weft"))
        self.install(MPICH)
        ours = "FI_PROVIDER_PATH,FI_PROVIDER,MPIR_CVAR_CH4_NETMOD"
        self.assertEqual(self.launch(*srun, "app")[1]["SLURM_MPI_TYPE"], "pmi2")
        self.assertEqual(self.launch(*srun, "app", SLURM_MPI_TYPE="x")[1]["SLURM_MPI_TYPE"], "x")
        self.assertEqual(self.launch(*srun, "app", SLURM_EXPORT_ENV="NONE")[0],
                         [f"--export={ours}", "app"])
        self.assertEqual(
            self.launch(*srun, *"-n 1 --export A=1 a : --export=ALL,B=2 b".split())[0],
            ["-n", "1", f"--export=A=1,{ours}", "a", ":", "--export=ALL,B=2", "b"])
        self.refused("off weft", "run", *srun, "--export=ALL,FI_PROVIDER=tcp", "app")
        (self.bin / "mpirun").unlink()
        self.refused("load the program's MPI", "run", *srun, "app")

    def after_env(self, script, options="", **env):
        return self.execute("/bin/sh", "-c", f'eval "$(weft env {options})"; {script}', **env)

    def test_env_is_read_back_by_a_shell(self):
        key = "~/it's $mine"
        once = self.launched(self.after_env("mpirun", FI_WEFT_KEY_FILE=key))[1]
        self.assertEqual((once["FI_WEFT_KEY_FILE"], once["FI_PROVIDER_PATH"]),
                         (key, str(self.provider.parent)))
        self.assertEqual(self.launched(self.after_env("mpirun", **once))[1], once)
        self.assertEqual(self.launch("app", **once)[1]["OMPI_MCA_pml"], "cm")

    def test_env_leaves_an_encrypted_job_no_other_transport(self):
        env = self.launched(self.after_env("mpirun", FI_WEFT_ENCRYPT="on"))[1]
        self.assertEqual((env["OMPI_MCA_pml"], env["FI_PROVIDER"]), ("cm", "weft"))

    def test_refusal_of_env_stops_a_script(self):
        for options, env, reason in [("", {"FI_PROVIDER": "tcp"}, "off weft"),
                                     ("", {"FI_WEFT_CMA": "maybe"}, "not valid"),
                                     ("--mpirun absent", {}, "no program"),
                                     ("--format csv", {}, "sh, module or mca")]:
            job = self.after_env("echo carried on", options, **env)
            self.assertNotEqual(job.returncode, 0)
            self.assertEqual(job.stdout, "")
            self.assertIn(reason, job.stderr)
        self.assertIn("\nerror ", self.execute("weft", "env", "--format=module",
                                               FI_PROVIDER="tcp").stdout)
        self.refused("semicolon", "env", "--format=mca", FI_WEFT_STATS="a;b")
        self.install(MPICH)
        self.refused("only Open MPI", "env", "--format=mca")

    def test_settings_file(self):
        def settings(**env):
            info = json.loads(self.execute("weft", "info", "--json", **env).stdout)
            return {each["name"][len("FI_WEFT_"):]: (each["value"], each["origin"], each["line"])
                    for each in info["settings"]}

        file = self.prefix / "etc/weft.conf"
        file.parent.mkdir()
        file.write_text("# ours\nFI_WEFT_CMA=off\nFI_WEFT_PORTS=1-9\nFI_WEFT_LOGG=info\n")
        seen = settings(FI_WEFT_PORTS="80", FI_WEFT_CMA="")
        self.assertEqual([seen[name] for name in ("CMA", "PORTS", "LOG")], [
            ("off", "file", 2), ("80", "environment", None), ("warn", "default", None)])
        page = self.execute("weft", "info")
        self.assertIn(f"FI_WEFT_CMA = off (from {file}:2;", page.stdout)
        self.assertIn(f"{file}:4: FI_WEFT_LOGG is not a setting", page.stderr)
        self.assertEqual(settings(FI_WEFT_CONFIG="/dev/null")["CMA"][0], "on")
        passed = self.launch("app", FI_WEFT_CONFIG=os.path.relpath(file))[1]["FI_WEFT_CONFIG"]
        self.assertTrue(os.path.isabs(passed) and file.samefile(passed))
        file.write_text("FI_WEFT_CMA=off", encoding="utf-16")
        self.refused("save it as UTF-8", "run", "app")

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

    def test_encrypt_reaches_the_ranks(self):
        self.assertEqual(self.launch("--encrypt", "app")[1]["FI_WEFT_ENCRYPT"], "on")

    def test_stats_directory_is_absolute(self):
        for given, meant in ("my stats", f"{os.getcwd()}/my stats"), ("/stats", "/stats"):
            self.assertEqual(self.launch("--stats", given, "app")[1]["FI_WEFT_STATS"], meant)

    def install_component(self):
        version = os.environ.get("WEFT_OPEN_MPI_VERSION")
        if not version:
            self.refused("built without", "run", "--via", "pml", "app")
            self.skipTest("the direct component was not built")
        self.install(f"mpirun (Open MPI) {version}")
        for file in "libexec/weft/weft-fit", "lib/openmpi/mca_pml_weft.so":
            (self.prefix / file).parent.mkdir(parents=True)
            shutil.copy(Path(os.environ["WEFT"]).parents[1] / file, self.prefix / file)
        return self.prefix / file

    def test_component_is_chosen_where_it_fits(self):
        ours, path = self.install_component().parent, "OMPI_MCA_mca_base_component_path"
        words, env = self.launch("app")
        self.assertEqual((env["OMPI_MCA_pml"], env["OMPI_MCA_osc"], env[path]),
                         ("weft", "weft,sm", f"{ours}:SYSTEM_DEFAULT:USER_DEFAULT"))
        self.assertIn(path, words)
        self.assertEqual(env["OMPI_MCA_btl"], "self")
        env = self.launch("--mca", "osc", "rdma", "app")[1]
        self.assertLessEqual(OSC_RDMA.items(), env.items())
        self.launch("--mca", "btl", "self,tcp", "app", OMPI_MCA_btl="tcp")
        self.assertEqual(self.launch("app", **{path: "/mine"})[1][path], f"{ours}:/mine")
        self.assertEqual(self.launch("--via=provider", "app")[1]["OMPI_MCA_pml"], "cm")
        self.assertEqual(self.launch("app", OMPI_MCA_pml="cm")[1]["OMPI_MCA_pml"], "cm")
        self.refused("--via provider", "run", "--mca", "pml", "cm", "app")
        self.refused("pml or provider", "run", "--via", "air", "app")
        self.provider.unlink()
        self.assertNotIn("FI_PROVIDER_PATH", self.launch("app")[1])

    def test_component_that_does_not_fit(self):
        component = self.install_component()
        version = os.environ["WEFT_OPEN_MPI_VERSION"]

        def launcher(number):
            return lambda: self.install(f"mpirun (Open MPI) {number}")

        def another_layout():
            launcher(version)()
            self.script("../libexec/weft/weft-fit", "echo 'misfit: another layout'; exit 1")

        for reason, spoil in (("cannot load", lambda: component.write_text("damaged")),
                              ("not the launcher's", launcher(version + "0")),
                              ("another layout", another_layout),
                              ("is missing", component.unlink),
                              ("was built for", launcher("3.1.6")),
                              ("Open MPI alone", lambda: self.install(MPICH))):
            spoil()
            self.refused(reason, "run", "--via", "pml", "app")
            self.assertNotEqual(self.launch("app")[1].get("OMPI_MCA_pml"), "weft")

    def test_only_another_library_than_the_builds_is_loaded_to_judge(self):
        self.install_component()
        self.install(f"mpirun (Open MPI) {os.environ['WEFT_OPEN_MPI_VERSION']}")
        self.script("../libexec/weft/weft-fit", "echo 'misfit: another layout'; exit 1")
        self.assertEqual(self.launch("app")[1].get("OMPI_MCA_pml"), "weft")
        (self.bin / "../lib/libmpi.so.40").write_text("another")
        self.refused("another layout", "run", "--via", "pml", "app")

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
        self.install(OPEN_MPI_5)
        self.refused("OMPI_MCA_btl=self,tcp", "run", "app", OMPI_MCA_btl="self,tcp")
        self.install(MPICH)
        self.refused("MPICH_CH4_NETMOD=ucx", "run", "app", MPICH_CH4_NETMOD="ucx")

    def test_environment_that_permits_weft_is_narrowed(self):
        for value in "", "^ucx", "ob1,cm", "cm,":
            self.assertEqual(self.launch("app", OMPI_MCA_pml=value)[1]["OMPI_MCA_pml"], "cm")

    def test_choice_of_one_sided_layer(self):
        self.install(OPEN_MPI_4)
        self.assertEqual(self.launch("app", OMPI_MCA_osc="pt2pt")[1]["OMPI_MCA_osc"], "pt2pt,sm")
        self.launch("--mca", "osc", "sm,pt2pt", "app")
        self.assertLessEqual(OSC_RDMA.items(), self.launch("app", OMPI_MCA_osc="rdma")[1].items())
        self.refused("OMPI_MCA_osc=ucx", "run", "app", OMPI_MCA_osc="ucx")

    def test_options_that_deselect_weft(self):
        for options in ("--mca pml ob1", "-n 2 --unheard-of -gmca mtl psm2", "--mca pml ^ucx",
                        "--prtemca a b -x FI_PROVIDER=tcp", "-x HOME a : -x OMPI_MCA_pml=ucx",
                        "--mca opal_common_ofi_provider_include tcp", "--mca osc ucx",
                        "--mca btl self --mca osc rdma", "--mca osc rdma --mca btl ofi,tcp"):
            self.refused("off weft", "run", *options.split(), "app")
        self.refused("--app", "run", "--app", "file")
        self.launch("--mca", "pml", "cm", "--mca", "btl", "self,ofi", "-x", "FI_PROVIDER", "app")
        self.install(MPICH)
        for options in "-genv FI_PROVIDER tcp", "-n 1 -env MPIR_CVAR_CH4_NETMOD=ucx":
            self.refused("off weft", "run", *options.split(), "app")


if __name__ == "__main__":
    unittest.main()
