"""Recording: how complete the stacks are, and what they cost."""
import os
import re
import shutil
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Optional

import workloads
from harness import PERF, ROOT, SKID, SOURCES, WORK, Command, Table, Timing, Unavailable, best, case, made, need, run

NOBODY = 65534
OURS = WORK / "record.data"
THEIRS = WORK / "record-perf.data"


def skid_record(*options: object) -> Command:
    return [SKID, "record", "-o", OURS, *map(str, options), "--"]


def perf_record(*options: object) -> Command:
    return [need(PERF), "record", "--no-bpf-event", "-N", "-o", THEIRS, *map(str, options), "--"]


def number(pattern: str, timing: Timing) -> float:
    found = re.search(pattern, timing.stderr)
    if not found:
        raise RuntimeError(f"no {pattern!r} in {timing.stderr!r}")
    return float(found.group(1))


def samples(timing: Timing) -> float:
    return number(r"(\d+) samples", timing)


def fresh() -> None:
    """Neither tool should pay for dropping an earlier file."""
    for path in (OURS, THEIRS):
        path.unlink(missing_ok=True)


@case
def complete_stacks(table: Table) -> None:
    programs: list[tuple[str, Callable[[], Command], int]] = [
        ("clang++", workloads.clang, 99), ("CPython", workloads.python, 99), ("parallel make", workloads.make, 99),
        ("rustc", workloads.rustc, 95)]
    for name, workload, target in programs:
        try:
            share = number(r"([\d.]+)% complete", run([*skid_record(), *workload()]))
        except Unavailable as reason:
            table.figure(f"complete stacks, {name}", f"skipped: {reason}")
            continue
        table.figure(f"complete stacks, {name}", f"{share}%", target=f"{target}%", met=share >= target)


def microseconds(value: float) -> str:
    return f"{value * 1e6:.0f} us"


def profilers_at_4_khz() -> dict[str, Command]:
    return {"skid": skid_record("-F", 4000), "floor": perf_record("-F", 4000),
            "perf": perf_record("-F", 4000, "--call-graph", "dwarf,65528")}


def costs_beside_a_twin(profiler: Command, workload: Command) -> tuple[float, float]:
    """The CPU time that a sample adds to the target, and the recorder's.

    The speed of a shared host changes from run to run by more than a profiler costs. So an unprofiled twin takes turns
    with the target on one CPU, and meets the same host.
    """
    pinned: Command = ["taskset", "-c", min(os.sched_getaffinity(0)), *workload]
    fresh()
    with ThreadPoolExecutor() as pool:
        twin = pool.submit(run, pinned)
        timing = run([*profiler, need("time"), "-f", "user=%U system=%S", *pinned])
    target = number(r"user=([\d.]+)", timing) + number(r"system=([\d.]+)", timing)
    return (target - twin.result().cpu) / samples(timing), (timing.cpu - target) / samples(timing)


@case
def cost_of_a_sample(table: Table) -> None:
    for name, workload in (("clang++", workloads.clang()), ("CPython", workloads.python(120))):
        rounds = [{key: costs_beside_a_twin(profiler, workload) for key, profiler in profilers_at_4_khz().items()}
                  for _ in range(3)]
        whole = {key: sorted(sum(costs[key]) for costs in rounds) for key in rounds[0]}
        recorder = {key: statistics.median(costs[key][1] for costs in rounds) for key in rounds[0]}
        table.ratio(f"added CPU a sample at 4 kHz, {name}", whole["skid"][1], "perf dwarf,65528", whole["perf"][1], 4,
                    microseconds)
        table.figure(f"the three runs, {name}", ", ".join(map(microseconds, whole["skid"])),
                     "perf " + ", ".join(map(microseconds, whole["perf"])))
        table.figure(f"the same with no stacks, {name}", "", f"perf {microseconds(whole['floor'][1])}")
        table.figure(f"the recorder's part of that, {name}", microseconds(recorder["skid"]),
                     f"perf dwarf,65528 {microseconds(recorder['perf'])}")
    fresh()


