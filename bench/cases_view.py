"""The terminal UI on a million samples, and skid top beside perf top."""
import fcntl
import os
import pty
import select
import shlex
import struct
import subprocess
import termios
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NamedTuple

import workloads
from cases_annotate import million
from harness import PERF, SKID, WORK, Command, Table, case, environment, made, need, run, seconds

ROWS, COLUMNS = 50, 200
UP, DOWN, RIGHT, LEFT, END, PAGE_DOWN = "\033OA", "\033OB", "\033OC", "\033OD", "\033OF", "\033[6~"
# Each changes the screen. Escape is sent as Backspace, which ncurses need not wait to tell from a longer sequence.
BACK = "\177"
KEYS = [DOWN, DOWN, UP, "c", DOWN, "*", PAGE_DOWN, END, "g", "C", "-", "s", DOWN, "c", "C", "-", "s", "d", "d",
        "/", "m", "a", "\n", BACK, "2", DOWN, "*", PAGE_DOWN, "3", DOWN, DOWN, "\n", PAGE_DOWN, BACK,
        "4", "s", "\n", BACK, "5", "\n", BACK, "6", "?", "1", "g", "\n", DOWN, "o", LEFT]


class Terminal(NamedTuple):
    process: "subprocess.Popen[bytes]"
    fd: int

    def await_output(self, since: float, wanted: bytes = b"", patience: float = 10, quiet: float = 0.1) -> float:
        """The time from `since` to the last byte of a burst of output that has `wanted`; 0 if none comes."""
        seen, last = b"", since
        while select.select([self.fd], [], [], quiet if seen and wanted in seen else patience)[0]:
            seen += os.read(self.fd, 1 << 16)
            last = time.perf_counter()
        return last - since


@contextmanager
def on_terminal(command: Command) -> Iterator[Terminal]:
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    variables = {**environment(), "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
    with subprocess.Popen(["setsid", "-c", *map(str, command)], stdin=slave, stdout=slave, stderr=slave, cwd=WORK,
                          env=variables) as process:
        try:
            yield Terminal(process, master)
        finally:
            process.kill()
            os.close(master)
            os.close(slave)


def browse(recording: Path, has_stacks: bool) -> list[float]:
    """The times to the first screen and to the first with stacks, and then that of each key."""
    start = time.perf_counter()
    with on_terminal([SKID, "report", "-i", recording]) as terminal:
        first = terminal.await_output(start, b"quit", quiet=0)
        times = [first, terminal.await_output(start, b"Called by" if has_stacks else b"", patience=1.5) or first]
        for key in KEYS:
            start = time.perf_counter()
            os.write(terminal.fd, key.encode())
            times.append(terminal.await_output(start, patience=1))
        if terminal.process.poll() is not None:
            raise RuntimeError(f"skid report ended with {terminal.process.returncode}")
    return times


def deep_million() -> Path:
    """About a million complete stacks of CPython and clang++. Bounded by CPU time, as million() is."""
    ticks = "$(awk '{ print $16 + $17 }' /proc/$$/stat)"
    loops = (shlex.join(["sh", "-c", f"while [ {ticks} -lt 2500 ]; do {shlex.join(map(str, command))}; done"])
             for command in (workloads.python(), workloads.clang()))
    return made("deep-million.data", lambda path: run([SKID, "record", "-e", "cpu-clock", "-F", 20000, "-m", "64M",
                                                       "-o", path, "--", "sh", "-c", "; ".join(loops)]))


@case
def view_report(table: Table) -> None:
    for what, recording in ("flat", million()), ("deep stacks", deep_million()):
        runs = [browse(recording, what != "flat") for _ in range(3)]
        first, whole, *keys = (min(times[step] for times in runs) for step in range(len(KEYS) + 2))
        slowest = max(keys)
        table.figure(f"report on a terminal, a million samples, {what}: first screen", seconds(first),
                     result=f"whole after {seconds(whole)}", target="0.3 s", met=first < 0.3)
        table.figure(f"the same: slowest of {len(KEYS)} keys", seconds(slowest), target="50 ms", met=slowest < 0.05)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def top_share(command: Command, duration: float = 20) -> float:
    """The CPU that a top takes for each second of the process that it watches, from its own start."""
    with subprocess.Popen(list(map(str, workloads.templates(3600))), stdout=subprocess.DEVNULL) as target:
        try:
            with on_terminal([*command, "-p", target.pid]) as terminal:
                end = time.perf_counter() + duration
                while time.perf_counter() < end:
                    terminal.await_output(0, patience=0.2)
                if terminal.process.poll() is not None:
                    raise RuntimeError(f"{command[0]} ended with {terminal.process.returncode}")
                return cpu_seconds(terminal.process.pid) / cpu_seconds(target.pid)
        finally:
            target.kill()


@case
def view_top(table: Table) -> None:
    rates: dict[str, Command] = {"each tool's own rate": [], "both at 999 Hz": ["-F", 999],
                                 "both at 4000 Hz": ["-F", 4000]}
    for what, rate in rates.items():
        table.ratio(f"top's share of a CPU, {what}", top_share([SKID, "top", *rate]), "perf top -g",
                    top_share([need(PERF), "top", "-g", *rate]), 2, lambda share: f"{share:.2%}")
