"""Memory samples: skid mem report and skid c2c report beside perf."""
import random
import struct
import subprocess
import sys
from pathlib import Path

from harness import PERF, SKID, Table, best, case, made, need

BASE, HEAP, THREADS = 0x7f0000000000, 0x10000000, 8
LOAD, STORE, HITM = 2, 4, 0x10
# The operation, legacy level, level number, snoop result and least latency of each kind of access.
USUAL = [(LOAD, 0xa, 1, 2, 30), (LOAD, 0x12, 12, 2, 40), (LOAD, 0x22, 2, 2, 30), (LOAD, 0x42, 3, 2, 60),
         (LOAD, 0x82, 13, 2, 200), (STORE, 0xa, 1, 1, 0), (STORE, 0xa, 1, 1, 0)]
CONTENDED = [(LOAD, 0x42, 3, HITM, 120), (LOAD, 0xa, 1, 2, 30), (STORE, 0xc, 1, 1, 0)]


def record(kind: int, body: bytes) -> bytes:
    return struct.pack("IHH", kind, 2, 8 + len(body) + -len(body) % 8) + body + bytes(-len(body) % 8)


def write_recording(path: Path, samples: int) -> None:
    """Threads in real functions of the Python interpreter. A fifth of their accesses fight over 200 lines; the rest
    spread, hot and cold, over a heap of 256 MB."""
    binary = str(Path(sys.executable).resolve())
    symbols = subprocess.run(["nm", "-D", "--defined-only", binary], capture_output=True, text=True, check=True)
    starts = [int(row[0], 16) for row in map(str.split, symbols.stdout.splitlines()) if row[1] == "T"]
    rng = random.Random(1)
    code = [BASE - (min(starts) & ~0x3fffff) + rng.choice(starts) + rng.randrange(8) for _ in range(3000)]
    data = [record(3, struct.pack("II", 1, tid + 1) + b"python\0") for tid in range(THREADS)]
    for name, start, protection in (binary, BASE, 5), ("[heap]", HEAP, 3):
        mapping = struct.pack("II6QII", 1, 1, start, 1 << 28, 0, 0, 0, 0, protection, 2)
        data.append(record(10, mapping + name.encode() + b"\0"))
    for time in range(samples):
        thread = rng.randrange(THREADS)
        if rng.random() < 0.2:
            line = int(200 * rng.random() ** 4)
            kind, address, ip = rng.choice(CONTENDED), HEAP + 64 * line + 8 * thread, code[line + rng.randrange(2)]
        else:
            kind, address = rng.choice(USUAL), HEAP + (1 << 16) + 8 * int(33e6 * rng.random() ** 6)
            ip = code[int(3000 * rng.random() ** 4)]
        op, legacy, level, snoop, cycles = kind
        source = op | legacy << 5 | snoop << 19 | 0xa << 26 | level << 33
        data.append(record(9, struct.pack("QII6Q", ip, 1, thread + 1, time + 1, address, thread, 1009,
                                          int(cycles * (1 + rng.expovariate(2))), source)))
        if time % 1000 == 999:
            data.append(record(68, b""))
    fields, with_data_mappings = 0xc18f, 1 << 17
    attr = struct.pack("II8QQ", 4, 80, 0x1cd, 1009, fields, 0, with_data_mappings, 0, 0, 0, 0) + bytes(16)
    cpus = f"0-{THREADS - 1}".encode().ljust(64, b"\0")
    cpu_count, nodes = struct.pack("II", THREADS, THREADS), struct.pack("=IIQQI", 1, 0, 1 << 20, 1 << 19, 64) + cpus
    start, size = 104 + len(attr), sum(map(len, data))
    header = struct.pack("8s12Q", b"PERFILE2", 104, len(attr), 104, len(attr), start, size, 0, 0,
                         1 << 7 | 1 << 14, 0, 0, 0)
    sections = struct.pack("4Q", start + size + 32, len(cpu_count), start + size + 32 + len(cpu_count), len(nodes))
    path.write_bytes(header + attr + b"".join(data) + sections + cpu_count + nodes)


@case
def memory_samples(table: Table) -> None:
    recording = made("memory-1000000.data", lambda path: write_recording(path, 10**6))
    for ours, theirs in (("mem report", "mem report --stdio"), ("mem report --stdio",) * 2,
                         ("mem report --stdio -s mem,sym",) * 2, ("c2c report", "c2c report --stdio")):
        table.ratio(f"{ours}, a million samples", best([SKID, *ours.split(), "--symfs", "/", "-i", recording]).wall,
                    "perf", best([need(PERF), *theirs.split(), "-i", recording], runs=1).wall, 20)
