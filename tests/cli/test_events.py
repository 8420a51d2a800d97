"""The event grammar, explain, list and doctor."""
import json
import os
import re

import pytest

from harness import peer, run, skid, skid_without_root
from machines import explain, machine, modelled, write_tree

EVERYWHERE = """cycles instructions:u cache-misses:k branches:uk branch-misses:h ref-cycles:I bus-cycles:D cycles:e
    idle-cycles-frontend cycles:G cycles:H cycles:GH cycles:pG cycles:ppH cycles:pGH cycles:ppp cycles/config1=5/
    cpu-clock faults:u cs:k cgroup-switches L1-dcache-load-misses LLC-stores dTLB-prefetch-misses:u l1i-miss
    branch-loads node-store-misses L2-loads r1a8 r5301c2:u mem:0x1000 mem:0x1008/8:w mem:0x400000:x:u 1:3 faults/name=a/
    {faults:u,cs}:k {faults,cs}:D g{cs:G,faults}:H software/config=2/u""".split()
TEXTS = {
    "intel": """cpu/event=0x3c/ cpu/event=0xc0,umask=1,cmask=2,inv/k cpu/event=0xb7,umask=1,offcore_rsp=0x10003c0002/
        cpu/mem-loads/ mem-stores:u cpu/mem-stores,edge/ cpu/r1a8/ cpu/r0x1a8/u cpu/config=0x100,event=0x3c/ cpu//
        cpu/cycles/ cpu/cpu-cycles/ cpu/L1-dcache-loads/ cpu/config2=7/ uncore_imc/cas_read/ imc/event=1/
        uncore_imc_1/event=2,umask=3/ cas_read uncore_imc_*/event=4/ MEM-LOADS {slots,topdown-retiring}""",
    "hybrid": "cpu_core/event=0x3c/ cpu_atom/event=0xc0,cmask=1/u cpu_atom/cycles/ cpu_core/LLC-loads/ mem-loads "
              "cpu_atom/r1a8/ {cycles,branches}",
    "amd": "cpu/event=0x28f,umask=3/ cpu/event=0xfff/k ibs_op// ibs_op/cnt_ctl=1,l3missonly/ ibs_fetch/rand_en/ r076:p",
    "arm": "armv8_pmuv3_0/event=0x11,long/ inst_retired:u armv8_pmuv3_0/l1d_cache,threshold=9/ armv8_pmuv3/event=8/",
    "alpha": "cpu/event=2,profileme/ cpu/cycles,profileme,randomize/ bcache-misses cpu/event=1,retired,trapped/pp",
}
COMPARED = """type config config1 config2 bp_type pinned exclusive exclude_user exclude_kernel exclude_hv
    exclude_idle exclude_host precise_ip""".split()


def perf_attrs(text, env, fields):
    """Those of perf's own probes, which have no read_format, are left out."""
    output = run(peer("perf"), "stat", "-vv", "-e", text, "true", env=env, status=None).stderr
    found = []
    for block in re.findall(r"perf_event_attr:\n(.*?)\n---", output, re.S):
        values = {name: int(value, 0) for name, value in re.findall(r"(\w+)(?: })? +(0x\w+|\d+)", block)}
        if "read_format" in block:
            found.append([values.get(name, 0) for name in fields])
    return sorted(found)


@pytest.mark.release_only
@pytest.mark.parametrize("name", TEXTS)
def test_attributes_equal_perfs(tmp_path, program, name):
    """exclude_guest is compared only where G or H was typed: otherwise perf 6.12 sets it by accident of syntax."""
    env, differing = machine(tmp_path, name), {}
    shim = program("accept_any_event.c", "-shared", "-fPIC")
    for text in EVERYWHERE + TEXTS[name].split():
        if name == "hybrid" and re.match(r"r\d", text):
            # perf opens a raw code on the big cores alone, and so misses the time spent on the small ones.
            assert [event["pmu"] for event in explain(text, env)] == ["cpu_core", "cpu_atom"]
            continue
        fields = COMPARED + ["exclude_guest"] * bool(re.search(r":p*[GH]+$", text))
        ours = sorted([event["attr"][field] for field in fields] for event in explain(text, env))
        theirs = perf_attrs(text, dict(env, LD_PRELOAD=str(shim)), fields)
        if ours != theirs:
            differing[text] = (ours, theirs)
    assert not differing, str(differing)


def test_a_typed_term_replaces_an_aliases(tmp_path):
    """perf ORs the two, and gives 31."""
    assert explain("cpu/mem-loads,ldlat=30/", machine(tmp_path, "intel"))[0]["attr"]["config1"] == 30


