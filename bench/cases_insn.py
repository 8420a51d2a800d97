"""skid report --insn on generated IBS samples, beside the nearest that perf has, which decodes no payload."""
import random
import re
import struct
import subprocess
from pathlib import Path

from harness import PERF, PYTHON, SKID, Command, Table, best, case, made, need

TARGET = 20
IBS_OP_TYPE = 11
FIELDS = 0x10f | 1 << 10 | 1 << 15 | 1 << 24  # ip, tid, time, addr, period, raw, data source and weight.


def text(value: str) -> bytes:
    return struct.pack("<I64s", 64, value.encode())


def write_ibs(path: Path, count: int) -> None:
    """Ops in the code of CPython: a few thousand hot ones, and a long tail."""
    binary, rng = PYTHON.resolve(), random.Random(count)
    segments = subprocess.run(["readelf", "-lW", binary], capture_output=True, text=True, check=True).stdout
    offset, start, size = (int(word, 16) for word in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", segments)[0])
    places = [start + rng.randrange(size) for _ in range(20000)]
    mapping = struct.pack("<IHHII3Q256s", 1, 2, 296, 1, 1, start, size, offset, bytes(binary))
    sample = struct.Struct("<IHHQII3QII8QQQ")
    with open(path, "wb") as out:
        out.seek(248)
        out.write(mapping)
        for time, ip in enumerate(rng.choices(places, [1 / (rank + 10) for rank in range(len(places))], k=count)):
            data = rng.getrandbits(3) << 35 | rng.getrandbits(8) << 16 | rng.getrandbits(5)
            access = rng.choice((0, 0, 0x20001, 0x20001, 0x20002, 0x20081, 0x120085)) | rng.getrandbits(8) << 32
            out.write(sample.pack(9, 2, sample.size, ip, 1, 1, time + 1, 0x7000, 65536, 68, 0x3ff, 6 << 16, ip, data, 3,
                                  access, 0x7000, 0, 0, access >> 32, 0x10268100142))
            if time % 4096 == 4095:
                out.write(struct.pack("<IHH", 68, 0, 8))
        end = out.tell()
        features = {6: text("x86_64"), 9: text("AuthenticAMD,23,49,0"),
                    16: struct.pack("<II", 1, IBS_OP_TYPE) + text("ibs_op")}
        at = end + 16 * len(features)
        for section in features.values():
            out.write(struct.pack("<QQ", at, len(section)))
            at += len(section)
        out.write(b"".join(features.values()))
        out.seek(0)
        out.write(struct.pack("<8s9Q24x", b"PERFILE2", 104, 144, 104, 144, 248, end - 248, 0, 0,
                              sum(1 << bit for bit in features)))
        out.write(struct.pack("<II3Q112x", IBS_OP_TYPE, 128, 0, 65536, FIELDS))


@case
def insn_report(table: Table) -> None:
    recording = made("ibs.data", lambda path: write_ibs(path, 1_000_000))
    for what, keys in ("instruction", "dso,symoff"), ("function", "sym"):
        arguments: Command = ["--stdio", "--sort", keys, "--symfs", "/", "-i", recording]
        table.ratio(f"report --insn by {what}, a million IBS samples",
                    best([SKID, "report", "--insn", *arguments]).wall, "perf report",
                    best([need(PERF), "report", *arguments], runs=2).wall, TARGET)


@case
def insn_decode(table: Table) -> None:
    recording = made("ibs.data", lambda path: write_ibs(path, 1_000_000))
    theirs = best([need(PERF), "report", "-D", "-i", recording], runs=1).wall
    table.ratio("script -F +insn_fate, a million IBS samples",
                best([SKID, "script", "-F", "+insn_fate", "--symfs", "/", "-i", recording]).wall,
                "perf report -D", theirs, TARGET)
    table.ratio("script -D, a million IBS samples", best([SKID, "script", "-D", "-i", recording], runs=2).wall,
                "perf report -D", theirs, TARGET)
