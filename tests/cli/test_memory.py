"""skid mem and skid c2c: against perf, against planted accesses, on live page faults and on models of PMUs."""
import json
import random
import re
from collections import Counter

import pytest

from harness import corpus, peer, run, skid, skid_without_root
from machines import INTEL, INTEL_EVENTS, machine, modelled
from synthetic import ADDR, CPU, DATA_SRC, USUAL, WEIGHT, Event, Recording

NRCPUS, NUMA_TOPOLOGY, MMAP2, MAP_SHARED, MAP_PRIVATE = 7, 14, 10, 1, 2
HEAP, CODE = 0x10000000, 0x400000


def source(op, legacy_level, level_number=0, snoop=2, locked=False, tlb=0xa):
    return op | legacy_level << 5 | snoop << 19 | locked << 25 | tlb << 26 | level_number << 33


LOAD, STORE, HIT, MISS, HITM = 2, 4, 2, 4, 0x10
KINDS = dict(
    l1=source(LOAD, 0x8 | HIT, 1), fill_buffer=source(LOAD, 0x10 | HIT, 12), l2=source(LOAD, 0x20 | HIT, 2),
    llc=source(LOAD, 0x40 | HIT, 3, tlb=0x14), local_hitm=source(LOAD, 0x40 | HIT, 3, HITM),
    remote_hitm=source(LOAD, 0x400 | HIT, snoop=HITM), local_dram=source(LOAD, 0x80 | HIT, 13),
    remote_dram=source(LOAD, 0x100 | HIT), store_l1_hit=source(STORE, 0x8 | HIT, 1),
    store_l1_miss=source(STORE, 0x8 | MISS, 1), atomic=source(LOAD, 0x40 | HIT, 3, HITM, locked=True))


class Accesses(Recording):
    """Process 1 has code and a heap, on a machine of two nodes."""

    def __init__(self):
        super().__init__(Event("cpu/mem-loads/P", sample_type=USUAL | ADDR | CPU | WEIGHT | DATA_SRC, type=4))
        self.features[NRCPUS] = self.pack("II", 8, 8)
        self.features[NUMA_TOPOLOGY] = self.pack("I", 2) + b"".join(
            self.pack("IQQ", node, 1 << 20, 1 << 19) + self.string(cpus) for node, cpus in enumerate(["0-3", "4-7"]))
        self.comm("app")
        self.map("/nowhere/app", CODE, protection=5)
        self.map("[heap]", HEAP)

    def map(self, path, start, pid=1, flags=MAP_PRIVATE, inode=0, protection=3):
        body = self.pack("II3QIIQQII", pid, pid, start, 1 << 20, 0, 0, 0, inode, 0, protection, flags)
        self.side_band(MMAP2, body + path.encode() + b"\0", 2, pid)

    def access(self, kind, address, tid=1, pid=1, ip=CODE, cycles=100, times=1):
        for _ in range(times):
            self.add(9, self.pack("QIIQQII3Q", ip, pid, tid, len(self.records), address, tid % 8, 0, 1000, cycles,
                                  KINDS.get(kind, kind)), 2)

    def save(self, folder):
        (folder / "perf.data").write_bytes(self.file())
        return folder / "perf.data"


def random_accesses(seed):
    rng, recording, planted = random.Random(seed), Accesses(), []
    for _ in range(3000):
        kind, offset = rng.choice(list(KINDS)), 8 * rng.randrange(8)
        planted.append(dict(kind=kind, address=HEAP + 64 * int(rng.expovariate(0.3)) + offset, tid=rng.randint(1, 6),
                            ip=CODE + 16 * rng.randrange(3), cycles=0 if "store" in kind else rng.randint(4, 900)))
        recording.access(**planted[-1])
    return recording, planted


def table(text):
    """The rows of a --stdio table, cut where its line of dots says."""
    dots = next(line for line in text.splitlines() if line.startswith("# ...."))
    spans = [match.span() for match in re.finditer(r"\.+", dots)]
    return sorted([line[start:end].strip() for start, end in spans]
                  for line in text.splitlines() if line.strip() and not line.startswith("#"))


