"""What happened to single instructions: the decoders, `report --insn`, and `record --insn` on models of the PMUs."""
import json
import random
import re
import shutil
import struct
from collections import Counter, defaultdict

import pytest

import fates
from fates import (AMD_CYCLES, IBS_FETCH, IBS_OP, PROFILEME, ZEN2_CAPS, ZEN4_CAPS, amd_recording, bits, ibs_fetch,
                   ibs_op, profileme)
from harness import ROOT, corpus, peer, run, skid
from machines import MACHINES, machine, modelled
from synthetic import CPU, DATA_SRC, ID, RAW, USUAL, Event, Recording

CPUS = {"zen2": (dict(), ZEN2_CAPS), "early_zen3": (dict(family=25, model=1), ZEN2_CAPS),
        "late_zen3": (dict(family=25, model=33), ZEN2_CAPS), "zen4": (dict(family=25, model=17, zen4=True), ZEN4_CAPS)}
LOAD, STORE, DTLB_MISS, DCACHE_MISS, MERGED, LINEAR, L2_MISS = (1 << bit for bit in (0, 1, 2, 7, 16, 17, 20))
TAKEN, MISPREDICTED, BRANCH, RIP_INVALID = (1 << bit for bit in (35, 36, 37, 38))


def saved(folder, recording):
    (folder / "perf.data").write_bytes(recording.file())
    return folder / "perf.data"


def rows_of(path, *options):
    return json.loads(skid("report", "--insn", "--json", "-i", path, *options).stdout)["rows"]


def fates_of(path):
    lines = skid("script", "--json", "-F", "insn_fate", "-i", path).stdout.splitlines()
    return [json.loads(line)["insn_fate"] for line in lines]


def has(found, **wanted):
    assert {name: found.get(name) for name in wanted} == wanted


def ibs_lines(dump):
    """The decoded registers. We describe data sources in our own words."""
    return [re.sub(r"(DataSrc \d+)=.*", r"\1", line) for line in dump.splitlines()
            if re.match(r"(?i)(ic_)?ibs\w+:\t", line)]


def assert_dumps_agree(path, least):
    theirs = ibs_lines(run(peer("perf"), "report", "-D", "-i", path).stdout)
    assert len(theirs) >= least
    assert ibs_lines(skid("script", "-D", "-i", path).stdout) == theirs


def test_real_ibs_records_decode_as_in_perf(tmp_path):
    text = (corpus().parent / "ibs-raw-records.txt").read_text(errors="replace")
    records = [bytes.fromhex("".join(re.findall(r"(?m)^\.  [0-9a-f]{4}: ((?: [0-9a-f]{2}){16})", part)))
               for part in text.split("raw event")[1:]]
    fields = USUAL | ID | CPU | RAW
    recording = amd_recording(Event("ibs_fetch//pp", 0x7e8, fields, type=10),
                              Event("ibs_op//pp", 0x848, fields, type=11))
    recording.records += records
    path = saved(tmp_path, recording)
    assert_dumps_agree(path, least=8)
    fetch, op = fates_of(path)
    has(fetch, aborted=False, icache_miss=False, fetch_latency=190, retired=None)
    has(op, retired=True, tag_to_retire=7, completion_to_retire=2, microcode=True, load=False, killed=None)


@pytest.mark.parametrize("cpu", CPUS)
def test_generated_ibs_records_decode_as_in_perf(tmp_path, cpu):
    rng, (identity, caps) = random.Random(cpu), CPUS[cpu]
    recording = amd_recording(IBS_FETCH, IBS_OP, **identity)
    for time in range(1, 1501):
        words = [rng.getrandbits(64) & rng.choice([-1, rng.getrandbits(64)]) for _ in range(8)]
        # Hardware leaves the enable and valid bits set, and perf skips a record without them.
        words[7] |= bits(17, 18)
        words[1] |= bits(48, 49)
        recording.sample(IBS_OP, time=2 * time, raw=ibs_op(*words, caps=caps))
        recording.sample(IBS_FETCH, time=2 * time + 1, raw=ibs_fetch(*words[:4], caps=caps))
    assert_dumps_agree(saved(tmp_path, recording), least=9000)


