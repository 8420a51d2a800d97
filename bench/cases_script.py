"""skid script beside perf script, both writing to nowhere."""
import os
from pathlib import Path
from typing import Optional

import workloads
from harness import PERF, SKID, Table, Unavailable, best, case, clear_cache, made, need, perf_recording, run

TARGET = 10


def compare(table: Table, what: str, path: Path, *flags: str, pipe: bool = False, cold: bool = False) -> None:
    stdin: Optional[Path] = path if pipe else None
    arguments = ["script", "-i", "-" if pipe else str(path), *flags]
    ours = best([SKID, *arguments], stdin=stdin, before=clear_cache if cold else None)
    theirs = best([need(PERF), *arguments], runs=2, stdin=stdin)
    table.ratio(f"script, {what}", ours.wall, "perf", theirs.wall, TARGET)


@case
def script_samples(table: Table) -> None:
    rate = ["-e", "cpu-clock", "-F", "20000"]
    flat = perf_recording("script-flat.data", rate, workloads.python(1000))
    compare(table, "flat samples", flat)
    compare(table, "frame-pointer stacks", perf_recording("script-fp.data", [*rate, "-g"], workloads.python(1000)))
    compare(table, "many processes", perf_recording("script-make.data", [*rate, "-g"], workloads.make()))
    piped = made("script-pipe.data", lambda path: run([need(PERF), "inject", "-i", flat, "-o", "-"], stdout=path))
    compare(table, "a pipe", piped, pipe=True)


@case
def script_stack_copies(table: Table) -> None:
    path = perf_recording("script-copies.data", ["-e", "cpu-clock", "--call-graph", "dwarf"], workloads.python())
    compare(table, "stack copies", path, "--no-inline")
    compare(table, "inline frames and lines, cold", path, "-F", "+srcline", cold=True)
    compare(table, "inline frames and lines, warm", path, "-F", "+srcline")


@case
def script_tracepoints(table: Table) -> None:
    if os.geteuid():
        raise Unavailable("recording tracepoints needs root")
    compare(table, "tracepoints", made("script-trace.data", lambda path: run([
        "unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "-", need(PERF), "record",
        "--no-bpf-event", "-N", "-m", "16M", "-o", path, "-e", "raw_syscalls:*,sched:*,kmem:*", "--",
        *workloads.make(30)])))
