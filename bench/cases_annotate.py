"""skid annotate beside perf annotate."""
from pathlib import Path

import inputs
import workloads
from harness import PERF, SKID, Command, Table, best, case, clear_cache, need, perf_recording


def against_perf(table: Table, what: str, recording: Path, target: float, *arguments: str) -> None:
    command: Command = ["annotate", "--stdio", "-i", recording, *arguments]
    theirs = best([need(PERF), *command], runs=2).wall
    table.ratio(f"annotate, {what}", best([SKID, *command], before=clear_cache).wall, "perf", theirs, target)


@case
def annotate_many_samples(table: Table) -> None:
    """Both tools get the same limit, so that they show the same functions."""
    recording = perf_recording("million.data", inputs.clock(40000), inputs.for_seconds(26, workloads.python()))
    against_perf(table, "a million samples, functions above 1%", recording, 20, "--percent-limit", "1")
    against_perf(table, "a million samples, the interpreter's loop", recording, 5, "_PyEval_EvalFrameDefault")


@case
def annotate_one_function(table: Table) -> None:
    recording = perf_recording("brief.data", inputs.clock(4000), workloads.python(5))
    against_perf(table, "a brief run, the interpreter's loop", recording, 5, "_PyEval_EvalFrameDefault")
    against_perf(table, "a brief run, a small function", recording, 5, "PyObject_Free")