def test_ibs_ops_honour_caps_and_errata(tmp_path):
    def decoded(cpu, **fields):
        recording = amd_recording(IBS_OP, **CPUS[cpu][0])
        recording.sample(raw=ibs_op(**{"caps": CPUS[cpu][1], **fields}))
        return fates_of(saved(tmp_path, recording))[0]

    far = dict(data2=3, data3=LOAD | DCACHE_MISS | L2_MISS | LINEAR | MERGED | 300 << 32, address=0xbeef)
    has(decoded("zen2", **far), l2_miss=True, l3_miss=True, source="ram", miss_latency=300,
        address="0x000000000000beef")
    has(decoded("late_zen3", **far), l2_miss=True, source="ram")
    has(decoded("early_zen3", **far), dcache_miss=True, l2_miss=None, l3_miss=None, source="miss_buffer")
    past_l2 = LOAD | DCACHE_MISS | L2_MISS
    has(decoded("zen4", data2=1, data3=past_l2), l3_miss=False, source="l3", dtlb_miss=None, address=None)
    has(decoded("zen4", data2=1 << 6, data3=past_l2), l3_miss=True, source="cxl")
    has(decoded("zen2", data2=1 << 6, data3=past_l2), l3_miss=None, source=None)
    has(decoded("zen2", data3=STORE | DCACHE_MISS | 9 << 32), store=True, miss_latency=None, source="l2")
    has(decoded("zen2", data=TAKEN | MISPREDICTED, data3=DCACHE_MISS), mispredicted=False, dcache_miss=False)
    has(decoded("zen4", data3=LOAD | LINEAR | DTLB_MISS | 40 << 48), dtlb_miss=True, dtlb_refill=40)
    has(decoded("zen4", data3=LOAD | LINEAR | DTLB_MISS, caps=ZEN4_CAPS | 1 << 19), dtlb_miss=None)
    has(decoded("zen2", data=RIP_INVALID), ip_invalid=True)
    has(decoded("zen2", data=RIP_INVALID, caps=ZEN2_CAPS & ~fates.RIP_INVALID_FLAG), ip_invalid=None)


def test_ibs_fetches_honour_errata(tmp_path):
    for cpu, missed, count in ("zen2", 1, 2), ("early_zen3", None, 1):
        recording = amd_recording(IBS_FETCH, **CPUS[cpu][0])
        recording.sample(raw=ibs_fetch(control=bits(50, 51) | 20 << 32))
        recording.sample(raw=ibs_fetch(ip=0))
        row, = rows_of(saved(tmp_path, recording))
        has(row, samples=count, icache_miss=missed, aborted=count - 1, retired=None, mean_fetch_latency=20 / count)


def test_precise_cycles_on_amd_carry_an_op(tmp_path):
    recording = amd_recording(AMD_CYCLES)
    recording.sample(raw=ibs_op(data=BRANCH | MISPREDICTED))
    has(rows_of(saved(tmp_path, recording))[0], mispredicted=1, taken=0, killed=None)


def outcome_of(fate):
    outcome, = (name for name in ("retired", "killed", "aborted", "invalid") if fate[name])
    return outcome


@pytest.mark.parametrize("order", "<>")
def test_profileme_classifies_in_order(tmp_path, order):
    cases = [(dict(killed=True, valid=True, trap=5, mispredicted=True), "killed", None),
             (dict(valid=True, mispredicted=True), "retired", None), (dict(), "invalid", None),
             (dict(trap=0, mispredicted=True), "retired", "mispredict"),
             (dict(trap=0, valid=True), "aborted", "replay"),
             (dict(trap=6), "aborted", "dtb_single_miss"), (dict(trap=8), "aborted", "illegal_opcode"),
             (dict(trap=1), "retired", "trap_1"), (dict(trap=12), "retired", "arithmetic")]
    recording = Recording(PROFILEME, arch="alpha", order=order)
    for time, (fields, _, _) in enumerate(cases, 1):
        recording.sample(time=time, raw=profileme(taken=True, **fields))
    found = fates_of(saved(tmp_path, recording))
    assert [(outcome_of(fate), fate.get("trap")) for fate in found] == [case[1:] for case in cases]
    assert [fate["mispredicted"] for fate in found] == [case[2] == "mispredict" for case in cases]
    assert [fate.get("taken") for fate in found] == [None, True] + [None] * 7


def test_profileme_keeps_modes_and_palcode_apart(tmp_path):
    recording = Recording(PROFILEME, arch="alpha")
    for mode, count in (0, 10), (0, 20), (1, 7), (3, 2**20 - 1):
        recording.sample(raw=profileme(valid=True, mode=mode, count=count, version=2) + bytes(8))
    recording.sample(raw=profileme(pc=0x8581, valid=True))
    path = saved(tmp_path, recording)
    own, palcode = rows_of(path)
    has(own, address="0x1000", samples=4, mean_window_cycles=15, mean_retire_delay=7, mean_bcache_misses=None,
        mean_replay_traps=2**20 - 1, dcache_miss=None, error_percent=50)
    has(palcode, address="0x8580", symbol="[PALcode]", samples=1, itlb_miss=1)
    assert "pmpc:\t0000000000008581 PAL 1 (ITB miss)" in skid("script", "-D", "-i", path).stdout
    assert "[retired window_cycles=10]" in skid("script", "-F", "+insn_fate", "-i", path).stdout


