"""skid report beside perf report and samply import."""
from pathlib import Path

import inputs
from harness import PERF, SAMPLY, SKID, WORK, Command, Table, best, case, clear_cache, need, own_memory_mb

MEMORY_LIMIT_MB = 150


def report(recording: Path) -> Command:
    return ["report", "--stdio", "--no-inline", "-i", recording]


def against_perf(table: Table, what: str, recording: Path, target: float) -> float:
    ours = best([SKID, *report(recording)]).wall
    table.ratio(f"report, {what}", ours, "perf", best([need(PERF), *report(recording)], runs=2).wall, target)
    memory = own_memory_mb([SKID, *report(recording)])
    table.figure(f"report's memory, {what}", f"{memory:.0f} MB", target=f"{MEMORY_LIMIT_MB} MB",
                 met=memory < MEMORY_LIMIT_MB)
    return ours


@case
def report_flat(table: Table) -> None:
    against_perf(table, "flat samples", inputs.flat(), 25)
    table.figure("report's memory, a tenth of those samples",
                 f"{own_memory_mb([SKID, *report(inputs.flat_tenth())]):.0f} MB")


@case
def report_frame_pointers(table: Table) -> None:
    against_perf(table, "frame-pointer stacks", inputs.frame_pointers(), 50)


@case
def report_stack_copies(table: Table) -> None:
    for name, recording in ("CPython", inputs.python_copies()), ("clang++", inputs.clang_copies()):
        what = f"stack copies of {name}"
        ours = against_perf(table, what, recording, 20)
        theirs = best([need(SAMPLY), "import", "--save-only", "-o", WORK / "samply.json", recording])
        table.ratio(f"report, {what}", ours, "samply import", theirs.wall, 2)


@case
def report_inline(table: Table) -> None:
    arguments: Command = ["report", "--stdio", "--inline", "-g", "address", "-i", inputs.with_debug_information()]
    theirs = best([need(PERF), *arguments], runs=1).wall
    for state, before in ("cold", clear_cache), ("warm", None):
        table.ratio(f"report with inline frames and lines, {state}", best([SKID, *arguments], before=before).wall,
                    "perf", theirs, 10)


@case
def report_other_kinds(table: Table) -> None:
    against_perf(table, "a pipe", inputs.piped(), 25)
    against_perf(table, "many processes", inputs.many_processes(), 25)
    against_perf(table, "tracepoints", inputs.tracepoints(), 25)
