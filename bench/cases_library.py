"""libskid: visiting named stacks beside perf script, and what a counted region and a written sample cost."""
from pathlib import Path

import inputs
from harness import PERF, ROOT, SKID, SOURCES, WORK, Command, Table, best, case, need, run

FUNCTIONS_ONLY = 1


def timer() -> Path:
    program, libraries = WORK / "library_timer", SKID.parent / "src"
    run(["gcc", "-O2", f"-I{ROOT}/src/api", SOURCES / "library_timer.c", "-o", program, f"-L{libraries}", "-lskid",
         f"-Wl,-rpath,{libraries}"])
    return program


@case
def library_reading(table: Table) -> None:
    program = timer()
    for what, recording in [("flat samples", inputs.flat()), ("frame-pointer stacks", inputs.frame_pointers()),
                            ("stack copies of CPython", inputs.python_copies()),
                            ("stack copies of clang++", inputs.clang_copies())]:
        theirs = best([need(PERF), "script", "--no-inline", "-F", "comm,tid,time,ip,sym,dso", "-i", recording], runs=1)
        table.ratio(f"libskid, visiting {what}", best([program, "read", recording, FUNCTIONS_ONLY]).wall, "perf script",
                    theirs.wall, 10)


def microseconds(command: Command) -> float:
    return min(float(run(command).stderr) for _ in range(3)) / 1000


@case
def library_calls(table: Table) -> None:
    program = timer()
    floor = microseconds([program, "raw"])
    table.figure("libskid, start, stop and read of one event",
                 f"{microseconds([program, 'region', 'task-clock']):.2f} us",
                 f"bare system calls {floor:.2f} us")
    group = microseconds([program, "region", "{task-clock,page-faults,minor-faults,major-faults}"])
    table.figure("libskid, the same for a group of four", f"{group:.2f} us")
    table.figure("libskid, writing one sample", f"{microseconds([program, 'write', WORK / 'written.data']):.2f} us")
    for written in WORK.glob("written.data*"):
        written.unlink()