@pytest.mark.parametrize("event, arch", [(PROFILEME, "x86_64"), (Event("a:b", 1, USUAL | RAW, type=2), "alpha"),
                                         (Event("page-faults", 1, USUAL | DATA_SRC, flags=fates.PRECISE), "x86_64")])
def test_other_payloads_are_not_taken_for_fates(tmp_path, event, arch):
    recording = Recording(event, arch=arch)
    recording.sample(raw=profileme(valid=True))
    path = saved(tmp_path, recording)
    assert "record --insn" in skid("report", "--insn", "-i", path, status=1).stderr
    assert "record with --insn" in skid("script", "-F", "+insn_fate", "-i", path, status=1).stderr


@pytest.mark.parametrize("recording, good, bad", [
    (lambda: Recording(PROFILEME, arch="alpha"), profileme(), profileme(version=0)),
    (lambda: amd_recording(IBS_OP), ibs_op(), ibs_op(caps=0)),
    (lambda: amd_recording(IBS_FETCH), ibs_fetch(), ibs_fetch(caps=0))])
def test_bad_payloads_are_counted_and_left_out(tmp_path, recording, good, bad):
    recording = recording()
    payloads = [good, bad, *(good[:size] for size in range(4, len(good), 8))]
    for payload in payloads:
        recording.sample(raw=payload)
    path = saved(tmp_path, recording)
    result = skid("report", "--insn", "-i", path)
    assert "# 1 sample of" in result.stdout and f"{len(payloads) - 1} samples of" in result.stderr
    assert skid("script", "-D", "-i", path).stdout.count("... fate: ") == 1


@pytest.mark.threads
def test_totals_are_the_sums_of_single_samples_on_any_threads(tmp_path):
    rng, recording, addresses = random.Random(8), amd_recording(IBS_OP), []
    for time in range(1, 20001):
        addresses.append(0x1000 + rng.randrange(50))
        recording.sample(ip=addresses[-1], time=time, raw=ibs_op(0, rng.getrandbits(38), rng.getrandbits(8),
                                                                 rng.getrandbits(64)))
    path = saved(tmp_path, recording)
    values = defaultdict(list)
    for address, fate in zip(addresses, fates_of(path)):
        for name, value in fate.items():
            values[address, name].append(value)
    rows = rows_of(path, "-j", 1)
    assert rows == rows_of(path, "-j", 4)
    assert {int(row["address"], 16): row["samples"] for row in rows} == Counter(addresses)
    for row in rows:
        address = int(row["address"], 16)
        for name in "mispredicted", "dcache_miss", "l3_miss", "dtlb_miss":
            assert row[name] == sum(values[address, name])
            assert row["known_in"].get(name, row["samples"]) == len(values[address, name])
        latencies = values[address, "miss_latency"]
        assert row["mean_miss_latency"] == pytest.approx(sum(latencies) / len(latencies), abs=0.001)


def test_pebs_fields_match_perf():
    path = corpus("quipper--pebs-load-latency-weight-struct.data")
    theirs = re.findall(r"LVL (\S+) hit.*LCK (\w+).* (\d+) +(\w+)$",
                        run(peer("perf"), "script", "-F", "data_src,weight,ip", "-i", path).stdout, re.MULTILINE)
    assert len(theirs) == 14
    rows = {row["address"]: row for row in rows_of(path)}
    for level, locked, weight, ip in theirs:
        has(rows["0x" + ip], samples=1, retired=1, killed=None, mispredicted=None, load=1, locked=locked == "Yes",
            dcache_miss=level != "L1", l2_miss={"L3": 1, "LFB/MAB": None}.get(level, 0),
            mean_access_latency=int(weight))


def test_ibs_without_its_payload_tells_what_the_kernel_decoded(tmp_path):
    recording = amd_recording(Event("ibs_op//", 1, USUAL | DATA_SRC, type=11))
    load, l2_hit, second_tlb_hit = 2, 0x22 << 5, 0x12 << 26
    recording.sample(word=load | l2_hit | second_tlb_hit)
    has(rows_of(saved(tmp_path, recording))[0], retired=1, dcache_miss=1, l2_miss=0, dtlb_miss=1, l2_dtlb_miss=0,
        mispredicted=None)


