"""A kernel's own `persistent` PMU, on a model; and through it, hardware errors that no machine here can produce."""
import json
import mmap
import re
import struct
import subprocess

import pytest

from harness import SKID, run
from machines import machine, write_tree

RING, HEAD_OFFSET, ID = 512 << 10, 1024, 106
TYPES = dict(Q="u64", I="u32", i="int", H="u16", B="u8", s="__data_loc char[]")
MCE = "Q:mcgcap Q:mcgstatus Q:status Q:addr I:cpu B:bank B:cpuvendor"


class Kernel:
    """Keeps one tracepoint, whose `fields` are words of a struct code and a name, as persistent/kept/."""

    def __init__(self, folder, tracepoint, fields):
        self.program = SKID.parent / "tests/models/skid-persistent"
        if not self.program.exists():
            pytest.skip("this build has no models; the sanitizer build runs this test")
        self.folder, self.fields, self.heads = folder, [field.split(":") for field in fields.split()], [0, 0]
        system, name = tracepoint.split(":")
        text, offset = f"name: {name}\nID: {ID}\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n", 8
        for code, field in self.fields:
            size = struct.calcsize(code.replace("s", "I"))
            text += f"\tfield:{TYPES[code]} {field};\toffset:{offset};\tsize:{size};\tsigned:{int(code == 'i')};\n"
            offset += size
        self.fixed_size = offset
        write_tree(folder / "tracefs", {"available_events": tracepoint, "events": {
            system: {name: {"id": ID, "format": text + '\nprint fmt: "raw"'}}}})
        pmu = dict(type=6, format=dict(persistent="attr5:23"), events=dict(kept=f"persistent,config={ID}"))
        self.env = {**machine(folder, "intel", persistent=pmu), "TRACEFS_PATH": str(folder / "tracefs"),
                    "PERSISTENT_RINGS": str(folder), "BPFFS_PATH": str(folder)}
        self.rings = []
        for cpu in range(2):
            with open(folder / str(cpu), "w+b") as file:
                file.truncate(mmap.PAGESIZE + RING)
                self.rings.append(mmap.mmap(file.fileno(), 0))

    def fire(self, on_cpu=0, **values):
        raw, tail = struct.pack("HHi", ID, 0, 42), b""
        for code, name in self.fields:
            if code == "s":
                text = values.get(name, "").encode() + b"\0"
                raw += struct.pack("HH", self.fixed_size + len(tail), len(text))
                tail += text
            else:
                raw += struct.pack(code, values.get(name, 0))
        raw += tail + bytes(-(len(raw + tail) + 4) % 8)
        record = struct.pack("IHHI", 9, 1, 12 + len(raw), len(raw)) + raw
        for start in range(0, len(record), 8):
            place = mmap.PAGESIZE + (self.heads[on_cpu] + start) % RING
            self.rings[on_cpu][place:place + 8] = record[start:start + 8]
        self.heads[on_cpu] += len(record)
        self.rings[on_cpu][HEAD_OFFSET:HEAD_OFFSET + 8] = struct.pack("Q", self.heads[on_cpu])

    def skid(self, *arguments, **options):
        return run(self.program, *arguments, env=self.env, cwd=self.folder, **options)

    def samples(self):
        return [json.loads(line) for line in self.skid("script", "--json", "-i", "perf.data").stdout.splitlines()]


def test_the_kernels_own_events_are_read_through_read_only_rings(tmp_path):
    kernel = Kernel(tmp_path, "mce:mce_record", MCE)
    for number in range(5):
        kernel.fire(number % 2, addr=number)
    before = [bytes(ring) for ring in kernel.rings]
    for command in (("persist", "dump", "kept"), ("record", "-e", "persistent/kept/", "-a", "true"),
                    ("record", "-e", f"persistent/persistent,config={ID}/", "true")):
        assert "timed as they were read" in kernel.skid(*command).stderr
        assert [(each["event"], each["cpu"], each["fields"]["addr"]) for each in kernel.samples()] == [
            ("mce:mce_record", number % 2, number) for number in (0, 2, 4, 1, 3)]
    assert [bytes(ring) for ring in kernel.rings] == before
    assert kernel.skid("stat", "-x,", "-e", "persistent/kept/", "true").stderr.startswith("5,,persistent/kept/")
    assert "persistent/kept/" in kernel.skid("list").stdout
    assert "kernel's own" in kernel.skid("persist", "remove", "kept", status=1).stderr
    assert "Invalid argument" in kernel.skid("record", "-e", f"persistent/config={ID}/", "true", status=1).stderr

    for number in range(5, 20000):
        kernel.fire(addr=number)
    [entry] = json.loads(kernel.skid("persist", "list", "--json").stdout)
    assert entry["kept_by_kernel"] and entry["held"] + entry["overwritten"] == 20000
    # The other CPU has two. The oldest 16 KB of a full ring could be half overwritten, and are left out.
    assert entry["held"] == 2 + (RING - (16 << 10)) // 64
    assert f"overwritten {entry['overwritten']}, lost 0" in kernel.skid("persist", "dump", "kept").stderr
    assert [each["fields"]["addr"] for each in kernel.samples()] == [*range(20002 - entry["held"], 20000), 1, 3]


