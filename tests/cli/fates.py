"""Builds IBS and ProfileMe payloads, and recordings that hold them. It shares no code with skid's decoders."""
import struct

from synthetic import IDENTIFIER, RAW, SAMPLE_ID_ALL, USUAL, Event, Recording

CPUID, PMU_MAPPINGS, PMU_CAPS = 9, 16, 31
BRANCH_TARGET, RIP_INVALID_FLAG, FETCH_EXTENDED, DATA4, ZEN4 = (1 << bit for bit in (5, 7, 9, 10, 11))
ZEN2_CAPS, ZEN4_CAPS = 0x3ff, 0xbff
PRECISE = 2 << 15

IBS_FETCH = Event("ibs_fetch//", 1, USUAL | IDENTIFIER | RAW, type=10)
IBS_OP = Event("ibs_op//", 2, USUAL | IDENTIFIER | RAW, type=11)
AMD_CYCLES = Event("cycles:pp", 3, USUAL | IDENTIFIER | RAW, type=0, flags=SAMPLE_ID_ALL | PRECISE)
PROFILEME = Event("cpu/cycles,profileme/", 1, USUAL | IDENTIFIER | RAW, type=4, config=0x101)


def bits(*positions):
    return sum(1 << position for position in positions)


def ibs_op(ip=0x1000, data=0, data2=0, data3=0, address=0, physical=0, target=0, control=0, caps=ZEN2_CAPS):
    registers = [control, ip, data, data2, data3, address, physical]
    registers += [target] * bool(caps & BRANCH_TARGET) + [0] * bool(caps & DATA4)
    return struct.pack(f"<I{len(registers)}Q", caps, *registers)


def ibs_fetch(ip=0x1000, control=0, physical=0, extended=0, caps=ZEN2_CAPS):
    registers = [control, ip, physical] + [extended] * bool(caps & FETCH_EXTENDED)
    return struct.pack(f"<I{len(registers)}Q", caps, *registers)


def profileme(pc=0x1000, valid=False, taken=False, killed=False, stalled=False, trap=None, mispredicted=False,
              icache_miss=False, mode=1, count=0, version=1):
    status = icache_miss << 33 | (trap or 0) << 34 | (trap is not None) << 39 | mispredicted << 40
    control = taken | valid << 1 | mode << 2 | 1 << 4 | count << 6 | killed << 26 | stalled << 27
    return struct.pack("<I3Q", version, pc, status, control)


def amd_recording(*events, family=23, model=49, zen4=False):
    recording = Recording(*events)
    pack, string = recording.pack, recording.string
    recording.features[CPUID] = string(f"AuthenticAMD,{family},{model},0")
    pmus = {"cpu": 4, "ibs_fetch": IBS_FETCH.type, "ibs_op": IBS_OP.type}
    recording.features[PMU_MAPPINGS] = pack("I", len(pmus)) + b"".join(
        pack("I", number) + string(name) for name, number in pmus.items())
    if zen4:
        recording.features[PMU_CAPS] = pack("I", 2) + b"".join(
            pack("I", 1) + string("zen4_ibs_extensions") + string("1") + string(name)
            for name in ("ibs_op", "ibs_fetch"))
    return recording
