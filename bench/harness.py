"""Times skid beside its peers and collects the figures."""
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Mapping, Optional, Sequence, Union

Command = Sequence[Union[str, Path, int]]

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "bench" / "sources"
SKID = (ROOT / os.environ.get("SKID", "build/skid")).resolve()
PEERS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "skid-peers"
PERF = PEERS / "perf"  # 6.12
DEBIAN_PERF = Path("/usr/bin/perf")
SAMPLY = PEERS / "samply"
PYTHON = Path("/usr/bin/python3")
# Inputs are made once and kept. Delete the folder to make them again.
WORK = Path(os.environ.get("SKID_BENCH_DIR", ROOT / "build" / "bench")).resolve()


class Unavailable(Exception):
    """A case cannot run on this machine, for the reason given."""


@dataclass
class Timing:
    wall: float  # Seconds.
    cpu: float  # Seconds, with children.
    stderr: str


@dataclass
class Table:
    """The figures of one run. A row whose target is missed says so."""
    rows: list[tuple[str, ...]] = field(default_factory=list)

    def figure(self, what: str, ours: str, peer: str = "", result: str = "", target: str = "",
               met: bool = True) -> None:
        self.rows.append((what, ours, peer, result, target + ("" if met else " MISSED")))
        print("| " + " | ".join(self.rows[-1]) + " |", flush=True)

    def ratio(self, what: str, ours: float, peer_name: str, theirs: float, target: float,
              show: Optional[Callable[[float], str]] = None) -> None:
        """`ours` should be `target` times smaller than `theirs`. Both are seconds unless `show` says otherwise."""
        show = show or seconds
        self.figure(what, show(ours), f"{peer_name} {show(theirs)}", f"{theirs / ours:.1f}x", f"{target:g}x",
                    theirs / ours >= target)


Case = Callable[[Table], None]
CASES: list[Case] = []


def case(function: Case) -> Case:
    """Registers a benchmark. `make bench BENCH=WORD` runs those whose name contains the word."""
    CASES.append(function)
    return function


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.0f} ms" if value >= 0.02 else f"{value * 1000:.1f} ms"


def need(program: Union[str, Path]) -> Path:
    found = shutil.which(program)
    if not found:
        raise Unavailable(f"{program} is not installed")
    return Path(found)


def environment() -> dict[str, str]:
    """Ours, with a home in WORK and no debuginfod."""
    home = WORK / "home"
    home.mkdir(parents=True, exist_ok=True)
    return {"RUSTUP_HOME": str(Path.home() / ".rustup"), **os.environ, "HOME": str(home),
            "XDG_CACHE_HOME": str(home / "cache"), "DEBUGINFOD_URLS": ""}


def run(command: Command, env: Optional[Mapping[str, str]] = None, stdin: Optional[Path] = None,
        stdout: Optional[Path] = None, user: Optional[int] = None, cwd: Optional[Path] = None) -> Timing:
    """Runs a command once, in WORK and with a home of its own. It must succeed."""
    variables = {**environment(), **(env or {})}
    with open(stdin or os.devnull, "rb") as source, open(stdout or os.devnull, "wb") as sink, \
            tempfile.TemporaryFile("w+", errors="replace", dir=WORK) as errors:
        start = time.perf_counter()
        child = subprocess.Popen([str(word) for word in command], stdin=source, stdout=sink, stderr=errors,
                                 cwd=cwd or WORK, env=variables, user=user)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        timing = Timing(wall, usage.ru_utime + usage.ru_stime, errors.read())
    if child.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} gave {child.returncode}: {timing.stderr[-2000:]}")
    return timing


def best(command: Command, runs: int = 5, budget: float = 6.0, stdin: Optional[Path] = None,
         before: Optional[Callable[[], None]] = None) -> Timing:
    """The quickest of `runs` runs, or of as many as fit `budget` seconds. `before` precedes each."""
    for word in command:  # The kernel may have dropped an input from the page cache.
        if str(word).endswith(".data") and Path(str(word)).is_file():
            run(["cat", word])
    timings: list[Timing] = []
    while len(timings) < runs and sum(timing.wall for timing in timings) < budget:
        if before:
            before()
        timings.append(run(command, stdin=stdin))
    return min(timings, key=lambda timing: timing.wall)


def faster_perf(arguments: Command, runs: int = 2, budget: float = 6.0) -> tuple[str, float]:
    """The name and time of whichever perf is quicker, of those that do not fail."""
    times = {}
    for name, perf in ("perf 6.12", PERF), ("perf 6.1", DEBIAN_PERF):
        try:
            times[name] = best([need(perf), *arguments], runs, budget).wall
        except RuntimeError as failure:
            print(f"| {name} failed: {str(failure).splitlines()[0].replace(f'{WORK}/', '')} | | | | |")
    if not times:
        raise Unavailable("both perfs fail")
    return min(times.items(), key=lambda item: item[1])


def peak_memory_mb(command: Command) -> float:
    """Resident, mapped files included. A child of this process would count this one's memory too."""
    return int(run([need("time"), "-f", "\n%M", *command]).stderr.split()[-1]) / 1024


def own_memory_mb(command: Command) -> float:
    """The most resident memory, apart from mapped files, seen by looking without pause while the command runs."""
    peak = 0
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                          env=environment()) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text()
            peak = max(peak, sum(map(int, re.findall(r"^Rss(?:Anon|Shmem):\s*(\d+)", status, re.MULTILINE))))
    if child.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} gave {child.returncode}")
    return peak / 1024


def clear_cache() -> None:
    """Removes whatever skid has cached on disk."""
    shutil.rmtree(WORK / "home" / "cache", ignore_errors=True)


def made(name: str, make: Callable[[Path], object]) -> Path:
    """An input in WORK, which `make` writes if it is not there yet."""
    path = WORK / name
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        partial = WORK / f"partial-{name}"
        make(partial)
        partial.rename(path)
    return path


def perf_recording(name: str, options: Command, workload: Command) -> Path:
    """A recording by perf 6.12, made once."""
    return made(name, lambda path: run([need(PERF), "record", "--no-bpf-event", "-N", "-o", path, *options, "--",
                                        *workload]))
