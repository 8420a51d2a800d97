"""skid annotate beside perf annotate.

perf 6.12 crashes on some functions of libc and CPython, so the cases keep to ones that it survives.
"""
import shlex
from pathlib import Path

import inputs
import workloads
from harness import PERF, SKID, Command, Table, best, case, clear_cache, need, perf_recording


def against_perf(table: Table, what: str, recording: Path, target: float, *arguments: str) -> None:
    command: Command = ["annotate", "--stdio", "-i", recording, *arguments]
    theirs = best([need(PERF), *command], runs=3).wall
    for state, before in ("cold", clear_cache), ("warm", None):
        table.ratio(f"annotate, {what}, {state}", best([SKID, *command], before=before).wall, "perf", theirs, target)


def million() -> Path:
    """Bounded by CPU time, so that a busy machine gives as many samples."""
    script = f"ulimit -t 42; {shlex.join(map(str, workloads.templates(3600)))}; true"
    return perf_recording("million.data", inputs.clock(25000), ["sh", "-c", script])


@case
def annotate_all(table: Table) -> None:
    command: Command = ["annotate", "--stdio", "-i", million(), "-d", "templates"]
    theirs = best([need(PERF), *command], runs=3).wall
    variants: dict[str, Command] = {"every function": ["--percent-limit", "0", "--full"], "each tool's default": []}
    for what, arguments in variants.items():
        ours = best([SKID, *command, *arguments]).wall
        table.ratio(f"annotate, a million samples, {what}", ours, "perf", theirs, 20)


@case
def annotate_one_function(table: Table) -> None:
    against_perf(table, "one function of a million samples", million(), 5, "_int_free")
    against_perf(table, "one function of CPython and clang++", inputs.flat(), 5, "_int_malloc")
    brief = perf_recording("brief.data", inputs.clock(4000), workloads.templates(1))
    against_perf(table, "one function of a brief run", brief, 5, "_int_free")
