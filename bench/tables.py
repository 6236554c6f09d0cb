"""Rounds of measurements, and the tables that they make."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import NamedTuple

import stacks

Figures = dict[str, float]
Results = dict[str, list[Figures]]  # of each entrant, round by round

LIMIT = "bare"
WITHOUT_BBR = "ob1, no BBR"  # shown, but no rival: it takes root to set for a job


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError("it takes a number from 1 up")
    return int(text)


def weft_prefix(text: str) -> Path:
    if not (Path(text) / "bin/weft").exists():
        raise argparse.ArgumentTypeError(f"{text}/bin/weft is missing: build weft first")
    return Path(text).resolve()


def parser_for(description: str | None, rounds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--prefix", type=weft_prefix, default=f"{stacks.PROJECT}/build/release",
                        help="weft's install or build directory (default: build/release)")
    parser.add_argument("--rounds", type=positive, default=rounds, help="(default: %(default)s)")
    return parser


def take_turns(entrants: dict[str, stacks.Stack], rounds: int,
               measure: Callable[[stacks.Stack], Figures]) -> Results:
    results: Results = {name: [] for name in entrants}
    for _ in range(rounds):
        for name, stack in entrants.items():
            results[name].append(measure(stack))
    return results


def is_ours(name: str) -> bool:
    return name == "weft" or name in stacks.ROADS


def values(runs: list[Figures], row: str) -> list[float]:
    return [run[row] for run in runs if row in run]


class Lead(NamedTuple):
    """Over the rival with the best median: the ratio of the medians, and that of each round."""
    middle: float
    rounds: list[float]

    def __str__(self) -> str:
        middle, low, high = (f"{ratio:.2f}" if ratio < 9.995 else f"{ratio:.0f}"
                             for ratio in (self.middle, min(self.rounds), max(self.rounds)))
        return f"{middle} ({low}-{high}){' tie' if float(low) <= 1 <= float(high) else ''}"


def lead(results: Results, row: str, ours: str, rivals: Iterable[str]) -> Lead | None:
    sign = -1 if row.endswith(("_us", "_s")) else 1
    own = values(results[ours], row)
    columns = [column for name in rivals if (column := values(results[name], row))]
    if not columns or not own:
        return None
    best = max(columns, key=lambda column: sign * median(column))
    return Lead((median(own) / median(best)) ** sign, [(a / b) ** sign for a, b in zip(own, best)])


def short(figure: float) -> str:
    return f"{figure:.3g}" if figure < 100 else f"{figure:.0f}"


def tabulate(title: str, results: Results) -> list[list[str]]:
    """Leads are over the best peer, and the last column is a share of the limit."""
    ours = [name for name in results if is_ours(name)]
    peers = [name for name in results if name not in (*ours, LIMIT, WITHOUT_BBR)]
    comparisons = {f"lead, {name}" if len(ours) > 1 else "lead": (name, peers) for name in ours}
    if LIMIT in results:
        comparisons[f"{ours[-1]} / {LIMIT}"] = (ours[-1], [LIMIT])
    lines = [[title, *results, *comparisons]]
    for row in results[ours[0]][0]:
        columns = (values(runs, row) for runs in results.values())
        leads = (lead(results, row, *comparison) for comparison in comparisons.values())
        lines.append([row, *(short(median(column)) if column else "-" for column in columns),
                      *(str(each or "-") for each in leads)])
    return lines


def print_lines(lines: list[list[str]]) -> None:
    """As Markdown."""
    first, *widths = (max(3, *map(len, column)) for column in zip(*lines))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]
    for name, *cells in [lines[0], rule, *lines[1:]]:
        print(f"| {name:{first}} | {' | '.join(map(str.rjust, cells, widths))} |", flush=True)


def print_table(title: str, results: Results) -> None:
    print_lines(tabulate(title, results))
