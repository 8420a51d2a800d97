"""skid report beside perf report and samply import."""
from pathlib import Path

import inputs
from harness import PERF, SAMPLY, SKID, WORK, Table, best, case, clear_cache, need


def against_perf(table: Table, what: str, recording: Path, target: float) -> float:
    arguments = ["report", "--stdio", "--no-inline", "-i", str(recording)]
    ours = best([SKID, *arguments])
    table.ratio(f"report, {what}", ours.wall, "perf", best([need(PERF), *arguments], runs=2).wall, target)
    beyond_file = max(ours.peak_mb - recording.stat().st_size / 2**20, 0)
    table.figure(f"report's peak memory with mapped files, {what}", f"{ours.peak_mb:.0f} MB",
                 result=f"{beyond_file:.0f} MB more than the recording")
    return ours.wall


@case
def report_flat(table: Table) -> None:
    against_perf(table, "flat samples", inputs.flat(), 25)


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
    arguments = ["report", "--stdio", "--inline", "-g", "address", "-i", str(inputs.python_copies())]
    theirs = best([need(PERF), *arguments], runs=1).wall
    for state, before in ("cold", clear_cache), ("warm", None):
        table.ratio(f"report with inline frames and lines, {state}", best([SKID, *arguments], before=before).wall,
                    "perf", theirs, 10)