@pytest.mark.parametrize("text, word, advice", [
    ("cpu-clok", "cpu-clok", "'cpu-clock'"),
    ("cs,cpu/evnt=1/", "evnt=1", "'event'"),
    ("cpu/event=0x100/", "event=0x100", "maximum is 255"),
    ("mem-lods", "mem-lods", "'mem-loads'"),
    ("cycles:uz", "z", "modifier"),
    ("cycles:uu", "u", "repeated"),
    ("{cycles:pp,cs}:pp", "pp", "ppp"),
    ("{cs,{cs}}", "{", "nest"),
    ("cs:W", "W", "groups"),
    ("cpu/attr18=1/", "attr18=1", "past the end"),
    ("cpu/attr0=0x100000004/", "attr0=0x100000004", "size field"),
    ("odd/beyond/", "beyond", "past the end"),
    ("odd/sized/", "sized", "size field"),
    ("odd/persistent=2/", "persistent=2", "too wide"),
    ("odd/open/", "open", "core=NUMBER"),
])
def test_an_error_points_at_the_word(tmp_path, text, word, advice):
    lines = skid("explain", "-e", text, env=odd_machine(tmp_path), status=2).stderr.splitlines()
    assert lines[1].strip() == text and advice in "\n".join(lines)
    assert "".join(letter for letter, mark in zip(lines[1], lines[2]) if mark == "^") == word


def odd_machine(folder):
    formats = dict(persistent="attr5:23", beyond="attr18:0", sized="attr0:30-33", core="config1:0-3,8-11")
    return machine(folder, "intel", odd=dict(type=30, format=formats,
                                             events=dict(mce="persistent,config=106", open="config=1,core=?")))


def test_attr_words_and_parameters(tmp_path):
    env = odd_machine(tmp_path)
    result = skid("explain", "--json", "-e", "odd/mce/,odd/open,core=0xab/,cs/attr15=0xffffffffffffffff/", env=env)
    mce, parameter, word = (event["attr"] for event in json.loads(result.stdout))
    assert (mce["type"], mce["config"], mce["mmap2"], mce["comm"]) == (30, 106, 1, 0)
    assert "attr5:23, which is the flag mmap2" in result.stderr
    assert parameter["config1"] == 0xa0b and word["sig_data"] == 2**64 - 1
    tried = explain("faults/attr5=2,attr2=77/u", None, "--try")[0]["attr"]
    assert (tried["inherit"], tried["disabled"], tried["sample_period"]) == (1, 1, 77)


@pytest.mark.parametrize("term, cause", [("attr5=0x8000000000000000", "attr5:63 is a reserved bit"),
                                         ("freq=100000000", "perf_event_max_sample_rate"),
                                         ("period=9,branch_type=any", "branch stack")])
def test_refusals_of_this_kernel(term, cause):
    assert cause in skid("explain", "--try", "-e", f"faults/{term}/u", status=1).stderr


# What "", G, H, GH, p, pG, pH and pGH give: exclude_guest (g), exclude_host (h), neither (-), or a refusal (!).
MODIFIERS = ["", "G", "H", "GH", "p", "pG", "pH", "pGH"]
OUTCOMES = {"intel": "-hg-ghg-", "strict_intel": "-hg-g!g!", "amd": "-hg--!!-", "arm": "-hg--hg-", "alpha": "-!!--!!-",
            "apple": "g!g!g!g!", "unknown": "g!g!g!g!"}


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_modifier_table(tmp_path, name):
    env = machine(tmp_path, name)
    log = tmp_path / f"sys-{name}/log"
    for letters, outcome in zip(MODIFIERS, OUTCOMES[name]):
        log.write_text("")
        result = modelled("explain", "--try", "--json", "-e", f"cycles:{letters}", env=env, status=int(outcome == "!"))
        attr = json.loads(result.stdout)[0]["attr"]
        retried = name == "unknown" and letters in ("", "p")
        assert len(log.read_text().splitlines()) == 1 + retried
        assert ("a retry with exclude_guest" in result.stderr) == retried
        assert attr["precise_ip"] == letters.count("p")
        if outcome == "!":
            assert f"the combination :{letters} is invalid" in result.stderr
            modelled("explain", "--try", "-e", re.search(r"hint: use ([\w:]+)", result.stderr)[1], env=env)
        else:
            assert (attr["exclude_guest"], attr["exclude_host"]) == (outcome == "g", outcome == "h")


@pytest.mark.parametrize("name, text, level", [("intel", "cycles:P", 3), ("strict_intel", "cycles:P", 2),
                                               ("amd", "cycles:P", 2), ("amd", "instructions:P", 0),
                                               ("amd", "cycles:Pu", 0), ("alpha", "cycles:P", 2),
                                               ("unknown", "cycles:P", 3)])
