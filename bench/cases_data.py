"""Reading a compressed recording, and a very large one."""
import struct
from pathlib import Path

import inputs
import workloads
from harness import SKID, Table, best, case, made, need, peak_memory_mb, perf_recording, seconds

REPORT = ["report", "--stdio", "--no-inline", "-i"]
COMPRESSED_RECORD = 81
LAST_EMPTY_BLOCK = b"\1\0\0"


def zstd_stream(recording: Path) -> bytes:
    """What the compressed records hold, as one frame. perf never ends its own."""
    data = recording.read_bytes()
    offset, length = struct.unpack_from("QQ", data, 40)
    end, pieces = offset + length, []
    while offset < end:
        kind, _, size = struct.unpack_from("IHH", data, offset)
        if kind == COMPRESSED_RECORD:
            pieces.append(data[offset + 8:offset + size])
        offset += size
    return b"".join(pieces) + LAST_EMPTY_BLOCK


@case
def read_zstd(table: Table) -> None:
    both = workloads.python(), workloads.clang()
    for name, options, duration in (("flat samples", inputs.clock(40000), 64),
                                    ("few flat samples", inputs.clock(40000), 10),
                                    ("frame-pointer stacks", inputs.clock(40000, "-g"), 20),
                                    ("stack copies", inputs.clock(4000, "--call-graph", "dwarf"), 10)):
        stem = "zstd-" + name.replace(" ", "-")
        path = perf_recording(f"{stem}.data", [*options, "-z"], inputs.for_seconds(duration, *both))
        stream = made(f"{stem}.zst", lambda output: output.write_bytes(zstd_stream(path)))
        ours, alone = best([SKID, *REPORT, path]).wall, best([need("zstd"), "-dc", stream]).wall
        table.figure(f"report, compressed {name}", seconds(ours), f"zstd -d {seconds(alone)}",
                     f"{ours / alone:.2f}x its time", "1.5x", met=ours <= 1.5 * alone)


@case
def read_large(table: Table) -> None:
    options = ["-e", "cpu-clock", "-F", "5000", "-m", "32M", "--call-graph", "dwarf,65528"]
    path = perf_recording("large.data", options, inputs.for_seconds(25, workloads.python()))
    size, timing = path.stat().st_size, best([SKID, *REPORT, path], runs=2)
    peak = peak_memory_mb([SKID, *REPORT, path])
    path.unlink()
    table.figure(f"report's peak memory with mapped files, {size / 2**30:.1f} GB of stack copies",
                 f"{peak:.0f} MB", result=f"read in {timing.wall:.1f} s", target="150 MB",
                 met=peak < 150)
