"""The communication stacks that weft is measured against, and how to run a job on each."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

BENCH = Path(__file__).resolve().parent
PROJECT = BENCH.parent
CLUSTER = str(PROJECT / "tests/cluster")
JOB_SECONDS = 120

MPIS = ("ompi4", "ompi5", "mpich")
PEERS = ("ob1", "ucx", "ofi-tcp", "mpich", "intel", "psm3")
COLL_PEERS = ("ob1", "han", "ucx", "mpich", "intel")
RMA_PEERS = ("ompi4", "ob1", "ucx", "mpich", "intel")
PROVIDERS = ("shm", "tcp", "tcp;ofi_rxm")
ROADS = {"provider": "ompi5", "component": "ompi4"}
MPIBENCH = (BENCH / "mpibench.c", BENCH / "rows.c")
LIMITS = (BENCH / "limits.c", BENCH / "rows.c")
RMABENCH = (BENCH / "rmabench.c",)
COLLBENCH = (BENCH / "collbench.c",)
FABRICBENCH = (BENCH / "fabricbench.c",)
SHMEMBENCH = (BENCH / "shmembench.c",)


@dataclass(frozen=True)
class Stack:
    mpi: str  # ompi4 is Debian's Open MPI; the others come from conda-forge
    env: dict[str, str] = field(default_factory=dict)
    wrapper: tuple[str, ...] = ()  # what precedes the launcher on the command line
    arguments: tuple[str, ...] = ()  # the program's first
    oshcc: Path | None = None  # for an OpenSHMEM other than the MPI's
    sources: tuple[Path, ...] = ()  # in place of the scene's
    setup: str = ":"  # a shell command, run on the cluster after the scene's


@dataclass(frozen=True)
class Scene:
    layout: tuple[int, ...]  # the ranks on each host
    sources: tuple[Path, ...] = MPIBENCH
    peers: tuple[str, ...] = ()
    rails: str = "rail1"
    setup: str = ":"  # a shell command, run on the cluster before the job
    cases: tuple[str, ...] = ()  # by default
    options: tuple[str, ...] = ()  # the benchmark's


def shaped(rate1: str, rate2: str) -> Scene:
    return Scene((1, 1), peers=("ob1", "ucx", "ofi-tcp", "psm3"), rails="rail1,rail2",
                 setup=shlex.join([CLUSTER, "shape", rate1, rate2]), cases=("bw_4M_GBps",))


SCENES = {
    "host": Scene((2,), peers=("ob1", "ucx", "mpich", "intel", "psm3")),
    "threads": Scene((2,), peers=("ob1", "ucx"), options=("--threads",)),
    "net": Scene((1, 1), peers=PEERS),
    "rails": shaped("2gbit", "500mbit"),
    "equal-rails": shaped("1gbit", "1gbit"),
    "rma-host": Scene((2,), RMABENCH, peers=RMA_PEERS),
    # MPICH's flush after a put returns in half a round trip, before the data can be in place.
    "rma-net": Scene((1, 1), RMABENCH, peers=("ompi4", "ob1", "ucx", "intel")),
    "coll-host": Scene((2,), COLLBENCH, peers=COLL_PEERS),
    "coll-crowded": Scene((8,), COLLBENCH, peers=("ob1", "han", "intel")),
    "coll-net": Scene((4, 4), COLLBENCH, peers=("ob1", "han", "intel"),
                      setup=shlex.join([CLUSTER, "shape", "1gbit", "off"])),
    "fabric-host": Scene((2,), FABRICBENCH, peers=("shm",)),
    "fabric-net": Scene((1, 1), FABRICBENCH, peers=("tcp", "tcp;ofi_rxm")),
    "shmem-host": Scene((2,), SHMEMBENCH, peers=("ucx",)),
    "shmem-net": Scene((1, 1), SHMEMBENCH, peers=("ucx",)),
}


class Failure(SystemExit):
    """Of a job. Unless it is caught, it ends the script with its text."""


def output_of(command: Sequence[str], env: dict[str, str] | None = None,
              folder: Path | None = None) -> str:
    job = subprocess.run(command, env=env, cwd=folder, text=True, errors="replace",
                         stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    if job.returncode != 0:
        raise Failure(f"{job.stdout[-2000:]}{' '.join(command)}\n"
                      f"failed with status {job.returncode}")
    return job.stdout


@cache
def root(mpi: str) -> str:
    return "/usr" if mpi == "ompi4" else output_of([f"{PROJECT}/scripts/conda-mpi", mpi]).strip()


def mca(**settings: str) -> dict[str, str]:
    return {f"OMPI_MCA_{name}": value for name, value in settings.items()}


def intel(env: dict[str, str]) -> Stack:
    base = root("impi")
    return Stack("impi", env | {"I_MPI_ROOT": base, "LD_LIBRARY_PATH": f"{base}/lib",
                                "FI_PROVIDER_PATH": f"{base}/lib", "I_MPI_PIN": "0"})


def peer(name: str, rails: str) -> Stack:
    """One of PEERS, COLL_PEERS or RMA_PEERS, limited to these comma-separated interfaces."""
    tcp = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": rails.split(",")[0]}
    if name == "intel":
        return intel(tcp)
    if name == "psm3":
        nics = {"PSM3_NIC": "rail*", "PSM3_MULTIRAIL": "1"} if "," in rails else {"PSM3_NIC": rails}
        return intel({"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "psm3", "PSM3_HAL": "sockets"} | nics)
    return {
        "ob1": Stack("ompi5", mca(pml="ob1", btl="self,vader,tcp", btl_tcp_if_include=rails)),
        "han": Stack("ompi5", mca(pml="ob1", btl="self,vader,tcp", btl_tcp_if_include=rails,
                                  coll_han_priority="100")),
        "ompi4": Stack("ompi4", mca(pml="ob1", btl="self,vader,tcp", btl_tcp_if_include=rails,
                                    osc="pt2pt,rdma,sm")),
        "ucx": Stack("ompi5", mca(pml="ucx", pml_ucx_tls="any", pml_ucx_devices="any", osc="ucx,sm")
                     | {"UCX_NET_DEVICES": rails}),
        "ofi-tcp": Stack("ompi5", tcp | mca(pml="cm", mtl="ofi", mtl_ofi_provider_include="tcp")),
        "mpich": Stack("mpich", tcp | {"MPIR_CVAR_CH4_NETMOD": "ofi"}),
    }[name]


def yielding(stack: Stack) -> Stack:
    """A peer with its best settings for more ranks than cores."""
    settings = mca(mpi_yield_when_idle="1") | {"I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"}
    return replace(stack, env=stack.env | settings)


def without_bbr(stack: Stack) -> Stack:
    """A peer with the congestion control that weft chooses."""
    change = "ip -n $host route change 10.77.$rail.0/24 dev rail$rail congctl"
    return replace(stack, setup=f"for host in host1 host2; do for rail in 1 2; do "
                                f"{change} cubic 2>/dev/null || {change} reno; done; done")


def bare() -> Stack:
    return replace(peer("ob1", "mgmt"), sources=LIMITS)


def weft(prefix: Path, mpi: str, rails: str, options: Sequence[str] = ()) -> Stack:
    return Stack(mpi, {"FI_WEFT_IFACE": rails},
                 (str(prefix / "bin/weft"), "run", *options, "--mpirun"))


def roads(prefix: Path, rails: str) -> dict[str, Stack]:
    return {road: weft(prefix, mpi, rails, ("--via", "pml" if road == "component" else road))
            for road, mpi in ROADS.items()}


def weft_shmem(prefix: Path, mpi: str, rails: str) -> Stack:
    return replace(weft(prefix, mpi, rails), oshcc=prefix / "bin/weft-oshcc")


def provider(name: str, prefix: Path, mpi: str, rails: str) -> Stack:
    """A provider by itself, in the libfabric of an Open MPI that only starts the ranks."""
    env = mca(pml="ob1", btl="self,tcp", btl_tcp_if_include="mgmt", mtl="^ofi") | {
        "FI_PROVIDER_PATH": str(prefix / "lib/libfabric"), "FI_WEFT_IFACE": rails,
        "FI_TCP_IFACE": rails}
    return Stack(mpi, env, arguments=(name,))


@cache
def build(sources: tuple[Path, ...], mpi: str, oshcc: Path | None) -> str:
    program = PROJECT / f"build/bench/{sources[0].stem}-{'weft' if oshcc else mpi}"
    program.parent.mkdir(parents=True, exist_ok=True)
    base = root(mpi)
    if oshcc or mpi == "ompi4":
        compiler, flags = str(oshcc or "mpicc.openmpi"), []
    elif mpi == "impi":  # it has MPICH's binary interface and comes without headers
        compiler, flags = "cc", [f"-I{root('mpich')}/include", f"{base}/lib/libmpi.so.12"]
    else:
        compiler = "cc"
        flags = [f"-I{base}/include", f"-L{base}/lib", f"-Wl,-rpath,{base}/lib", "-lmpi"]
    if sources == FABRICBENCH:
        flags.append("-l:libfabric.so.1")
    if sources == SHMEMBENCH and not oshcc:
        flags.append("-loshmem")
    output_of([compiler, "-O2", "-w", "-D_GNU_SOURCE", *map(str, sources), "-o", str(program),
               *flags, "-lm"])
    return str(program)


def launcher(stack: Stack, layout: Sequence[int]) -> list[str]:
    hosts = [f"host{i + 1}" for i in range(len(layout))]
    slots = ",".join(f"{host}:{ranks}" for host, ranks in zip(hosts, layout))
    if stack.mpi == "impi":
        options = ["-hosts", ",".join(hosts), "-ppn", str(layout[0]), "-iface", "mgmt"]
    elif stack.mpi == "mpich":
        options = ["-hosts", slots]
    else:  # it takes only the variables that it is told to, to other hosts
        options = ["--host", slots, "--bind-to", "none"]
        options += [word for name in stack.env for word in ("-x", name)]
    program = "mpiexec.openmpi" if stack.mpi == "ompi4" else "mpiexec"
    return [*stack.wrapper, f"{root(stack.mpi)}/bin/{program}", *options, "-n", str(sum(layout))]


def run(stack: Stack, scene: Scene, command: Sequence[str], folder: Path | None = None,
        limit: float = JOB_SECONDS) -> tuple[str, float]:
    """Runs one job, on a cluster of its own. Returns its output, and its time from the command to
    the exit."""
    cluster = ["timeout", str(limit), CLUSTER, "run", str(len(scene.layout))]
    script = (f'{scene.setup}; {stack.setup}; start=$(date +%s%N); "$@" && '
              'printf "\\n%s" $(($(date +%s%N) - start))')
    output, _, time = output_of(
        [*cluster, "sh", "-c", script, "sh", *launcher(stack, scene.layout), str(BENCH / "pin"),
         *command], os.environ | stack.env, folder).rpartition("\n")
    return output, int(time) / 1e9


def measure(stack: Stack, scene: Scene, cases: Sequence[str]) -> dict[str, float]:
    """Builds and runs the scene's benchmark, and returns its "name value" lines."""
    program = build(stack.sources or scene.sources, stack.mpi, stack.oshcc)
    output, _ = run(stack, scene, [program, *stack.arguments, *scene.options, *cases])
    lines = [line.split() for line in output.splitlines()]
    return {words[0]: float(words[1]) for words in lines
            if len(words) == 2 and "_" in words[0] and words[1][0].isdigit()}
