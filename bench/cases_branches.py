"""Branch records: skid report -b and skid script -F brstack beside perf."""
import random
import struct
import subprocess
import sys
from pathlib import Path

import workloads
from harness import PERF, SKID, Table, best, case, made, need, run
from inputs import for_seconds

DEPTH = 32
BASE = 0x7f0000000000


def write_recording(path: Path, records: int) -> None:
    """Random branches between real functions of the Python interpreter, some hot and most cold, with cycles."""
    binary = str(Path(sys.executable).resolve())
    symbols = subprocess.run(["nm", "-D", "-S", "--defined-only", binary], capture_output=True, text=True, check=True)
    rows = [line.split() for line in symbols.stdout.splitlines()]
    functions = [(int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4 and row[2] == "T"]
    lowest = min(start for start, _ in functions) & ~0x3fffff
    rng = random.Random(1)
    edges = []
    for _ in range(20000):
        (start, size), (callee, _) = rng.choice(functions), rng.choice(functions)
        target = callee if rng.random() < 0.3 else start + rng.randrange(size)
        source, cycles = start + rng.randrange(size), rng.randint(1, 20)
        edges.append([struct.pack("3Q", BASE - lowest + source, BASE - lowest + target, cycles + late << 4 | flag)
                      for late, flag in [(0, 2)] * 5 + [(1, 2), (2, 2), (15, 1)]])

    def record(kind: int, body: bytes) -> bytes:
        return struct.pack("IHH", kind, 2, 8 + len(body) + -len(body) % 8) + body + bytes(-len(body) % 8)

    data = [record(3, struct.pack("II", 1, 1) + b"python\0"),
            record(1, struct.pack("II3Q", 1, 1, BASE, 1 << 26, 0) + binary.encode() + b"\0")]
    for time in range(records // DEPTH):
        first = int((len(edges) - DEPTH) * rng.random() ** 8)
        entries = b"".join(rng.choice(edge) for edge in edges[first:first + DEPTH])
        data.append(record(9, entries[8:16] + struct.pack("IIQQQ", 1, 1, time + 1, 100003, DEPTH) + entries))
        if time % 1000 == 999:
            data.append(record(68, b""))
    ip_tid_time_period_branches, any_branch = 0x907, 8
    attr = struct.pack("II8QQ", 0, 80, 0, 100003, ip_tid_time_period_branches, 0, 0, 0, 0, 0, any_branch) + bytes(16)
    size = sum(map(len, data))
    header = struct.pack("8s8Q", b"PERFILE2", 104, len(attr), 104, len(attr), 104 + len(attr), size, 0, 0)
    path.write_bytes(header + bytes(32) + attr + b"".join(data))


def against_perf(table: Table, what: str, recording: Path) -> None:
    for command, target in ("report -b --stdio", 20), ("script -F brstack", 10):
        arguments = [*command.split(), "--symfs", "/", "-i", str(recording)]
        table.ratio(f"{command}, {what}", best([SKID, *arguments]).wall,
                    "perf", best([need(PERF), *arguments], runs=2).wall, target)


@case
def branch_records_of_python(table: Table) -> None:
    recording = made("branches-python.data", lambda path: run(
        [SKID, "record", "-b", "-F", 4000, "-o", path, "--", *for_seconds(7, workloads.python())]))
    listed = subprocess.run([SKID, "script", "-F", "brstack", "-i", recording], capture_output=True, check=True)
    against_perf(table, f"{len(listed.stdout.split()):,} branch records of CPython", recording)


@case
def branch_records_scattered(table: Table) -> None:
    """Up to 80,000 distinct records, so the report has a row for every twenty of the first million."""
    for what, records in ("a million", 10**6), ("ten million", 10**7):
        recording = made(f"branches-{records}.data", lambda path: write_recording(path, records))
        against_perf(table, f"{what} scattered branch records", recording)