@case
def cost_of_an_interrupt(table: Table) -> None:
    """A spinning program times its own interruptions. With no stacks, that is the least that any recorder can cost."""
    program = workloads.interrupted()
    orders, gaps = WORK / "spin.txt", WORK / "gaps.txt"
    orders.write_text("spin 2000\n")
    medians = {}
    for key, profiler in profilers_at_4_khz().items():
        count = int(samples(run([*profiler, program], stdin=orders, stdout=gaps)))
        lengths = sorted(int(end) - int(start) for start, end in re.findall(r"(\d+) (\d+)", gaps.read_text()))
        medians[key] = microseconds(statistics.median(lengths[-count:]) / 1e9)
    table.figure("the interrupt of a sample at 4 kHz", medians["skid"],
                 f"perf dwarf,65528 {medians['perf']}; with no stacks {medians['floor']}")
    fresh()


def lost_under_load(options: Command, user: Optional[int]) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copy(SKID, folder)
        shutil.copy(SOURCES / "big.cc", folder)
        compilers = "clang++ -std=c++17 -O2 -c big.cc -o /dev/null & " * (2 * (os.cpu_count() or 1))
        timing = run([folder / "skid", "record", *options, "--", "sh", "-c", compilers + "wait"], user=user,
                     cwd=folder, env={"HOME": name, "XDG_CACHE_HOME": name})
    return f"{number(r'lost ([0-9]+)', timing):.0f} of {samples(timing):.0f}"


@case
def losses(table: Table) -> None:
    lost = lost_under_load(["-F", 4000], None)
    table.figure("lost at 4 kHz, two compilers a core", lost, target="0", met=lost.startswith("0 "))
    lost = lost_under_load([], NOBODY if os.geteuid() == 0 else None)
    table.figure("lost without root at 999 Hz, the same load", lost, target="0", met=lost.startswith("0 "))


def bytes_a_sample(command: Command, path: Path) -> float:
    count = samples(run([*command, *workloads.python(150)]))
    return path.stat().st_size / count


@case
def file_size(table: Table) -> None:
    theirs = bytes_a_sample(perf_record("-F", 999, "--call-graph", "dwarf"), THEIRS)
    for what, ours, target in (("bytes a sample, CPython", skid_record(), 25),
                               ("the same with -z", skid_record("-z"), 200)):
        table.ratio(what, bytes_a_sample(ours, OURS), "perf dwarf", theirs, target,
                    lambda size: f"{size:.0f} B")
    fresh()


@case
def start_up(table: Table) -> None:
    table.ratio("record -- true", best([*skid_record(), "true"], runs=20, before=fresh).wall, "perf --no-bpf-event",
                best([*perf_record(), "true"], runs=10, before=fresh).wall, 4)


@case
def filters(table: Table) -> None:
    """Every one of two million page faults is sampled and dropped."""
    if os.geteuid():
        raise Unavailable("perf filters only as root")
    program = made("touch_pages", lambda path: run(["gcc", "-O2", ROOT / "tests/programs/touch_pages.c", "-o", path]))
    options = ["-d", "-e", "page-faults", "-c", 1, "--filter", "addr < 4096 || mem_op == store"]
    ours, theirs = skid_record(*options), perf_record(*options)
    start = [best([*profiler, "true"], runs=10, before=fresh) for profiler in (ours, theirs)]
    table.ratio("starting with a filter", start[0].wall, "perf", start[1].wall, 4)

    faults = 2_000_000
    work: Command = [program, 1000, faults // 1000]
    rounds = [[run([*profiler, *work]).cpu for profiler in ([], ours, theirs)] for _ in range(7)]
    plain, with_ours, with_theirs = (min(times[i] for times in rounds) for i in range(3))
    table.ratio("CPU for a dropped sample", (with_ours - start[0].cpu - plain) / faults, "perf",
                (with_theirs - start[1].cpu - plain) / faults, 1, lambda value: f"{value * 1e9:.0f} ns")
