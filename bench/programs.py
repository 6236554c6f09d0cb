"""Debian's packaged programs, with inputs as small for each rank as when people scale out."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import stacks

PACKAGES = "hpcc lammps gromacs nwchem-openmpi libpetsc-real-dev libpetsc3.*-dev-examples"

MELT = """
lattice fcc 0.8442
region box block 0 5 0 5 0 5
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neigh_modify every 10 delay 0 check no
fix 1 all nve
thermo_style custom step etotal
thermo 100
run 6000
"""

WATER = """
nsteps = 800
dt = 0.002
coulombtype = PME
rcoulomb = 0.9
rvdw = 0.9
gen-vel = yes
gen-seed = 1
nstcalcenergy = 10
nstenergy = 10
"""

TOPOLOGY = """
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""

DIMER = """
start dimer
geometry
  O -1.551 -0.115 0
  H -1.934 0.763 0
  H -0.600 0.041 0
  O 1.351 0.111 0
  H 1.680 -0.374 -0.759
  H 1.680 -0.374 0.759
end
basis
  * library 6-31++g**
end
task mp2 energy
"""


@dataclass(frozen=True)
class Program:
    prepare: Callable[[Path, int], list[str]]  # puts its input for so many ranks in a folder
    result: str  # a pattern for a figure in its output, which all runs must agree on
    tolerance: float  # relative
    log: str = ""  # the file that has that output, in place of standard output


def lammps(folder: Path, _ranks: int) -> list[str]:
    (folder / "melt").write_text(MELT)
    return ["lmp", "-log", "none", "-in", "melt"]


def gromacs(folder: Path, _ranks: int) -> list[str]:
    (folder / "grompp.mdp").write_text(WATER)
    (folder / "topol.top").write_text(TOPOLOGY)
    for step in "solvate -cs spc216 -box 2.2 -o conf.gro -p", "grompp":
        stacks.output_of(["sh", "-c", f"gmx -quiet {step} 2>&1"], folder=folder)
    return ["gmx_mpi", "-quiet", "-nobackup", "mdrun", "-ntomp", "1", "-npme", "0", "-pin", "off",
            "-notunepme", "-noconfout"]


def petsc(folder: Path, _ranks: int) -> list[str]:
    """Its tutorial on linear solvers: GMRES on a five-point Laplacian."""
    source = next(Path("/usr/share/petsc").glob("*/*/*/examples/src/ksp/ksp/tutorials/ex2.c"))
    flags = shlex.split(stacks.output_of(["pkg-config", "--cflags", "--libs", "petsc"]))
    stacks.output_of(["mpicc.openmpi", "-O2", "-w", str(source), *flags, "-o", f"{folder}/ex2"])
    return ["./ex2", "-m", "120", "-n", "120", "-pc_type", "jacobi", "-ksp_rtol", "1e-10",
            "-ksp_gmres_restart", "8", "-ksp_max_it", "50000"]


def nwchem(folder: Path, _ranks: int) -> list[str]:
    (folder / "dimer.nw").write_text(DIMER)
    return ["nwchem.openmpi", "dimer.nw"]


def hpcc(folder: Path, ranks: int) -> list[str]:
    """Debian's example, on a grid of these ranks."""
    rows = 1 if ranks < 4 else 2
    settings = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    for name, value in ("Ns", 800), ("Ps", rows), ("Qs", ranks // rows):
        settings = re.sub(rf"(?m)^\d+(\s+{name})$", rf"{value}\1", settings)
    (folder / "hpccinf.txt").write_text(settings)
    return ["hpcc"]


PROGRAMS = {
    "LAMMPS": Program(lammps, r"(?m)^ +6000 +(\S+)", 1e-3),
    "GROMACS": Program(gromacs, r"(?s)A V E R A G E S.*?Total Energy.*?\n +(\S+)", 0.02, "md.log"),
    "PETSc": Program(petsc, r"iterations (\d+)", 0.02),
    "NWChem": Program(nwchem, r"Total MP2 energy:? +(\S+)", 1e-8),
    "hpcc": Program(hpcc, r"(?m)^Success=(1)", 0, "hpccoutf.txt"),
}