def test_highest_precision(tmp_path, name, text, level):
    result = modelled("explain", "--try", "--json", "-e", text, env=machine(tmp_path, name))
    assert json.loads(result.stdout)[0]["attr"]["precise_ip"] == level


@pytest.mark.parametrize("name, text, cause", [
    ("amd", "cycles:ppp", "up to pp"), ("amd", "instructions:p", "only cycles, r076"),
    ("amd", "cycles:pu", "user from kernel"), ("amd", "ibs_op/period=1001/", "multiples of 16"),
    ("amd", "ibs_op/branch_type=any/", "branch stack"), ("arm", "cycles:I", "idle"),
    ("alpha", "cycles:u", "only in ProfileMe"), ("alpha", "cpu/cycles,profileme/", "only samples"),
    ("alpha", "cycles:ppp", "up to pp"), ("intel", "{r1,r2,r3,r4,r5,r6,r7}", "does not fit"),
])
def test_each_refusal_has_its_cause(tmp_path, name, text, cause):
    stderr = modelled("explain", "--try", "-e", text, env=machine(tmp_path, name), status=1).stderr
    assert cause in stderr and "hint:" in stderr


def test_an_old_kernel_loses_only_what_it_lacks(tmp_path):
    env = machine(tmp_path, "old_intel")
    modelled("record", "-o", tmp_path / "perf.data", "-e", "cycles:pp", "true", env=env)
    assert "cycles:pp" in skid("evlist", "-i", tmp_path / "perf.data").stdout


def test_a_timer_stands_in_by_its_own_name(tmp_path):
    if explain("cycles")[0].get("pmu"):
        pytest.skip("this machine has a PMU")
    stderr = skid("record", "-o", tmp_path / "perf.data", "-e", "cycles:p", "true").stderr
    assert "no hardware PMU" in stderr and "cpu-clock" in stderr
    assert re.match(r"cpu-clock(:u)?\n", skid("evlist", "-i", tmp_path / "perf.data").stdout)
    assert "did you mean 'cpu-clock'" in skid("record", "-e", "cpu-clok", "true", status=None, cwd=tmp_path).stderr


def test_vendor_names(tmp_path):
    env = dict(machine(tmp_path, "hybrid"), SKID_EVENTS_DIR=str(tmp_path / "perfmon"), PERF_CPUID="GenuineIntel-6-97-2")
    event = dict(EventName="A.B", EventCode="0x2A,0x2B", UMask="0x01", CounterMask="10", MSRIndex="0x1a6,0x1a7",
                 MSRValue="0x10001", BriefDescription="Some widgets")
    write_tree(tmp_path / "perfmon", {
        "mapfile.csv": "Family-model,Version\r\nGenuineIntel-6-9,V1,/Y/no.json,core\r\n"
                       "GenuineIntel-6-97,V1,/X/e.json,hybridcore,0x20,0x1,Atom\r\n",
        "Y": {"no.json": "broken"}, "X": {"e.json": "\ufeff" + json.dumps(dict(Events=[event]))}})
    [attr] = (event["attr"] for event in explain("a.b:u", env))
    assert (attr["type"], attr["config"], attr["config1"]) == (10, 0x0a00012a, 0x10001)
    assert [entry["EventName"] for entry in json.loads(skid("list", "--json", "widgets", env=env).stdout)] == ["a.b"]


def test_vendor_files_with_faults(tmp_path):
    env = dict(machine(tmp_path, "intel"), SKID_EVENTS_DIR=str(tmp_path / "json"))

    def refusal(entry):
        write_tree(tmp_path / "json", {"e.json": json.dumps([entry])})
        return skid("explain", "-e", "a.b", env=env, status=2).stderr

    assert "'3C', which is not a number" in refusal(dict(EventName="A.B", EventCode="3C"))
    assert "no file defines the ArchStdEvent 'A.B'" in refusal(dict(ArchStdEvent="A.B"))
    assert "PMU 'cha', which this machine lacks" in refusal(dict(EventName="A.B", EventCode="1", Unit="CHA"))
    assert "a.b" not in skid("list", "pmu", env=env).stdout
    write_tree(tmp_path / "json", {"e.json": json.dumps([dict(EventName="A.B", EventCode="1", Unit="iMC")])})
    assert "a.b" in skid("list", "pmu", env=env).stdout
    write_tree(tmp_path / "json", {"mapfile.csv": "none-0-0;v1;.;core"})
    assert "with commas" in refusal({})


@pytest.mark.skipif("SKID_PMU_EVENTS" not in os.environ, reason="SKID_PMU_EVENTS names no tools/perf/pmu-events")
@pytest.mark.parametrize("name,cpu", [("intel", "GenuineIntel-6-8F-8"), ("hybrid", "GenuineIntel-6-97-2"),
                                      ("amd", "AuthenticAMD-25-11-1")])