def rows(path, *options, **how):
    return json.loads(skid("mem", "report", "--json", "-i", path, *options, **how).stdout)["events"][0]["rows"]


def contention(path, *options):
    return json.loads(skid("c2c", "report", "--json", "-i", path, *options).stdout)


def overview(text):
    """For each heading, the samples of each label."""
    tables = {}
    for block in text.split("\n\n")[1:]:
        tables[block.splitlines()[0].split("Share  ")[1]] = {
            label: int(samples) for samples, label in re.findall(r"(\d+) +[\d.]+%  (\S.*)", block)}
    return tables


def test_real_pebs_matches_perf():
    path = corpus("quipper--pebs-load-latency-weight-struct.data")
    ours, theirs = skid("mem", "report", "--stdio", "-i", path).stdout, table(
        run(peer("perf"), "mem", "report", "--stdio", "-i", path).stdout)
    assert len(theirs) == 14 and "Total weight : 1725" in ours
    # perf seeks a user address that the kernel touched among the kernel's mappings.
    for mine, row in zip(table(ours), theirs):
        if row[6].startswith("[k] 0x0000"):
            row[6:8] = row[6].replace("[k]", "[.]"), mine[7]
    assert table(ours) == theirs


@pytest.mark.threads
@pytest.mark.parametrize("keys", ["mem", "tlb,locked", "snoop,blocked", "dcacheline", "local_weight", ""])
def test_generated_accesses_match_perf(tmp_path, keys):
    recording, _ = random_accesses(1)
    # perf words the legacy bits of a remote level differently.
    legacy = [recording.words(KINDS[kind]) for kind in ("remote_hitm", "remote_dram")]
    recording.records = [record for record in recording.records if record[-8:] not in legacy]
    arguments = "mem", "report", "--stdio", *(["--sort", keys] if keys else []), "-i", recording.save(tmp_path)
    assert table(skid(*arguments).stdout) == table(run(peer("perf"), *arguments).stdout)


@pytest.mark.threads
def test_overview_and_means_recover_what_was_planted(tmp_path):
    recording, planted = random_accesses(2)
    recording.access(1, 0, times=7)
    path = recording.save(tmp_path)
    text = skid("mem", "report", "-i", path).stdout
    tables, kinds = overview(text), Counter(access["kind"] for access in planted)
    assert f"{sum(access['cycles'] for access in planted)} cycles in all; 7 other samples" in text
    assert tables["Level"]["L1 hit"] == kinds["l1"] + kinds["store_l1_hit"]
    assert tables["Snoop"]["HitM"] == kinds["local_hitm"] + kinds["remote_hitm"] + kinds["atomic"]
    assert tables["TLB"]["L2 miss"] == kinds["llc"]
    assert tables["Latency in cycles"]["256-511"] == sum(256 <= access["cycles"] < 512 for access in planted)
    assert tables["Variable or mapping"] == {"[heap]": 3000} and tables["Page"] == {f"{HEAP:#x} in process 1": 3000}
    assert text == skid("report", "--mem-mode", "-j1", "-i", path).stdout
    stores = overview(skid("mem", "-t", "STORE", "report", "-i", path).stdout)
    assert stores["Operation"] == {"STORE": kinds["store_l1_hit"] + kinds["store_l1_miss"]}
    [row] = [row for row in rows(path, "-F", "weight1,mem") if row["mem"] == "L2 hit"]
    cycles = [access["cycles"] for access in planted if access["kind"] == "l2"]
    assert (row["samples"], row["period"]) == (len(cycles), sum(cycles))
    assert abs(row["weight1"] - sum(cycles) / len(cycles)) <= 0.5