def test_report_refuses_what_it_would_ignore_and_keeps_names_text(tmp_path):
    recording = amd_recording(Event('ibs"\033[2J', 1, USUAL | RAW, type=11))
    recording.mmap('/no/"such\n\033', 0x1000, 0x1000)
    recording.sample(raw=ibs_op())
    path = saved(tmp_path, recording)
    assert "cannot sort by 'comm'" in skid("report", "--insn", "-s", "comm", "-i", path, status=1).stderr
    assert "own columns" in skid("report", "--insn", "-F", "period", "-i", path, status=None).stderr
    assert "\033" not in skid("report", "--insn", "--stdio", "-g", "none", "-i", path).stdout
    assert rows_of(path, "-s", " DSO, sym")[0]["dso"].startswith('"such')
    assert rows_of(path, "--tid", 2) == []
    piped = skid("report", "--insn", "--json", "-i", "-", input=recording.pipe(), text=False).stdout
    assert json.loads(piped)["rows"] == rows_of(path)


def test_the_manual_names_every_column(tmp_path):
    recording = amd_recording(IBS_OP)
    recording.sample(raw=ibs_op())
    manual = (ROOT / "docs/instructions.md").read_text()
    row, = rows_of(saved(tmp_path, recording))
    assert [name for name in row if f"`{name.removeprefix('mean_')}`" not in manual] == []


def instructions_of(binary, tools):
    listing = run(f"{tools}objdump", "-d", "--no-show-raw-insn", "--disassemble=walk", binary).stdout
    return [int(address, 16) for address in re.findall(r"(?m)^ +([0-9a-f]+):\t", listing)]


def record_planted(folder, name, binary, tools, samples, *options):
    """Runs `record` on a model whose hardware tags `samples`: (ip, outcome bits, payload)."""
    segments = run(f"{tools}readelf", "-lW", binary).stdout
    offset, start, size = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", segments).groups()
    (folder / "plan").write_text(f"{binary} {start} {size} {offset}\n" + "".join(
        f"{ip:x} {outcome:x} {payload.hex()}\n" for ip, outcome, payload in samples))
    env = dict(machine(folder, name), TAGGING_MODEL=str(folder / "plan"))
    modelled("record", *options, "-o", folder / "perf.data", "--", "true", env=env)
    return folder / "perf.data"


def assert_recovered(path, planted, names):
    """`planted` has a Counter for each address."""
    def counts(rows):
        return {int(row["address"], 16): [row[name] for name in names] for row in rows}

    wanted = {address: [counter[name] for name in names] for address, counter in planted.items()}
    assert counts(rows_of(path)) == wanted
    function, = rows_of(path, "--sort", "sym")
    assert function["symbol"] == "walk"
    assert counts([function]) == {min(planted): [sum(column) for column in zip(*wanted.values())]}
    assert all("fated.c:" in row["srcline"] for row in rows_of(path, "--sort", "srcline"))
    annotated, = json.loads(skid("annotate", "--json", "-i", path, "walk").stdout)["functions"]
    assert counts(dict(line["events"][0], address=line["address"]) for line in annotated["instructions"]) == wanted
    assert "Mispred" in skid("annotate", "--stdio", "-i", path, "walk").stdout


FREESTANDING = ("-nostdlib", "-static", "-fno-inline")


def test_ibs_from_record_to_annotate(tmp_path, program):
    binary, rng = program("fated.c", *FREESTANDING), random.Random(1)
    planted, samples = defaultdict(Counter), []
    for ip in instructions_of(binary, ""):
        for _ in range(rng.randrange(1, 60)):
            missed, mispredicted = rng.random() < 0.3, rng.random() < 0.2
            planted[ip].update(samples=1, retired=1, dcache_miss=missed, mispredicted=mispredicted)
            samples.append((ip, 0, ibs_op(ip, BRANCH | MISPREDICTED * mispredicted, 0, LOAD | DCACHE_MISS * missed)))
    path = record_planted(tmp_path, "amd", binary, "", samples, "--insn")
    assert_recovered(path, planted, ["samples", "retired", "dcache_miss", "mispredicted"])