def test_following_the_kernels_own_event(tmp_path):
    kernel = Kernel(tmp_path, "mce:mce_record", MCE)
    with subprocess.Popen([kernel.program, "persist", "follow", "kept"], env=kernel.env, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as follower:
        for bank in range(3):
            kernel.fire(bank % 2, bank=bank)
            assert f"bank {bank}" in follower.stdout.readline()
        follower.terminate()
        assert follower.stdout.read() == ""
    assert follower.returncode == 0


def status(*bits, code=0):
    return sum(1 << bit for bit in (63, *bits)) | code


RECOVERY = 1 << 24 | 1 << 10
ERRORS = {
    ("mce:mce_record", MCE): [
        (dict(status=0x9c0000000000009f, addr=0x12345000, bank=1, cpu=3),
         "corrected error on CPU 3, bank 1: memory read, address 0x12345000; status VAL EN MISCV ADDRV"),
        (dict(status=0xbd80000000100134, mcgcap=RECOVERY, mcgstatus=0xf, addr=0x40),
         "uncorrected error (action required) on CPU 0, bank 0: level 0 data cache data read, address 0x40; "
         "status VAL UC EN MISCV ADDRV S AR; global LMCE MCIP EIPV RIPV"),
        (dict(status=status(61, 56, code=0xc2), mcgcap=RECOVERY, addr=5),
         "uncorrected error (action optional) on CPU 0, bank 0: memory scrubbing on channel 2; status VAL UC S"),
        (dict(status=status(61, 57, code=0x400)),
         "uncorrected error (fatal) on CPU 0, bank 0: internal timer; status VAL UC PCC"),
        (dict(status=status(62, 38, 40, code=0x1011), mcgcap=RECOVERY),
         "corrected error on CPU 0, bank 0: level 1 instruction TLB, 5 corrected in all, and others that were not "
         "logged; status VAL OVER"),
        (dict(status=status(44, 43, code=0xf0f), cpuvendor=2),
         "uncorrected error (deferred) on CPU 0, bank 0: bus or interconnect access, timed out; "
         "status VAL DEFERRED POISON")],
    ("ras:mc_event", "I:error_type s:msg s:label H:error_count B:mc_index Q:address"): [
        (dict(error_count=2, label="DIMM_A1", msg="read \033error", address=0x1000, mc_index=1),
         "2 corrected errors in memory controller 1, module DIMM_A1, address 0x1000: read \\x1berror"),
        (dict(error_type=3, error_count=1), "1 uncorrected (fatal) error in memory controller 0")],
    ("ras:aer_event", "s:dev_name I:status B:severity"): [
        (dict(dev_name="0000:3a:00.0", status=0x41, severity=2),
         "corrected error on PCIe device 0000:3a:00.0: bad TLP, receiver error"),
        (dict(status=1 << 14), "uncorrected error: completion timeout"), (dict(severity=200), "unknown")],
    ("ras:extlog_mem_event", "B:etype B:sev Q:pa s:fru_text"): [
        (dict(etype=2, sev=2, pa=0x2000, fru_text="B2"),
         "corrected error in memory: single-bit ECC, address 0x2000, part B2")],
    ("ras:arm_event", "Q:mpidr B:sev i:cpu"): [
        (dict(mpidr=0x81000100, sev=1, cpu=4), "corrected error in the processor with MPIDR 0x81000100, CPU 4")],
    ("ras:non_standard_event", "s:fru_text B:sev I:len"): [
        (dict(sev=3, len=40), "uncorrected error (fatal), in 40 bytes of a vendor's own format")],
    ("ras:memory_failure_event", "Q:pfn i:result"): [
        (dict(pfn=0x1234, result=3), "bad memory in page frame 0x1234: the kernel isolated it")],
}


@pytest.mark.parametrize("tracepoint, fields", ERRORS)
def test_hardware_errors_are_put_into_words(tmp_path, tracepoint, fields):
    kernel = Kernel(tmp_path, tracepoint, fields)
    for values, _ in ERRORS[tracepoint, fields]:
        kernel.fire(**values)
    kernel.skid("persist", "dump", "kept")
    wanted = [text for _, text in ERRORS[tracepoint, fields]]
    assert re.findall(r"raw => (.*)", kernel.skid("script", "-i", "perf.data").stdout) == wanted
    assert [sample["decoded"] for sample in kernel.samples()] == wanted
