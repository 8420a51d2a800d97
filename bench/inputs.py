"""The usual recordings by perf, for every command that reads one."""
import os
import shlex
from pathlib import Path

import workloads
from harness import PERF, Command, Unavailable, made, need, perf_recording, run


def for_seconds(seconds: float, *commands: Command) -> Command:
    """Repeats each command, side by side."""
    loops = (shlex.join(["timeout", str(seconds), "sh", "-c", f"while {shlex.join(map(str, command))}; do :; done"])
             for command in commands)
    return ["sh", "-c", " & ".join(loops) + "; wait"]


def clock(rate: int, *options: str) -> Command:
    return ["-e", "cpu-clock", "-F", rate, "-m", "32M", *options]


def flat() -> Path:
    """About five million samples with no stacks."""
    return perf_recording("flat.data", clock(40000), for_seconds(64, workloads.python(), workloads.clang()))


def flat_tenth() -> Path:
    """The work of flat(), for a tenth of the time."""
    return perf_recording("flat-tenth.data", clock(40000), for_seconds(6.4, workloads.python(), workloads.clang()))


def frame_pointers() -> Path:
    """About 760,000 stacks of code that mostly has no frame pointers, as is usual."""
    return perf_recording("fp.data", clock(40000, "-g"), for_seconds(10, workloads.python(), workloads.make()))


def python_copies() -> Path:
    return perf_recording("python-dwarf.data", clock(4000, "--call-graph", "dwarf"),
                          for_seconds(10, workloads.python()))


def clang_copies() -> Path:
    return perf_recording("clang-dwarf.data", clock(4000, "--call-graph", "dwarf"), for_seconds(7, workloads.clang()))


def with_debug_information() -> Path:
    """Stack copies of a program that has DWARF and much inlining."""
    return perf_recording("inlined-dwarf.data", clock(4000, "--call-graph", "dwarf"), workloads.templates(5))


def many_processes() -> Path:
    """About two million samples of 3,000 processes."""
    return perf_recording("processes.data", clock(50000), for_seconds(20, workloads.make()))


def tracepoints() -> Path:
    if os.geteuid():
        raise Unavailable("recording tracepoints needs root")
    return made("trace.data", lambda path: run([
        "unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "-", need(PERF), "record",
        "--no-bpf-event", "-N", "-m", "32M", "-o", path, "-e", "raw_syscalls:*,sched:*,kmem:*", "--",
        *for_seconds(6, workloads.make())]))


def piped() -> Path:
    """flat() in the pipe form."""
    return made("pipe.data", lambda path: run([need(PERF), "inject", "-i", flat(), "-o", "-"], stdout=path))
