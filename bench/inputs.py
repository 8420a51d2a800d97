"""The usual recordings by perf, for every command that reads one."""
from pathlib import Path

import workloads
from harness import perf_recording


def flat() -> Path:
    """Some millions of samples with no stacks."""
    return perf_recording("flat.data", ["-e", "cpu-clock", "-c", 10000, "-m", "16M"], workloads.python(400))


def frame_pointers() -> Path:
    return perf_recording("fp.data", ["-e", "cpu-clock", "-F", 50000, "-g", "-m", "16M"], workloads.python(120))


def python_copies() -> Path:
    return perf_recording("python-dwarf.data", ["-e", "cpu-clock", "-F", 4000, "--call-graph", "dwarf", "-m", "16M"],
                          workloads.python(80))


def clang_copies() -> Path:
    return perf_recording("clang-dwarf.data", ["-e", "cpu-clock", "-F", 4000, "--call-graph", "dwarf", "-m", "16M"],
                          workloads.clang())
