"""Writes perf.data from scratch, in either byte order and any form. It shares no code with skid's writer."""
import struct
import subprocess
from dataclasses import dataclass

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER, STACK_USER, WEIGHT,
 DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE) = (
    1 << bit for bit in range(24))
USUAL = IP | TID | TIME | PERIOD
KERNEL, USER, GUEST_KERNEL, GUEST_USER = 1, 2, 4, 5
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = (marker % 2**64 for marker in (-128, -512, -640))
SAMPLE_ID_ALL, DEFER_CALLCHAIN = 1 << 18, 1 << 38
FORMAT_ID, FORMAT_GROUP = 4, 8
HOSTNAME, ARCH, EVENT_DESC, GROUP_DESC, COMPRESSED = 3, 6, 12, 17, 27


def padded(data, unit=8):
    return data + bytes(-len(data) % unit)


@dataclass
class Event:
    name: str = "cpu-clock"
    id: int = 1
    sample_type: int = USUAL
    type: int = 1
    config: int = 0
    read_format: int = 0
    flags: int = SAMPLE_ID_ALL
    regs: int = 0
    branch_type: int = 0


class Recording:
    """Add records in file order, then take `file()` or `pipe()`. `order` is "<" or ">"."""

    def __init__(self, *events, order="<", attr_size=128, arch="x86_64"):
        self.events, self.order, self.attr_size, self.records = events or (Event(),), order, attr_size, []
        described = b"".join(self.attr(event) + self.pack("I", 1) + self.string(event.name) + self.words(event.id)
                             for event in self.events)
        self.features = {HOSTNAME: self.string("elsewhere"), ARCH: self.string(arch),
                         EVENT_DESC: self.pack("II", len(self.events), attr_size) + described}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        data = padded(text.encode() + b"\0", 64)
        return self.pack("I", len(data)) + data

    def attr(self, event):
        flags = event.flags if self.order == "<" else int(f"{event.flags:064b}"[::-1], 2)
        fields = self.pack("II5QII4QII", event.type, self.attr_size, event.config, 1000, event.sample_type,
                           event.read_format, flags, 0, 0, 0, 0, event.branch_type, event.regs, 64, 0)
        return (fields + self.words(event.regs)).ljust(self.attr_size, b"\0")[:self.attr_size]

    def encode(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.encode(kind, body, misc))

    def side_band(self, kind, body, misc=0, pid=1, time=0):
        event = self.events[0]
        fields = ((TID, self.pack("II", pid, pid)), (TIME, self.words(time)), (ID, self.words(event.id)),
                  (STREAM_ID, self.words(event.id)), (CPU, bytes(8)), (IDENTIFIER, self.words(event.id)))
        present = event.sample_type if event.flags & SAMPLE_ID_ALL else 0
        self.add(kind, padded(body) + b"".join(data for bit, data in fields if bit & present), misc)

    def comm(self, name, pid=1, time=0):
        self.side_band(3, self.pack("II", pid, pid) + name.encode() + b"\0", pid=pid, time=time)

    def mmap(self, path, start, length, pid=1, time=0, misc=USER):
        self.side_band(1, self.pack("II3Q", pid, pid, start, length, 0) + path.encode() + b"\0", misc, pid, time)

    def round(self):
        self.add(68)

    def sample(self, event=None, ip=0x1000, pid=1, time=1, period=1, cpu=0, misc=USER, counters=(), chain=(),
               branches=(), word=0, hw_index=None, raw=b"raw!"):
        """`counters` are (value, id) pairs; `branches` are (from, to), or (from, to, flags) if little-endian.
        `word` fills every field that has no argument of its own."""
        event = event or self.events[0]
        one, regs = self.words(word), self.words(2, *[word] * bin(event.regs).count("1"))
        mispredicted = 1 if self.order == "<" else 1 << 63
        fields = (
            (IDENTIFIER, self.words(event.id)), (IP, self.words(ip)), (TID, self.pack("II", pid, pid)),
            (TIME, self.words(time)), (ADDR, one), (ID, self.words(event.id)), (STREAM_ID, one),
            (CPU, self.pack("II", cpu, 0)), (PERIOD, self.words(period)),
            (READ, self.words(len(counters), *sum(counters, ()))), (CALLCHAIN, self.words(len(chain), *chain)),
            (RAW, self.pack("I", len(raw)) + raw),
            (BRANCH_STACK, self.words(len(branches), *([] if hw_index is None else [hw_index]),
                                      *sum(((entry + (mispredicted,))[:3] for entry in branches), ()))),
            (REGS_USER, regs), (STACK_USER, self.words(8) + b"a stack!" + self.words(8)), (WEIGHT, one),
            (DATA_SRC, one),
            (TRANSACTION, one), (REGS_INTR, regs), (PHYS_ADDR, one), (CGROUP, one), (DATA_PAGE_SIZE, one),
            (CODE_PAGE_SIZE, one), (AUX, self.words(8) + b"a trace!"))
        self.add(9, b"".join(data for bit, data in fields if bit & event.sample_type), misc)

    def compress(self, kind=81, piece=100):
        """Replaces the records with compressed ones of type 81 or 83, cut with no regard for what they hold."""
        data = subprocess.run(["zstd", "-c"], input=b"".join(self.records), capture_output=True, check=True).stdout
        self.records = []
        for start in range(0, len(data), piece):
            part = data[start:start + piece]
            self.add(kind, part if kind == 81 else self.words(len(part)) + padded(part))
        self.features[COMPRESSED] = self.pack("5I", 0, 1, 1, 1, 1 << 20)
        return self

    def file(self, magic=None):
        ids = self.words(*(event.id for event in self.events))
        attrs = b"".join(self.attr(event) + self.words(104 + 8 * index, 8) for index, event in enumerate(self.events))
        data, start = b"".join(self.records), 104 + len(ids) + len(attrs)
        bits, table, sections = sum(1 << bit for bit in self.features), b"", b""
        for _, section in sorted(self.features.items()):
            table += self.words(start + len(data) + 16 * len(self.features) + len(sections), len(section))
            sections += section
        header = self.words(104, self.attr_size + 16, 104 + len(ids), len(attrs), start, len(data), 0, 0,
                            *(bits >> shift & 2**64 - 1 for shift in range(0, 256, 64)))
        return (magic or self.magic()) + header + ids + attrs + data + table + sections

    def pipe(self):
        attrs = [self.encode(64, self.attr(event) + self.words(event.id)) for event in self.events]
        features = [self.encode(80, self.words(bit) + padded(data)) for bit, data in sorted(self.features.items())]
        return self.magic() + self.words(16) + b"".join(attrs + features + self.records)

    def magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"


def random_recording(rng, order):
    """A recording with random sample fields, and what each sample holds, in time order."""
    optional = [1 << bit for bit in range(24) if 1 << bit != READ]
    event = Event(sample_type=USUAL | sum(bit for bit in optional if rng.random() < 0.5), regs=rng.getrandbits(8) | 1)
    recording = Recording(event, order=order, attr_size=rng.choice([104, 112, 136, 200]), arch="mips64")
    recording.comm("worker")
    recording.mmap("/nowhere/libwork.so", 0x1000, 0x1000)
    samples = [dict(time=time, ip=rng.randrange(0x1000, 0x2000), period=rng.getrandbits(40), cpu=rng.randrange(4),
                    word=rng.getrandbits(30), chain=[CONTEXT_USER, *rng.sample(range(0x1000, 0x2000), 3)],
                    branches=[(rng.getrandbits(40), rng.getrandbits(40)) for _ in range(rng.randrange(3))])
               for time in range(1, 25)]
    for start in range(0, len(samples), 8):
        for sample in rng.sample(samples[start:start + 8], 8):
            recording.sample(**sample)
        recording.round()
    return recording, samples
