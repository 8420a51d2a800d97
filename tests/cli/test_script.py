"""skid script beside perf 6.12, on recordings that perf makes here and on the corpus."""
import json
import os
import re
import shutil
import struct
import subprocess
from collections import Counter

import pytest

from harness import NOBODY, SKID, corpus, needs_root, peer, run, skid

RECIPES = {
    "flat": ["-e", "cpu-clock:u", "--sample-cpu"],
    "fp": ["-e", "cpu-clock:u", "-g"],
    "copies": ["-e", "cpu-clock:u", "--call-graph", "dwarf"],
    "short_copies": ["-e", "cpu-clock:u", "--call-graph", "dwarf,16"],
    "faults": ["-e", "page-faults:u", "-c", "1", "-d", "-W", "--data-page-size", "--code-page-size", "-k", "monotonic",
               "--user-regs", "--intr-regs", "--switch-events", "--sample-cpu"],
}
HOSTILE = "a\x1b[1m\"\\\n b"


@pytest.fixture(scope="module")
def recorded(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")

    def record(kind, *arguments):
        path = folder / f"{kind}{len(arguments)}.data"
        if not path.exists():
            if os.geteuid() and kind in ("fp", "copies", "short_copies"):
                pytest.skip("perf 6.12 needs root to record stacks on recent kernels")
            run(peer("perf"), "record", "-q", "--no-bpf-event", "-o", path, *RECIPES[kind],
                program("inlined_calls.cc", "-fno-omit-frame-pointer"), *arguments)
        return path

    return record


def both(path, *flags):
    ours, theirs = skid("script", "-i", path, *flags).stdout, run(peer("perf"), "script", "-i", path, *flags).stdout
    assert theirs
    return ours, theirs


def samples(path, *flags):
    return [json.loads(line) for line in skid("script", "--json", "-i", path, *flags).stdout.splitlines()]


@pytest.mark.parametrize("flags", [
    "", "--ns", "--reltime", "--deltatime", "-L", "--no-demangle", "-F +pid,-period", "-F +dsoff,+misc,+flags",
    "-F sw:comm,ip,sym", "-F +insn,+insnlen", "-F +disasm", "-F +srccode", "-F -dso",
])
def test_flat_text_is_perfs(recorded, flags):
    ours, theirs = both(recorded("flat"), "-S", "leaf(unsigned long),_Z4leafm", *flags.split())
    assert ours == theirs


def test_source_lines_are_perfs(recorded):
    ours, theirs = both(recorded("flat"), "-S", "leaf(unsigned long)", "-F", "+srcline")
    assert ours == theirs and "inlined_calls.cc:" in ours


@pytest.mark.parametrize("fields", [
    "pid", "tod", "addr", "data_src", "weight,ins_lat,retire_lat", "iregs,uregs", "data_page_size,code_page_size",
])
def test_fields_are_perfs(recorded, fields):
    ours, theirs = both(recorded("faults"), "-F", f"time,{fields}")
    assert ours == theirs


def test_other_records_are_perfs(recorded):
    texts = both(recorded("faults"), "--show-task-events", "--show-mmap-events", "--show-switch-events",
                 "-F", "tid,time")
    ours, theirs = (sorted(text.splitlines()) for text in texts)
    assert ours == theirs and any("PERF_RECORD_MMAP2" in line for line in ours)


@pytest.mark.parametrize("kind, flags", [
    ("fp", "--max-stack 2"), ("fp", "-G"), ("fp", "--stop-bt main"),
    ("copies", "--max-stack 3"), ("copies", "--max-stack 3 --no-inline"),
    ("copies", "--max-stack 3 -F +srcline"),
])
def test_stacks_are_perfs(recorded, kind, flags):
    ours, theirs = both(recorded(kind), "-S", "leaf(unsigned long)", *flags.split())
    assert ours == theirs


def fold(text):
    """Reads the text as the programs behind flame graphs do."""
    stacks = Counter()
    for block in text.strip("\n").split("\n\n"):
        head, *frames = block.split("\n")
        assert re.match(r"\S.*?\s+\d+ +\d+\.\d+: +\d+ \S+: $", head)
        stacks[tuple(re.fullmatch(r"\s+[0-9a-f]+ (.+?)(?:\+0x[0-9a-f]+)? \(\S+\)", line)[1] for line in frames)] += 1
    return stacks


def test_stacks_fold(recorded):
    hottest = fold(skid("script", "-i", recorded("copies")).stdout).most_common(1)[0][0]
    assert hottest[:6] == ("inner", "outer", "leaf(unsigned long)", "via", "middle(unsigned long)", "main")
    assert hottest[-1] == "_start"


def test_cut_stack_is_marked(recorded):
    assert fold(skid("script", "-i", recorded("short_copies")).stdout).most_common(1)[0][0][-1] == "[truncated]"


@pytest.mark.threads
@pytest.mark.parametrize("flags", ["-F +srcline", "--json"])
def test_thread_count_changes_nothing(recorded, flags):
    assert len({skid("script", "-i", recorded("copies"), "-j", n, *flags.split()).stdout for n in (1, 2, 7)}) == 1


def test_json_holds_the_same_samples(recorded):
    lines = run(peer("perf"), "script", "-i", recorded("faults"), "--ns", "-F", "tid,time,addr,ip").stdout.splitlines()
    expected = [(int(tid), int(re.sub(r"\D", "", time)), int(addr, 16), int(ip, 16))
                for tid, time, addr, ip in map(str.split, lines)]
    found = samples(recorded("faults"), "-F", "+addr,+uregs,+data_src,+weight,+misc,+tod,+insn,+insnlen,+brstack")
    assert [(s["tid"], s["time"], int(s["addr"], 16), int(s["ip"], 16)) for s in found] == expected


def test_hostile_name_stays_text(recorded):
    path = recorded("flat", HOSTILE)
    escaped = 'a\\x1b[1m"\\\\x0a b'
    text = skid("script", "-i", path, "--show-task-events").stdout
    assert "\x1b" not in text and escaped in text
    assert escaped in {sample["comm"] for sample in samples(path)}


def test_dump_shows_every_sample(recorded):
    ours, theirs = (re.findall(r".*PERF_RECORD_SAMPLE.*", text) for text in both(recorded("faults"), "-D"))
    assert ours == theirs


@pytest.mark.parametrize("flags", [
    "--time 10%/2", "--time 0%-25%,50%-75%", "--time 30%", "--comms inlined_calls", "--dsos inlined_calls",
    f"--cpu 0-{os.cpu_count() - 1}",
])
def test_selection_is_perfs(recorded, flags):
    ours, theirs = both(recorded("flat"), "-F", "time,ip", "--ns", *flags.split())
    assert ours == theirs


def test_time_span_holds_both_ends(recorded):
    times = [sample["time"] for sample in samples(recorded("flat"))]
    span = ",".join(f"{time // 10**9}.{time % 10**9:09}" for time in (times[3], times[9]))
    assert [sample["time"] for sample in samples(recorded("flat"), "--time", span)] == times[3:10]


def test_list_file_as_windows_saves_it(recorded, tmp_path):
    (tmp_path / "list").write_bytes(b"\xef\xbb\xbfleaf \r\n\r\nnothing\r\n")
    found = samples(recorded("flat"), "-S", f"file://{tmp_path}/list")
    assert found and found == samples(recorded("flat"), "-S", "_Z4leafm")


def test_empty_selection_says_why(recorded):
    result = skid("script", "-i", recorded("flat"), "--comms", "nobody")
    assert not result.stdout and "--comms dropped" in result.stderr


@pytest.mark.parametrize("flags, status, message", [
    ("-F peroid", 2, "mean 'period'"), ("-F +pid,tid", 2, "cannot be mixed"), ("-F ipc", 2, "hardware traces"),
    ("-F addr", 1, "record with -d"), ("--time 5,4", 1, "ends before"), ("--time 10%/11", 1, "second tenth"),
    ("--pid x", 1, "not a number"), ("-s a.py", 2, "--json"),
])
def test_mistakes_are_explained(recorded, flags, status, message):
    assert message in skid("script", "-i", recorded("flat"), *flags.split(), status=status).stderr


def test_closed_pipe_is_quiet(recorded):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([SKID, "script", "-i", recorded("flat")], stdout=writer, stderr=subprocess.PIPE,
                            restore_signals=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@needs_root
def test_another_users_file_needs_force(recorded, tmp_path):
    path = shutil.copy(recorded("flat"), tmp_path)
    os.chown(path, NOBODY, NOBODY)
    assert "add -f" in skid("script", "-i", path, status=1).stderr
    assert skid("script", "-f", "-i", path).stdout


def record_tracepoints(path):
    events = "sched:sched_switch,sched:sched_process_*,raw_syscalls:*,syscalls:sys_enter_openat,signal:*,kmem:kmalloc"
    run("unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "-",
        peer("perf"), "record", "-q", "--no-bpf-event", "-o", path, "-e", events, "sh", "-c", "ls; sleep 0.01")
    return path


@needs_root
@pytest.mark.parametrize("flags", [["-s", "call_site,gfp_flags,bytes_req"], ["-s", "prev_state"],
                                   ["-s", "gfp_flags", "--raw-trace"]])
def test_report_shows_tracepoint_fields_as_perf_does(tmp_path, flags):
    arguments = ["report", "--stdio", "-w", "0,200,200", *flags, "-i", record_tracepoints(tmp_path / "trace.data")]
    ours, theirs = (sorted(line.split() for line in result.stdout.splitlines() if line.split()[1:] and line[0] != "#")
                    for result in (skid(*arguments), run(peer("perf"), *arguments)))
    assert ours == theirs and ours


@needs_root
def test_report_names_the_functions_in_a_tracepoints_text(tmp_path):
    path = record_tracepoints(tmp_path / "trace.data")
    ours, theirs = (set(re.findall(r"call_site=\S+", result.stdout))
                    for result in (skid("report", "--stdio", "-i", path), run(peer("perf"), "script", "-i", path)))
    assert ours == theirs and any("+0x" in site for site in ours)


@needs_root
def test_perf_reads_converted_tracepoints_that_lost_their_formats(tmp_path):
    path = record_tracepoints(tmp_path / "trace.data")
    fields = ("script", "--ns", "-F", "tid,time", "-i")
    whole = skid(*fields, path).stdout.split()
    path.write_bytes(path.read_bytes()[:sum(struct.unpack_from("QQ", path.read_bytes(), 40))])
    assert "raw events" in skid("convert", "-i", path, "-o", tmp_path / "plain").stderr
    assert run(peer("perf"), *fields, tmp_path / "plain").stdout.split() == whole


@needs_root
def test_tracepoints_are_perfs(tmp_path):
    path = record_tracepoints(tmp_path / "trace.data")
    ours, theirs = both(path)
    assert ours == theirs
    ours, theirs = both(path, "--switch-on", "sched:sched_process_fork", "--switch-off", "sched:sched_process_exec")
    assert ours == theirs
    started = [s["fields"]["filename"] for s in samples(path) if s["event"] == "sched:sched_process_exec"]
    assert os.path.basename(started[-1]) == "sleep"


@pytest.mark.parametrize("name, fields", [
    ("quipper--lbr-skylake-4.14", "brstack,dso"),
    ("quipper--amd-zen4-lbrv2-spec", "brstack"),
    ("simpleperf--lbr", "brstackoff"),
    ("quipper--pebs-load-latency-weight-struct", "comm,addr,data_src,weight,ins_lat,ip"),
    ("linuxtracepoints--user-events-6.6", "comm,tid,cpu,time,event,trace"),
    ("quipper--callgraph-3.8", "tid,cpu,time,period,event,ip"),
])
def test_corpus_text_is_perfs(name, fields):
    ours, theirs = both(corpus(f"{name}.data"), "-f", "-F", fields)
    assert ours == theirs
