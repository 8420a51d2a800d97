"""Reading a compressed recording, and a very large one."""
import struct
from pathlib import Path

import inputs
import workloads
from harness import SKID, Table, best, case, made, need, perf_recording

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
    path = perf_recording("zstd.data", inputs.clock(90000, "-z"),
                          inputs.for_seconds(15, workloads.python(), workloads.clang()))
    stream = made("zstd.zst", lambda output: output.write_bytes(zstd_stream(path)))
    ours, alone = best([SKID, *REPORT, path]).wall, best([need("zstd"), "-dc", stream]).wall
    table.figure("report, zstd", f"{ours * 1000:.0f} ms", f"zstd -d {alone * 1000:.0f} ms",
                 f"{ours / alone:.2f}x its time", "1.5x", met=ours <= 1.5 * alone)


@case
def read_large(table: Table) -> None:
    options = ["-e", "cpu-clock", "-F", "5000", "-m", "32M", "--call-graph", "dwarf,65528"]
    path = perf_recording("large.data", options, inputs.for_seconds(25, workloads.python()))
    size, timing = path.stat().st_size, best([SKID, *REPORT, path], runs=2)
    path.unlink()
    table.figure(f"report's peak memory with mapped files, {size / 2**30:.1f} GB of stack copies",
                 f"{timing.peak_mb:.0f} MB", result=f"read in {timing.wall:.1f} s", target="150 MB",
                 met=timing.peak_mb < 150)