@pytest.mark.parametrize("seed", range(3))
def test_contention_matches_perf(tmp_path, seed):
    path = random_accesses(seed)[0].save(tmp_path)
    text = run(peer("perf"), "c2c", "report", "--stdio", "--show-all", "-i", path).stdout
    ours = contention(path, "--show-all")
    totals = {label: int(count) for label, count in re.findall(r"^  (\S.*?) +: +(\d+)$", text, re.M)}
    labels = {"Total records": "records", "Locked Load/Store Operations": "locked", "Load Operations": "loads",
              "Load Fill Buffer Hit": "fill_buffer", "Load L1D hit": "l1", "Load L2D hit": "l2",
              "Load Local HITM": "local_hitm", "Load Remote HITM": "remote_hitm", "Load Local DRAM": "local_dram",
              "Load Remote DRAM": "remote_dram", "Store Operations": "stores", "Store L1D Hit": "store_l1_hit",
              "Store L1D Miss": "store_l1_miss"}
    assert [totals[label] for label in labels] == [ours["totals"][key] for key in labels.values()]

    ranking, details = text.split("Shared Data Cache Line Table")[1].split("Distribution Pareto")
    columns = ("contended local_hitm remote_hitm records loads stores store_l1_hit store_l1_miss - fill_buffer l1 l2 "
               "llc local_hitm remote_cache remote_hitm local_dram remote_dram").split()
    theirs = [(address, [int(count) for count in counts.split()])
              for address, counts in re.findall(r"^ +\d+ +(0x\w+) .*% +(.*)$", ranking, re.M) if int(counts.split()[0])]
    mine = [(line["address"], [line.get(key, 0) for key in columns]) for line in ours["lines"]]
    assert len(mine) > 10 and sorted(mine) == sorted(theirs)
    assert [counts[0] for _, counts in mine] == [counts[0] for _, counts in theirs]

    blocks = re.split(r"^ +\d+(?: +\d+){5} +(0x\w+)$", details, flags=re.M)[1:]
    lines = {line["address"]: line for line in ours["lines"]}
    for address, line in lines.items():
        block = blocks[blocks.index(address) + 1]
        found = re.findall(r"^ +([\d.]+)% +([\d.]+)% .*% +(0x\w+) +\S+ +\d+ +(0x\w+)(?: +\d+){3} +(\d+) +(\d+)",
                           block, re.M)
        assert sorted(found) == sorted(
            (*(f"{100 * use[key] / (line[key] or 1):.2f}" for key in ("remote_hitm", "local_hitm")), hex(use["offset"]),
             hex(CODE + int(use["code"], 16)), str(use["records"]), str(len(use["cpus"]))) for use in line["offsets"]
            if use["contended"] or use["stores"])  # perf leaves out the other readers.


def test_false_sharing_is_told_from_true(tmp_path):
    recording = Accesses()
    for tid, own in (1, 0), (2, 8):
        for line, offset, times in (0, own, 50), (1, 16, 40), (2, own, 15), (2, 16, 15):
            recording.access("local_hitm", HEAP + 64 * line + offset, tid, times=times)
            recording.access("store_l1_miss", HEAP + 64 * line + offset, tid)
        recording.access("atomic", HEAP + 64 * 3, tid, times=20)
        recording.access("local_hitm", HEAP + 64 * 4 + own, tid, times=10)
    recording.access("store_l1_hit", HEAP + 64 * 5, 1)
    recording.access("remote_hitm", HEAP + 64 * 5 + 32, 2, times=5)
    path = recording.save(tmp_path)
    lines = contention(path)["lines"]
    assert [line["sharing"] for line in lines] == ["false", "true", "both", "true", "unknown", "false"]
    parties = [(use["offset"], use["readers"], use["writers"]) for use in lines[5]["offsets"]]
    assert parties == [(0, [], [1]), (32, [2], [])]
    assert [use["task"] for use in contention(path, "-c", "TID")["lines"][1]["offsets"]] == ["1:app", "2::2"]
    assert [line["address"] for line in contention(path, "-d", "rmt")["lines"]] == [hex(HEAP + 64 * 5)]
    assert [line["contended"] for line in contention(path, "--double-cl")["lines"]] == [180, 100, 25]
    assert f"Line 0: {HEAP:#x} in [heap]\nfalse sharing" in skid("c2c", "report", "-i", path).stdout
    path.write_bytes(path.read_bytes()[:9000])
    assert "Line 0" in skid("c2c", "report", "-i", path, status=None).stdout


@pytest.mark.parametrize("flags, second, sharing", [(MAP_SHARED, 0x30000000, ["false"]),
                                                    (MAP_PRIVATE, 0x20000000, ["unknown"] * 2)])