@pytest.fixture
def alpha(program):
    """A real Alpha binary, samples of it, and what was planted at each address."""
    if not shutil.which("alpha-linux-gnu-gcc"):
        pytest.skip("gcc-alpha-linux-gnu is not installed")
    binary, rng = program("fated.c", *FREESTANDING, compiler="alpha-linux-gnu-gcc"), random.Random(2)
    kinds = [(1, dict(valid=True), ["retired"]), (0, dict(killed=True, trap=0, mispredicted=True), ["killed"]),
             (7, dict(trap=0, mispredicted=True), ["retired", "mispredicted"]), (4, dict(trap=6), ["aborted"]),
             (0, dict(stalled=True), ["invalid", "stalled"])]
    planted, samples = defaultdict(Counter), []
    for ip in instructions_of(binary, "alpha-linux-gnu-"):
        for outcome, fields, names in rng.choices(kinds, k=rng.randrange(1, 60)):
            planted[ip].update(["samples", *names])
            samples.append((ip, outcome, profileme(ip, **fields)))
    return binary, samples, planted


def test_profileme_from_record_to_annotate(tmp_path, alpha):
    binary, samples, planted = alpha
    path = record_planted(tmp_path, "alpha", binary, "alpha-linux-gnu-", samples, "--insn")
    assert_recovered(path, planted, ["samples", "retired", "killed", "aborted", "invalid", "mispredicted", "stalled"])
    assert "sampled only" not in skid("report", "--insn", "-i", path).stderr


@pytest.mark.parametrize("options, kept", [
    (["-e", "cpu/cycles,profileme,randomize,retired,mispredict/"], "mispredicted"),
    (["--insn", "-e", "cycles:p"], "retired")])
def test_profileme_filters_are_pointed_out(tmp_path, alpha, options, kept):
    binary, samples, planted = alpha
    path = record_planted(tmp_path, "alpha", binary, "alpha-linux-gnu-", samples, *options)
    has(rows_of(path, "-s", "sym")[0], samples=sum(counter[kept] for counter in planted.values()), killed=0)
    assert "sampled only" in skid("report", "--insn", "-i", path).stderr


def opened(folder, name, *options, **pmus):
    """The (config, sample_type) of each hardware event that `record` stored."""
    modelled("record", *options, "-o", folder / "perf.data", "true", env=machine(folder, name, **pmus))
    data = (folder / "perf.data").read_bytes()
    size, start, total = struct.unpack_from("<3Q", data, 16)
    attrs = [struct.unpack_from("<I4xQ8xQ", data, at) for at in range(start, start + total, size)]
    return [(config, fields & (RAW | DATA_SRC)) for kind, config, fields in attrs if kind != 1]


def test_record_picks_each_machines_source(tmp_path):
    assert opened(tmp_path, "amd", "--insn") == [(1 << 19, RAW | DATA_SRC)]
    assert opened(tmp_path, "amd", "--insn", "-e", "ibs_fetch//") == [(1 << 57, RAW)]
    assert opened(tmp_path, "amd", "--insn", "-e", "ibs_fetch/rand_en=0/") == [(0, RAW)]
    assert opened(tmp_path, "amd", "--insn", "-e", "cycles:p") == [(0, RAW | DATA_SRC)]
    assert opened(tmp_path, "amd", "-e", "cycles:p") == [(0, 0)]
    later = dict(type=11, format=dict(MACHINES["amd"]["ibs_op"]["format"], swfilt="config2:0", ldlat="config1:0-11"))
    terms = "ibs_op/cnt_ctl,l3missonly,ldlat=256,swfilt/"
    assert opened(tmp_path, "amd", "-e", terms, ibs_op=later) == [(9 << 16, RAW)]
    assert opened(tmp_path, "alpha", "--insn") == [(0x301, RAW | DATA_SRC)]
    assert opened(tmp_path, "alpha", "--insn", "-e", "cpu/bcache-misses/") == [(0x303, RAW | DATA_SRC)]
    assert opened(tmp_path, "intel", "--insn") == [(0x1cd, DATA_SRC), (0x82d0, DATA_SRC)]
    assert len(opened(tmp_path, "hybrid", "--insn")) == 4


def test_record_says_what_to_use_without_the_hardware(tmp_path):
    env = machine(tmp_path, "arm")
    assert "skid annotate" in skid("record", "--insn", "touch", "ran", cwd=tmp_path, env=env, status=1).stderr
    assert "leave out -e" in skid("record", "--insn", "-e", "cpu-clock", "touch", "ran", cwd=tmp_path, status=1).stderr
    assert "needs an AMD processor" in skid("record", "-e", "ibs_op//", "true", cwd=tmp_path, env=env,
                                            status=None).stderr
    assert not (tmp_path / "ran").exists() and not (tmp_path / "perf.data").exists()
