"""skid script beside perf script, both writing to nowhere."""
from pathlib import Path

import inputs
from harness import PERF, SKID, Command, Table, best, case, clear_cache, need

TARGET = 10


def against_perf(table: Table, what: str, recording: Path, pipe: bool = False) -> None:
    arguments: Command = ["script", "--no-inline", "-i", "-" if pipe else recording]
    stdin = recording if pipe else None
    table.ratio(f"script, {what}", best([SKID, *arguments], stdin=stdin).wall, "perf",
                best([need(PERF), *arguments], runs=2, stdin=stdin).wall, TARGET)


@case
def script_samples(table: Table) -> None:
    against_perf(table, "flat samples", inputs.flat())
    against_perf(table, "frame-pointer stacks", inputs.frame_pointers())
    against_perf(table, "stack copies of CPython", inputs.python_copies())
    against_perf(table, "stack copies of clang++", inputs.clang_copies())


@case
def script_inline(table: Table) -> None:
    arguments: Command = ["script", "--inline", "-F", "+srcline", "-i", inputs.with_debug_information()]
    theirs = best([need(PERF), *arguments], runs=1).wall
    for state, before in ("cold", clear_cache), ("warm", None):
        table.ratio(f"script with inline frames and lines, {state}", best([SKID, *arguments], before=before).wall,
                    "perf", theirs, TARGET)


@case
def script_other_kinds(table: Table) -> None:
    against_perf(table, "a pipe", inputs.piped(), pipe=True)
    against_perf(table, "many processes", inputs.many_processes())
    against_perf(table, "tracepoints", inputs.tracepoints())
