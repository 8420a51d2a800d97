"""Every command and the library at three sizes, beside the faster perf, on programs that no other case uses."""
import functools
import shlex
from pathlib import Path
from typing import Callable

import cases_branches
import cases_insn
import cases_library
import cases_memory
from harness import SKID, WORK, Command, Table, best, case, faster_perf, made, need, peak_memory_mb, \
    perf_recording, run, seconds
from inputs import for_seconds

TARGET = 2
TINY, USUAL, TENFOLD = 200, 20_000, 200_000  # Samples. The usual is ten seconds on two cores at the default rate.
Input = Callable[[int], Path]


def workload(samples: int) -> Command:
    """The options and command that give about that many samples."""
    duration = min(samples / 2000, 10)
    pipeline = ["sh", "-c", f"objdump -d {shlex.quote(str(need('perl')))} | sort -k3 | xz -2 | sha256sum"]
    checker: Command = [need("clang-format"), "-n", "--style=GNU", "/usr/include/elf.h", "/usr/include/stdlib.h"]
    return ["-e", "cpu-clock", "-F", int(samples / 2 / duration), "--", *for_seconds(duration, pipeline, checker)]


def ours(samples: int, name: str = "ours") -> Path:
    return made(f"everywhere-{name}-{samples}.data", lambda path: run([SKID, "record", "-o", path, *workload(samples)]))


def stack_copies(samples: int) -> Path:
    words = workload(samples)
    end = words.index("--")
    return perf_recording(f"everywhere-copies-{samples}.data", ["-m", "32M", "--call-graph", "dwarf", *words[:end]],
                          words[end + 1:])


def generated(name: str, write: Callable[[Path, int], None]) -> Input:
    return lambda samples: made(f"everywhere-{name}-{samples}.data", lambda path: write(path, samples))


@functools.cache
def peer(arguments: tuple[str, ...]) -> float:
    return faster_perf(arguments, runs=5, budget=0.5)[1]


def compare(table: Table, what: str, recording: Input, command: Command, theirs: str) -> None:
    """In both commands, FILE stands for the recording and OTHER for a second run of the same work."""
    times, peers, ratios, peak = [], [], [], 0.0
    for samples in TINY, USUAL, TENFOLD:
        def filled(words: Command) -> tuple[str, ...]:
            return tuple(str(recording(samples) if word == "FILE" else ours(samples, "other") if word == "OTHER"
                             else word) for word in words)
        timing = best(filled(command), runs=7, budget=1)
        times.append(timing.wall)
        peak = peak_memory_mb(filled(command))
        if theirs:
            peers.append(peer(filled(theirs.split())))
            ratios.append(peers[-1] / timing.wall)
    figures = f"{', '.join(map(seconds, times))}; {peak:.0f} MB"
    table.figure(what, figures, ", ".join(map(seconds, peers)), ", ".join(f"{ratio:.1f}x" for ratio in ratios),
                 f"{TARGET}x" if theirs else "", all(ratio >= TARGET for ratio in ratios) and times[2] <= 10 * times[1])


def compare_all(table: Table, recording: Input, kind: str, commands: dict[str, str], options: str = "") -> None:
    """`commands` gives perf's nearest for each of ours; an empty one is the same as ours."""
    compare(table, f"`cat`, {kind}", recording, ["cat", "FILE"], "")
    for command, theirs in commands.items():
        compare(table, f"`{command}`", recording, [SKID, *f"{command} {options} -i FILE".split()],
                f"{theirs or command} {options} -i FILE")


@case
def everywhere_stacks(table: Table) -> None:
    script = "script --no-inline"
    compare_all(table, ours, "skid's recording", {
        "report": "report --stdio --no-inline",
        "report --stdio --no-inline": "",
        "report --stdio --no-children -g none --no-inline": "",
        "report --stdio --hierarchy -g none --no-inline": "",
        "report --json": "report --stdio --no-inline",
        "report --stats": "",
        "report --header-only": "",
        "script": script,
        "script --json": script,
        "script -D": "",
        "annotate --stdio": "",
        "flame -o out.html": script,
        "flame -o out.svg": script,
        **{f"export -f {form} -o out": script for form in ("folded", "pprof", "firefox", "speedscope")},
        "evlist": "",
        "buildid-list": "",
    })
    compare(table, "`diff`", ours, [SKID, "diff", "FILE", "OTHER"], "diff FILE OTHER")
    compare(table, "libskid, visiting named stacks", ours, [cases_library.timer(), "read", "FILE", 0],
            f"{script} -i FILE")
    for output in WORK.glob("out*"):
        output.unlink()


@case
def everywhere_stack_copies(table: Table) -> None:
    compare_all(table, stack_copies, "perf's stack copies", {
        "report --stdio --no-inline": "", "script --no-inline": "", "convert -o out.data": "inject -b -o out.data"})
    for output in WORK.glob("out*"):
        output.unlink()


@case
def everywhere_hardware(table: Table) -> None:
    """On the generated records of other cases, as this needs no PMU."""
    compare_all(table, generated("branches", lambda path, samples: cases_branches.write_recording(path, 8 * samples)),
                "branch records", {"report -b --stdio": "", "script -F brstack": ""}, "--symfs /")
    compare_all(table, generated("ibs", cases_insn.write_ibs), "IBS samples",
                {"report --insn --sort sym": "report --stdio --sort sym"}, "--symfs /")
    compare_all(table, generated("memory", cases_memory.write_recording), "memory samples",
                {"mem report --stdio": "", "c2c report --stdio": ""})
