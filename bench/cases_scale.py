"""256 CPUs, from a model of the kernel. Two cores cannot show the speed-up, so these find the part that has none."""
import os
import shutil
from collections import Counter
from pathlib import Path
from typing import Mapping, Optional

from harness import PERF, ROOT, SKID, WORK, Command, Table, best, case, need, own_memory_mb, run

CPUS = 256
FOLDER = WORK / "many-cpus"
RECORDING = FOLDER / "perf.data"
# Where the stacks of work that any number of threads can share begin.
PARTS = {"produce": "model", "run_drainer": "drainers", "consume_batch": "workers", "run_loop": "workers"}


def model() -> Path:
    build = Path(os.environ.get("SKID_MODELS", ROOT / "build" / "models")).resolve()
    if not build.exists():
        run(["meson", "setup", "-Dtests=true", build, ROOT])
    run(["ninja", "-C", build, "tests/models/skid-many-cpus"])
    return build / "tests/models/skid-many-cpus"


def time_by_part(command: Command, env: Optional[Mapping[str, str]] = None) -> Counter[str]:
    """Profiles skid with skid."""
    settings = [f"{name}={value}" for name, value in (env or {}).items()]
    profile, folded = FOLDER / "self.data", FOLDER / "self.folded"
    run([SKID, "record", "-F", 4000, "-e", "cpu-clock", "-o", profile, "--", "env", *settings, *command])
    run([SKID, "export", "-f", "folded", "--no-inline", "-i", profile], stdout=folded)
    nanoseconds: Counter[str] = Counter()
    for line in folded.read_text().splitlines():
        stack, weight = line.rsplit(" ", 1)
        names = (name.partition(".")[0] for name in stack.split(";"))  # Without a clone's suffix.
        nanoseconds[next((PARTS[name] for name in names if name in PARTS), "serial")] += int(weight)
    return nanoseconds


def record(samples: int) -> Counter[str]:
    shutil.rmtree(FOLDER, ignore_errors=True)
    for folder in "sys/bus/event_source/devices", "sys/devices/system/cpu", "proc":
        (FOLDER / folder).mkdir(parents=True)
    (FOLDER / "sys/devices/system/cpu/online").write_text(f"0-{CPUS - 1}\n")
    os.mkfifo(FOLDER / "done")
    env = {"SYSFS_PATH": f"{FOLDER}/sys", "PROCFS_PATH": f"{FOLDER}/proc", "MODEL_DONE": f"{FOLDER}/done",
           "MODEL_SAMPLES": str(samples // CPUS)}
    return time_by_part(["sh", "-c", 'ln -s /proc/$$ "$PROCFS_PATH/$$" && exec "$@"', "-", model(), "record", "-a",
                         "-e", "cpu-clock:u", "-m", "1M", "--call-graph", "dwarf,32768", "-o", RECORDING, "cat",
                         FOLDER / "done"], env)


def show(table: Table, what: str, nanoseconds: Counter[str], samples: int) -> None:
    parts = ", ".join(f"{part} {nanoseconds[part] / samples:.0f} ns" for part in ("serial", "drainers", "workers")
                      if nanoseconds[part])
    table.figure(f"{what}, a sample", parts,
                 result=f"one thread caps it at {samples / nanoseconds['serial'] * 1000:.1f}M/s")


@case
def scale_to_256_cpus(table: Table) -> None:
    samples = CPUS * 8000
    show(table, f"record on {CPUS} modelled CPUs", record(samples), samples)
    for command, target in (["report", "--stdio", "--no-inline"], 25), (["script", "--no-inline"], 10):
        arguments: Command = [*command, "-i", RECORDING]
        show(table, f"{command[0]} of that", time_by_part([SKID, *arguments]), samples)
        table.ratio(f"{command[0]} of that", best([SKID, *arguments]).wall, "perf",
                    best([need(PERF), *arguments], runs=1).wall, target)
        table.figure(f"{command[0]}'s memory with {CPUS} threads",
                     f"{own_memory_mb([SKID, *arguments, '-j', CPUS]):.0f} MB")
    shutil.rmtree(FOLDER)
