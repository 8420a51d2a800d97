"""skid flame beside perf script, the size and speed of its page, and the false alarms of skid diff."""
import json
import os
import re
import sys
from pathlib import Path

import inputs
import workloads
from harness import PERF, ROOT, SKID, SOURCES, WORK, Command, Table, Unavailable, best, case, made, need, \
    perf_recording, run, seconds

TARGET = 20
MAX_PAGE_MB = 5
RUNS = 15


def cpu_seconds(limit: int, command: Command) -> Command:
    return ["sh", "-c", f'ulimit -t {limit}; "$@"; :', "-", *command]


def tangled_stacks() -> Path:
    """A million stacks, 48 deep and nearly all different."""
    program = made("tangle", lambda path: run([need("gcc"), "-O2", "-fno-omit-frame-pointer", "-fno-ipa-icf",
                                               SOURCES / "tangle.c", "-o", path]))
    return perf_recording("tangle.data", inputs.clock(40000, "-g"), cpu_seconds(26, [program]))


def compiler_stacks() -> Path:
    """About a million complete stacks of clang++. perf cannot record those, but it reads them."""
    repeated: Command = ["sh", "-c", 'for i in $(seq 12); do "$@"; done', "-", *workloads.clang()]
    return made("clang-stacks.data", lambda path: run([SKID, "record", "-e", "cpu-clock", "-F", 15000, "-o", path, "--",
                                                       *repeated]))


def seconds_to_open(page: Path) -> float:
    """From the start of navigation until the graph has been painted, in a browser that is already running."""
    need("chromedriver")
    run([sys.executable, ROOT / "tests" / "cli" / "browser.py", page], stdout=WORK / "opened.txt",
        env={"HOME": os.fspath(WORK / "home")})
    return float((WORK / "opened.txt").read_text())


def measure_page(table: Table, what: str, recording: Path) -> None:
    page = WORK / "flame.html"
    ours = best([SKID, "flame", "-i", recording, "-o", page]).wall
    samples = re.search(r'"Samples","(\d+)', page.read_text())
    what = f"{int(samples[1]):,} {what}" if samples else what
    table.ratio(f"flame, {what}", ours, "perf script",
                best([need(PERF), "script", "--no-inline", "-i", recording], runs=1).wall, TARGET)
    size = page.stat().st_size / 1e6
    table.figure(f"the page's size, {what}", f"{size:.1f} MB", target=f"{MAX_PAGE_MB} MB", met=size < MAX_PAGE_MB)
    opened = seconds_to_open(page)
    table.figure(f"opening the page, {what}", seconds(opened), target="1 s", met=opened < 1)


@case
def flame_deep_stacks(table: Table) -> None:
    measure_page(table, "complete stacks of clang++", compiler_stacks())
    measure_page(table, "distinct stacks, 48 deep", tangled_stacks())


@case
def flame_other_kinds(table: Table) -> None:
    measure_page(table, "frame-pointer stacks", inputs.frame_pointers())
    measure_page(table, "stack copies of CPython", inputs.python_copies())
    measure_page(table, "flat samples", inputs.flat())


@case
def export_formats(table: Table) -> None:
    recording = compiler_stacks()
    for name in "folded", "pprof", "firefox", "speedscope":
        table.figure(f"export -f {name}, complete stacks of clang++",
                     seconds(best([SKID, "export", "-f", name, "-i", recording]).wall))


@case
def diff_speed(table: Table) -> None:
    arguments: Command = ["diff", inputs.flat_tenth(), inputs.flat()]
    table.ratio("diff, flat samples", best([SKID, *arguments]).wall, "perf",
                best([need(PERF), *arguments], runs=2).wall,
                TARGET)


def count_alarms(table: Table, what: str, workload: Command) -> None:
    """Compares every pair of several runs of one program. Each change that is called real is a false alarm."""
    files = [WORK / f"same-{index}.data" for index in range(RUNS)]
    for path in files:
        run([SKID, "record", "-o", path, "--", *workload])
    reports = []
    for index, old in enumerate(files):
        for new in files[:index]:
            run([SKID, "diff", "--json", old, new], stdout=WORK / "same.json")
            reports.append(json.loads((WORK / "same.json").read_text()))
    for path in files:
        path.unlink()
    if not reports:
        raise Unavailable("there were no runs to compare")
    alarmed = sum(any(not row["noise"] for row in [report["total"], *report["rows"]]) for report in reports)
    rows = [row for report in reports for row in report["rows"]]
    widest = max(abs(report["total"]["percent"]) for report in reports)
    table.figure(f"diff's false alarms, {what}", f"{alarmed} of {len(reports)} pairs",
                 result=f"{sum(not row['noise'] for row in rows)} of {len(rows):,} rows; "
                        f"totals differ by up to {widest:.0f}%")


@case
def diff_false_alarms(table: Table) -> None:
    stages = made("stages",
                  lambda path: run([need("gcc"), "-O2", ROOT / "tests" / "programs" / "stages.c", "-o", path]))
    count_alarms(table, "two functions", [stages])
    count_alarms(table, "CPython", workloads.python())