def test_processes_share_a_line_only_through_shared_memory(tmp_path, flags, second, sharing):
    recording = Accesses()
    for pid, start in (1, 0x20000000), (2, second):
        recording.map("/nowhere/queue", start, pid, flags, inode=7)
        for kind in "local_hitm", "store_l1_hit":
            recording.access(kind, start + 8 * pid, pid, pid)
    assert [line["sharing"] for line in contention(recording.save(tmp_path))["lines"]] == sharing


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-static"])
def test_live_page_faults_name_variables(program, public_path, flags):
    arguments = "mem", "record", "-e", "page-faults", "-c", 1, program("variables.c", flags)
    skid_without_root(*arguments, cwd=public_path)
    path = public_path / "perf.data"
    found = {row["variable"]: row["samples"] for row in rows(path, "-f", "-s", "variable", "-S", "touch")}
    assert found == {"initialised": 8, "zeroed": 16, "anon": 4}
    assert {row["symbol_daddr"] for row in rows(path, "-f", "-s", "symbol_daddr")} >= {
        f"[.] zeroed+{page * 65536 + 8:#x}" for page in range(16)}
    assert re.search(r" 16 .*%  zeroed in variables", skid("mem", "report", "-f", "-i", path).stdout)


def test_without_a_pmu(tmp_path):
    env = machine(tmp_path, "unknown")
    assert "recording page faults" in skid("mem", "record", "true", cwd=tmp_path, env=env).stderr
    assert "Page" in overview(skid("mem", "report", cwd=tmp_path).stdout)
    assert "skid c2c record" in skid("c2c", "report", cwd=tmp_path, status=1).stderr
    for command in "c2c record", "mem record -t load":
        assert "cannot sample" in skid(*command.split(), "true", cwd=tmp_path, env=env, status=1).stderr


SAPPHIRE = dict(cpu=dict(INTEL, events={**INTEL_EVENTS, "mem-loads-aux": "event=0x03,umask=0x82"}))


@pytest.mark.parametrize("name, pmus, command, events", [
    ("intel", {}, "mem record", ["cpu/mem-loads,ldlat=30/", "cpu/mem-stores/"]),
    ("intel", {}, "mem -t load record --ldlat 70", ["cpu/mem-loads,ldlat=70/"]),
    ("intel", SAPPHIRE, "c2c record", ["cpu/mem-loads-aux/", "cpu/mem-loads,ldlat=30/", "cpu/mem-stores/"]),
    ("hybrid", {}, "mem record -t store", ["cpu_core/mem-stores/", "cpu_atom/mem-stores/"]),
    ("amd", {}, "c2c record", ["ibs_op//"]), ("amd", {}, "mem record -t load -l 50", ["ibs_op//"]),
    ("alpha", {}, "mem record", ["cpu/cycles,profileme/"])])
def test_each_machine_gets_its_events(tmp_path, name, pmus, command, events):
    modelled(*command.split(), "true", cwd=tmp_path, env=machine(tmp_path, name, **pmus))
    lines = [line for line in skid("evlist", "-v", cwd=tmp_path).stdout.splitlines() if "dummy" not in line]
    assert [line[:line.rindex("/", 0, line.index(" ")) + 1] for line in lines] == events
    assert all(field in line for line in lines for field in ("ADDR", "DATA_SRC", "WEIGHT"))
    assert all("precise_ip" in line for line in lines if "mem-" in line and "-aux" not in line)


@pytest.mark.parametrize("command, message", [
    ("mem", "needs 'record' or 'report'"), ("mem report -t lod", "neither 'load' nor 'store'"),
    ("c2c report -c sym", "'sym' is not pid"), ("c2c report -d ,", "is not tot"), ("mem report -b", "separate reports"),
    ("mem record -e page-faults -t load true", "so does -e"), ("mem report", "skid mem record")])
def test_mistakes_are_explained(tmp_path, command, message):
    (tmp_path / "perf.data").write_bytes(Recording().file())
    result = skid(*command.split(), cwd=tmp_path, status=None)
    assert result.returncode and message in result.stderr