def test_the_kernels_vendor_files_give_perfs_attrs(name, cpu, tmp_path):
    env = dict(machine(tmp_path, name), SKID_EVENTS_DIR=os.environ["SKID_PMU_EVENTS"], PERF_CPUID=cpu)
    names = {entry["EventName"] for entry in json.loads(skid("list", "--json", "pmu", env=env).stdout)
             if entry["EventType"] == "Vendor event" and not entry["Unit"].startswith("imc")}
    text = ",".join(sorted(name for name in names if not name.startswith("topdown")))
    dumps = run(peer("perf"), "stat", "-vv", "-e", text, "true", env=env, status=None).stderr
    theirs = {tuple(int((re.search(rf"^  {field} +(\w+)", dump, re.M) or "00")[1], 0)
                    for field in ("type", "config", "{ bp_addr, config1 }"))
              for dump in dumps.split("perf_event_attr:")[1:]}
    ours = {tuple(event["attr"][field] for field in ("type", "config", "config1")) for event in explain(text, env)}
    assert len(ours) > 300 and ours <= theirs


def test_cxx_names_in_uprobes(program, tmp_path):
    path = program("cxx_names.cc")
    env = machine(tmp_path, "intel", uprobe=dict(type=9, format=dict(retprobe="config:0")))
    symbols = [line.split(maxsplit=2) for line in run("nm", "-C", "--defined-only", path).stdout.splitlines()]
    # In this program a function's address is also its offset in the file.
    for typed, start in {
            "ns::parse": "ns::parse(", "parse": "ns::parse(", "ns::parse(int)": "ns::parse(int)", "run": "run()",
            "ns::run(int,char*)": "ns::run(", "ns::twice": r"\w+ ns::twice<", "twice<int>(int)": "int ns::twice<",
            "ns::Box::open": "ns::Box<", "ns::Key::~Key": "ns::Key::~", "Key::get()": "ns::Key::get",
            "ns::Key::operator()": "ns::Key::operator()", "ns::Key::operator<": "ns::Key::operator<(",
            "ns::Key::operator<<": "ns::Key::operator<<", "ns::Key::name": "ns::Key::name",
            "hidden": "(anonymous", "(anonymous namespace)::hidden": "(anonymous"}.items():
        pattern = start.replace("(", r"\(").replace(")", r"\)")
        wanted = {int(address, 16) for address, _, name in symbols if re.match(pattern, name)}
        found = [event["attr"] for event in explain(f"uprobe:{path}:{typed},cs", env)]
        assert wanted and {attr["config2"] for attr in found[:-1]} == wanted and found[-1]["type"] == 1, typed
    assert "mean 'ns::parse'" in skid("explain", "-e", f"uprobe:{path}:ns::prase", env=env, status=2).stderr


def test_libpfm_names(tmp_path):
    env = dict(machine(tmp_path, "intel"), LIBPFM_FORCE_PMU="skl")
    plain, modified = (event["attr"] for event in explain("L2_RQSTS.MISS,skl::INST_RETIRED:ANY_P:c=2:u", env))
    assert plain["config"] & 0xffff == 0x3f24 and not plain["exclude_kernel"]
    assert (modified["config"] & 0xff, modified["config"] >> 24, modified["exclude_kernel"]) == (0xc0, 2, 1)


def test_what_is_listed_can_be_named(tmp_path):
    env = machine(tmp_path, "intel")
    listed = json.loads(modelled("list", "--json", "hw", "sw", "cache", "pmu", env=env).stdout)
    names = [entry["EventName"] for entry in listed if entry["EventType"] != "Raw event descriptor"]
    assert {"cpu-cycles", "LLC-load-misses", "uncore_imc_1/cas_read/", "duration_time"} <= set(names)
    assert {event["name"] for event in explain(",".join(names), env)} == set(names)


def test_list_finds_words():
    assert "page-faults OR faults" in skid("list", "FAULT").stdout
    assert json.loads(skid("list", "--json", "no-such-word").stdout) == []


def test_doctor_agrees_with_what_works(public_path):
    report = skid_without_root("doctor", cwd=public_path).stdout
    for line, event in [("user-space profiling", "faults:u"), ("kernel profiling", "faults:k")]:
        works = skid_without_root("stat", "-e", event, "true", cwd=public_path, status=None).returncode == 0
        assert re.search(rf"^{line} +(\w+)", report, re.M)[1] == ("yes" if works else "no")
    assert os.geteuid() or re.search(r"kernel profiling +yes", skid("doctor").stdout)
