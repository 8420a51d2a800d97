"""Names: source lines beside llvm-symbolizer, and what storing names costs a recording."""
import os
import struct
from pathlib import Path

import source_lines
import workloads
from harness import SKID, WORK, Table, Unavailable, best, case, clear_cache, need, run, seconds

ADDRESSES = 10000


def compare_lines(table: Table, what: str, pattern: str) -> None:
    found = sorted(Path("/").glob(pattern.lstrip("/")))
    if not found:
        raise Unavailable(f"{what} is not installed at {pattern}")
    need("llvm-symbolizer")
    binary, driver, addresses = found[0].resolve(), SKID.parent / "symbolize", WORK / "addresses"
    addresses.write_text(source_lines.random_addresses(binary, ADDRESSES))
    kinds = source_lines.compare(driver, binary, ADDRESSES)
    if not any(len(ours) > 1 for _, ours, _ in kinds["equal"] + kinds["other chain"]):
        raise Unavailable(f"{binary} has no debug information")
    different = len(kinds["other chain"]) + len(kinds["other line"])
    table.figure(f"{what}: other line or inline chain", f"{different} of {ADDRESSES}", "llvm-symbolizer",
                 f"{len(kinds['other symbol'])} other aliases", "0", not different)
    table.ratio(f"{what}: {ADDRESSES} addresses", best([driver, binary], stdin=addresses, before=clear_cache).wall,
                "llvm-symbolizer", best([*source_lines.PEER, binary], stdin=addresses).wall, 2)


@case
def names_libc(table: Table) -> None:
    compare_lines(table, "libc", "/usr/lib/*-linux-gnu/libc.so.6")


@case
def names_libpython(table: Table) -> None:
    compare_lines(table, "libpython", "/usr/lib/*-linux-gnu/libpython3.*d.so.1.0")


@case
def names_large(table: Table) -> None:
    """HotSpot with openjdk-17-dbg, unless SKID_BENCH_DWARF names another binary."""
    compare_lines(table, "large C++", os.environ.get("SKID_BENCH_DWARF", "/usr/lib/jvm/*/lib/server/libjvm.so"))


def names_part_size(recording: Path) -> int:
    """The part is its version, its length, and a zstd frame, which is the last in an uncompressed recording."""
    content = recording.read_bytes()
    frame = content.rindex(struct.pack("<I", 0xFD2FB528))
    size, at = content[frame - 1], frame - 2
    while content[at] & 0x80:
        size, at = size << 7 | content[at] & 0x7F, at - 1
    return size


@case
def names_stored(table: Table) -> None:
    """All that follows the workload's exit is counted, so the time is an upper bound."""
    recording, stamp = WORK / "names.data", WORK / "names.stamp"
    for cache in ("cold", "warm"):
        if cache == "cold":
            clear_cache()
        run([SKID, "record", "-o", recording, "--", "sh", "-c", f'"$@"; touch {stamp}', "sh", *workloads.python()])
        delay = recording.stat().st_mtime - stamp.stat().st_mtime
        table.figure(f"storing names of CPython, {cache} cache", seconds(delay), target="under 0.3 s", met=delay < 0.3)
    size = names_part_size(recording)
    share = size / (recording.stat().st_size - size)
    table.figure("size that they add", f"{share:.1%}", target="under 10%", met=share < 0.1)
