"""Wall-clock time: how near the split is to what a program measures of itself, and what it costs. Series of files."""
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional

from harness import DEBIAN_PERF, PERF, ROOT, SKID, Command, Table, case, environment, made, need, run

NOBODY = 65534
USERS: dict[str, Optional[int]] = {"root": None, "no root": NOBODY} if os.geteuid() == 0 else {"no root": None}


@contextmanager
def public_folder() -> Iterator[Path]:
    """Holds skid and the program, for any user."""
    program = made("waits", lambda path: run(["gcc", "-O2", "-g", "-pthread", ROOT / "tests/programs/waits.c", "-o",
                                              path]))
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        shutil.copy(SKID, Path(name) / "skid")
        shutil.copy(program, name)
        yield Path(name)


def run_in(folder: Path, user: Optional[int], *command: object) -> str:
    run([str(word) for word in command], user=user, cwd=folder, stdout=folder / "out",
        env={"HOME": str(folder), "XDG_CACHE_HOME": str(folder)})
    return (folder / "out").read_text()


def worst_error(folder: Path, user: Optional[int], *arguments: int) -> float:
    """In points. Time without a stack counts against the split."""
    printed = run_in(folder, user, "./skid", "record", "--wall", "./waits", *arguments)
    truth = {line.split()[0]: int(line.split()[1]) for line in printed.splitlines()}
    found: Counter[str] = Counter()
    for line in run_in(folder, user, "./skid", "export", "-f", "folded").splitlines():
        stack, ns = line.rsplit(" ", 1)
        found.update({name: int(ns) for name in set(stack.split(";")) & truth.keys()})
    return max(100 * abs(found[name] - ns) / sum(truth.values()) for name, ns in truth.items())


@case
def wall_split(table: Table) -> None:
    shapes = {"sleeps of 60 and 30 ms": (1, 100_000, 3000), "sleeps of 600 and 300 us": (1, 1000, 3000),
              "sleeps of 120 and 60 us": (1, 200, 3000), "beside 1,000 blocked threads": (1, 100_000, 3000, 1000),
              "10 threads": (10, 10_000, 3000)}
    for who, user in USERS.items():
        with public_folder() as folder:
            for shape, arguments in shapes.items():
                error = worst_error(folder, user, *arguments)
                table.figure(f"--wall, {who}, error in a 10/60/30 split, {shape}", f"{error:.1f} points", target="3",
                             met=error <= 3)


@case
def wall_cost(table: Table) -> None:
    """Two threads on one CPU pass a byte to and fro. The CPU time is that of the program and the recorder."""
    rounds = 200_000
    with public_folder() as folder:
        work: Command = ["taskset", "-c", min(os.sched_getaffinity(0)), need(DEBIAN_PERF), "bench", "sched", "pipe",
                         "-T", "-l", rounds]

        def cpu(command: Command, user: Optional[int] = None) -> float:
            return min(run(command, user=user, cwd=folder, env={"HOME": str(folder)}).cpu for _ in range(3))

        plain = cpu(work)

        def a_switch(profiler: Command, user: Optional[int] = None) -> str:
            return f"{(cpu([*profiler, *work], user) - plain) / 2 / rounds * 1e6:.1f} us"

        theirs: Command = [PERF, "record", "--no-bpf-event", "-N", "-o", "/dev/null", "-e", "cpu-clock/freq=999/", "-e",
                           "cs/period=1/", "--switch-events", "--call-graph", "dwarf", "--"]
        for who, user in USERS.items():
            wall = ["./skid", "record", "--wall", "-o", "/dev/null", "--"]
            table.figure(f"--wall, {who}, added CPU a switch", a_switch(wall, user),
                         f"perf, 8 KB to /dev/null, {a_switch(theirs)}" if who == "root" and PERF.exists() else "")
            idle = cpu([*wall, "sleep", 2], user) - cpu([*wall, "true"], user)
            table.figure(f"--wall, {who}, CPU while the program sleeps", f"{idle / 2:.1%}")


@case
def switch_output_memory(table: Table) -> None:
    """A shell starts programs without pause, and the recorder starts twenty files a second."""
    with public_folder() as folder:
        command = [str(SKID), "record", "-q", "--switch-output=50ms", "--switch-max-files=2", "sh", "-c",
                   "while :; do /bin/true; done"]
        with subprocess.Popen(command, cwd=folder, env=environment()) as recorder:
            sizes = []
            for pause in (10, 20):
                time.sleep(pause)
                found = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())
                sizes.append(int(found[0]) / 1024)
            recorder.terminate()
    table.figure("--switch-output, memory after 10 s and 30 s", f"{sizes[0]:.1f} MB, {sizes[1]:.1f} MB", target="flat",
                 met=sizes[1] < 1.1 * sizes[0])
