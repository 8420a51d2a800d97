"""Persistent entries: the cost of a sample and of a tracepoint hit, and the time of a dump.

Entries are pinned in a private mount, and watch only the benchmark's own process.
"""
import bisect
import json
import os
import signal
import statistics
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import workloads
from harness import PERF, SKID, WORK, Command, Table, Unavailable, best, case, environment, need, run, seconds


class Target:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def do(self, job: str) -> list[str]:
        assert self.process.stdin and self.process.stdout
        print(job, file=self.process.stdin, flush=True)
        return list(iter(self.process.stdout.readline, "\n"))

    def call_ns(self) -> float:
        return min(float(self.do("calls 100000")[0]) for _ in range(15))

    @contextmanager
    def armed(self, options: Command) -> Iterator[None]:
        run([SKID, "persist", "add", "bench", "-p", self.process.pid, *options])
        yield
        run([SKID, "persist", "remove", "bench"])


@contextmanager
def target() -> Iterator[Target]:
    if os.geteuid():
        raise Unavailable("it needs root")
    program = workloads.interrupted()
    script = f"mount -t bpf bpf /sys/fs/bpf && exec {program}"
    with subprocess.Popen([need("unshare"), "-m", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        started = Target(process)
        started.do("calls 1")
        os.environ["BPFFS_PATH"] = f"/proc/{process.pid}/root/sys/fs/bpf"
        try:
            yield started
        finally:
            del os.environ["BPFFS_PATH"]


@case
def persist_sample_cost(table: Table) -> None:
    """A sample costs the whole interruption that it lies in. Each CPU of a system-wide profile takes 99 a second."""
    recording, text = WORK / "persist.data", WORK / "persist.json"
    with target() as spinner, spinner.armed(["-e", "cpu-clock", "-F", "99", "-g"]):
        gaps = [[int(time) for time in line.split()] for line in spinner.do("spin 4000")]
        run([SKID, "persist", "dump", "bench", "-o", recording])
    run([SKID, "script", "--json", "-i", recording], stdout=text)
    times = [json.loads(line)["time"] for line in text.read_text().splitlines()]
    around = [(gaps[bisect.bisect(gaps, [time]) - 1], time) for time in times]
    cost = statistics.median(end - start for (start, end), time in around if start <= time <= end)
    share = 99 * cost / 1e9
    table.figure("persistent profile at 99 Hz with stacks, CPU", f"{share:.2%}",
                 result=f"{cost / 1000:.1f} us a sample",
                 target="0.5%", met=share < 0.005)


def cost_under_perf(caller: Target, event: str) -> float:
    command = [need(PERF), "record", "--overwrite", "--no-bpf-event", "-N", "-o", WORK / "persist-perf.data", "-e",
               event,
               "-p", caller.process.pid, "--", "sh", "-c", "echo; exec sleep 600"]
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          env=environment()) as perf:
        assert perf.stdout and perf.stdout.readline()
        cost = caller.call_ns()
        perf.send_signal(signal.SIGINT)
    return cost


@case
def persist_hit_cost(table: Table) -> None:
    for event in ("syscalls:sys_enter_getppid", "raw_syscalls:sys_enter"):
        with target() as caller:
            bare = caller.call_ns()
            theirs = cost_under_perf(caller, event) - bare
            with caller.armed(["-e", event]):
                ours = caller.call_ns() - bare
        table.ratio(f"persistent hit of `{event}`", ours, "perf record --overwrite", theirs, 1,
                    show=lambda ns: f"{ns:.0f} ns")


@case
def persist_dump(table: Table) -> None:
    recording = WORK / "persist.data"
    kinds: dict[str, list[str]] = {"tracepoint hits": [], "hits with stacks": ["-g"]}
    for name, options in kinds.items():
        with target() as caller, caller.armed(["-e", "syscalls:sys_enter_getppid", "--size", "64M", *options]):
            caller.do("calls 1000000")
            wall = best([SKID, "persist", "dump", "bench", "-o", recording],
                        before=lambda: Path(recording).unlink(missing_ok=True)).wall
        table.figure(f"`persist dump`, 64 MB of {name}", seconds(wall), target="500 ms", met=wall < 0.5)
