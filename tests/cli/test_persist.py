"""Persistent entries on this kernel. They are pinned in a private mount, and watch only the tests' own processes."""
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import NOBODY, SKID, need, needs_root, run, skid, wait_until
from persisting import CALL, add

pytestmark = [needs_root, pytest.mark.usefixtures("pins")]
MASK = 2 ** 64 - 1


def entries():
    return {entry["name"]: entry for entry in json.loads(skid("persist", "list", "--json").stdout)}


def samples_in(path):
    return [json.loads(line) for line in skid("script", "--json", "-F", "+pid", "-i", path).stdout.splitlines()]


def dump(name, *arguments):
    skid("persist", "dump", name, "-o", f"{name}.data", *arguments)
    return samples_in(f"{name}.data")


def calls_in(text):
    """(thread, number) of each call in a script's text, once its arguments are seen to belong together."""
    calls = []
    for fields in re.findall(r"fd[:=] ?(\w+),? buf[:=] ?(\w+).*? count[:=] ?(\w+),? pos[:=] ?(\w+)", text):
        fd, buffer, count, position = (int(field, 0) for field in fields)
        assert (buffer, position) == (~count & MASK, 3 * count)
        calls.append((~fd & 0xffffffff, count))
    return calls


def numbers(name, *arguments):
    skid("persist", "dump", name, "-o", f"{name}.data", *arguments)
    return numbers_in(f"{name}.data")


def numbers_in(path):
    return [number for _, number in calls_in(skid("script", "-i", path).stdout)]


def test_hits_with_no_process_are_in_two_dumps_exactly_and_in_order(caller):
    add("calls", caller)
    caller.say("0 3000")
    assert numbers("calls") == list(range(3000))
    first = skid("script", "-i", "calls.data", "--ns").stdout
    assert numbers("calls") == list(range(3000))
    assert skid("script", "-i", "calls.data", "--ns").stdout == first
    entry = entries()["calls"]
    assert (entry["events"], entry["held"], entry["overwritten"]) == ([CALL], 3000, 0)
    assert entry["memory_bytes"] > entry["ring_bytes"] == 4 << 20 and 0 < entry["age_seconds"] < 120
    assert re.search(rf"^calls +\d+s +3000 +0 +[\d.]+ MB  {CALL} in pid {caller.pid}$",
                     skid("persist", "list").stdout, re.M)
    assert calls_in(run(need("perf"), "script", "-i", "calls.data").stdout) == calls_in(first)


def test_after_overflow_the_newest_are_kept_and_the_rest_counted(caller):
    add("small", caller, "-e", CALL, "--size", "16K")
    total = 0
    for count in (100, 41, 1, 5000, 100003):
        caller.say(f"{total} {count}")
        total += count
        kept, entry = numbers("small"), entries()["small"]
        assert kept == list(range(total - len(kept), total)) and len(kept) >= min(total, 16384 // 128)
        assert (entry["held"], entry["overwritten"]) == (len(kept), total - len(kept))
    assert f"overwritten {total - len(kept)}," in skid("persist", "dump", "small").stderr


def test_no_reader_sees_a_torn_record_while_threads_write(caller):
    add("busy", caller, "-e", CALL, "--size", "64K")
    caller.begin("0 4000000000 3")
    wait_until(lambda: entries()["busy"]["overwritten"])
    for _ in range(10):
        skid("persist", "dump", "busy")
        calls = calls_in(skid("script", "-i", "perf.data").stdout)
        assert calls
        for thread in range(3):
            own = [number for each, number in calls if each == thread]
            assert own == sorted(set(own))


def test_counts_are_exact_with_writers_on_every_cpu(caller):
    add("all", caller, "-e", CALL, "--size", "16M")
    caller.say("0 10000 4")
    skid("persist", "dump", "all")
    calls = calls_in(skid("script", "-i", "perf.data").stdout)
    for thread in range(4):
        assert [number for each, number in calls if each == thread] == list(range(10000))


def test_entries_and_other_users_share_a_tracepoint(caller, program):
    add("every", caller)
    add("none", caller, "-e", CALL, "--filter", "count > 1000000")
    add("tenth", caller, "-e", CALL, "-c", "10")
    caller.say("0 100")
    for tool in (SKID, need("perf")):
        counted = run(tool, "stat", "-x,", "-e", CALL, program("numbered_calls.c"), input="0 777\n").stderr
        assert re.search("^777,", counted, re.M)
    assert (numbers("every"), numbers("none")) == (list(range(100)), [])
    assert numbers("tenth") == list(range(9, 100, 10)) and entries()["none"]["filtered"] == 100


def test_a_process_brings_its_threads_and_children(caller, program):
    add("family", caller)
    caller.say("0 1 2")
    caller.say(f"(echo 5 2 | {program('numbered_calls.c')} >/dev/null)")
    run(program("numbered_calls.c"), input="100 50\n")
    assert numbers("family") == [0, 0, 5, 6]
    assert len({sample["pid"] for sample in samples_in("family.data")}) == 2


def test_pids_are_those_of_the_namespace_that_armed_it(program):
    script = f"""mkfifo in; {program("numbered_calls.c")} <in >/dev/null & exec 3>in
                 {SKID} persist add inner -p $! -e {CALL}; echo $!; echo 0 3 >&3; exec 3>&-; wait"""
    folder = os.open(os.environ["BPFFS_PATH"], os.O_RDONLY)
    pid = int(run("unshare", "-pf", "--mount-proc", "sh", "-ec", script, pass_fds=[folder],
                  env={"BPFFS_PATH": f"/proc/self/fd/{folder}"}).stdout)
    os.close(folder)
    assert [sample["pid"] for sample in dump("inner")] == [pid] * 3


@pytest.mark.parametrize("text, wanted", [
    ("count >= 7 && count != 9 || pos == 3", [1, 7, 8]),
    ("!(COUNT & 6), comm == 'numbered*'", [0, 1, 8, 9]),
    ("__syscall_nr > -1 && count < 2 && uid == 0", [0, 1]),
    ("comm~\"n[t-v]m?ered_*s\" && count == 4", [4]),
    ("comm ~ numbered", []),
])
def test_filters_on_fields(caller, text, wanted):
    add("some", caller, "-e", CALL, "--filter", text)
    caller.say("0 10")
    assert numbers("some") == wanted


def test_fields_of_varying_size_and_signed_ones(caller, tmp_path):
    long_name = tmp_path / ("x" * 200)
    long_name.symlink_to("/bin/true")
    add("tasks", caller, "-e", "sched:sched_process_exec", "--filter", 'filename ~ "*xxx" || filename == /bin/true',
        "-e", "syscalls:sys_exit_pwrite64", "--filter", "ret < 0 && ret >= -22")
    caller.say(f"/bin/false; /bin/true; {long_name}")
    caller.say("0 1")
    assert [sample["fields"].get("filename", "call") for sample in dump("tasks")] == ["/bin/true", str(long_name),
                                                                                      "call"]
    assert f"filename={long_name} " in run(need("perf"), "script", "-i", "tasks.data").stdout


def test_sampling_with_a_period_and_a_filter(caller):
    add("faults", caller, "-e", "page-faults", "-c", "1", "--filter", "addr >= 0x700000000000")
    caller.say("/bin/true")
    addresses = [int(line, 16) for line in (dump("faults") and skid(
        "script", "-i", "faults.data", "-F", "addr").stdout).split()]
    assert len(addresses) > 10 and min(addresses) >= 0x700000000000 and entries()["faults"]["filtered"]


def test_last_leaves_out_older_records(caller):
    add("calls", caller)
    caller.say("0 5")
    time.sleep(0.2)
    between = time.monotonic()
    caller.say("5 5")
    time.sleep(0.1)
    assert (numbers("calls", "--last", "1h"), numbers("calls", "--last", "50ms")) == (list(range(10)), [])
    # The dump starts later than this clock is read, by an unknown time, which can only cut more.
    wait_until(lambda: numbers("calls", "--last", f"{time.monotonic() - between + 0.15}s") == list(range(5, 10)))


def test_last_says_when_the_ring_does_not_reach_that_far(caller):
    add("small", caller, "-e", CALL, "--size", "16K")
    caller.say("0 1000")
    assert "reaches back only" in skid("persist", "dump", "small", "--last", "1h").stderr
    for options in ((), ("--last", "0")):
        summary = skid("persist", "dump", "small", *options).stderr
        assert "reaches back" not in summary and ("overwritten 0," in summary) == bool(options)


def test_each_follower_is_told_what_it_missed(caller, tmp_path):
    add("live", caller, "-e", CALL, "--size", "16K")
    caller.say("0 1000")
    paths = [tmp_path / "steady", tmp_path / "stalled"]
    followers = []
    for path in paths:
        with path.open("w") as out:
            followers.append(subprocess.Popen([SKID, "persist", "follow", "live"], stdout=out, stderr=subprocess.PIPE,
                                              text=True))

    def has(path, number):
        return f"count: 0x{number:08x}," in path.read_text()

    try:
        wait_until(lambda: has(paths[0], 999) and has(paths[1], 999))
        followers[1].send_signal(signal.SIGSTOP)
        os.waitpid(followers[1].pid, os.WUNTRACED)
        for first in range(1000, 1400, 100):
            caller.say(f"{first} 100")
            wait_until(lambda: has(paths[0], first + 99))
        followers[0].send_signal(signal.SIGINT)
        followers[1].send_signal(signal.SIGCONT)
        skid("persist", "remove", "live")
        notes = [follower.communicate(timeout=60)[1] for follower in followers]
    finally:
        for follower in followers:
            follower.kill()
    assert [follower.returncode for follower in followers] == [0, 0] and "'live' was removed" in notes[1]
    for path, note, gaps in zip(paths, notes, (1, 2)):
        missed = [int(count) for count in re.findall(r"missed (\d+) record", note)]
        seen = [number for _, number in calls_in(path.read_text())]
        assert len(missed) == gaps and seen[0] == missed[0] and len(seen) + sum(missed) == 1400
    assert f"PERF_RECORD_LOST lost {missed[1]}\n" in paths[1].read_text()


def test_a_follower_ends_with_its_reader(caller):
    add("rare", caller)
    caller.say("7 1")
    assert calls_in(run("sh", "-c", f"{SKID} persist follow rare | head -1", timeout=60).stdout) == [(0, 7)]


def test_entries_are_events_to_list_record_and_stat(caller):
    add("calls", caller)
    add("odd", caller, "-e", CALL, "--filter", "count & 1")
    caller.say("0 4")
    assert re.search(rf"persistent/calls/ .*\n.*{CALL}", skid("list").stdout)

    def more(line):
        return ("sh", "-c", f"echo {line} >/proc/{os.getpid()}/fd/{caller.process.stdin.fileno()}; "
                            f"read time </proc/{os.getpid()}/fd/{caller.process.stdout.fileno()}")

    skid("record", "-e", "persistent/calls/,persistent/odd/", "--", *more("4 2"))
    assert numbers_in("perf.data") == [0, 1, 1, 2, 3, 3, 4, 5, 5]
    counts = skid("stat", "-x,", "-e", "persistent/calls/,task-clock", "--", *more("6 3")).stderr
    assert counts.startswith("9,,persistent/calls/")
    assert skid("record", "-e", "persistent/odd/", "sh", "-c", "exit 3", status=3)
    assert "together" in skid("record", "-e", "persistent/odd/,cpu-clock", "true", status=1).stderr
    assert "armed with" in skid("record", "-e", "persistent/odd/", "-F", "9", "true", status=1).stderr
    assert "did you mean 'calls'" in skid("stat", "-e", "persistent/cals/", "true", status=1).stderr


@pytest.fixture
def bpf_tool(program):
    return lambda *arguments, **options: run(program("bpf_pins.c"), *arguments, **options)


def test_remove_frees_everything(caller, pins, bpf_tool):
    add("brief", caller, "-e", f"{CALL},cpu-clock")
    objects = [bpf_tool("name", pin).stdout.split() for pin in (pins / "brief").iterdir()]
    assert {kind for kind, _ in objects} == {"map", "prog", "link"}
    assert all(bpf_tool("exists", *each, status=None).returncode == 0 for each in objects)
    skid("persist", "remove", "BRIEF")
    assert not pins.exists() and entries() == {}
    wait_until(lambda: all(bpf_tool("exists", *each, status=None).returncode == 1 for each in objects))
    assert "no persistent entry 'brief'" in skid("persist", "remove", "brief", status=1).stderr


def test_another_version_is_refused_and_can_be_removed(caller, pins, bpf_tool):
    add("future", caller)
    bpf_tool("poke", pins / "future/about", 4, 2)
    assert "version 2, and this skid reads version 1" in skid("persist", "dump", "future", status=1).stderr
    assert "version 2" in skid("persist", "list").stderr and not Path("perf.data").exists()
    skid("persist", "remove", "future")


def test_a_spoilt_record_is_counted_and_never_shown(caller, pins, bpf_tool):
    add("calls", caller)
    caller.say("0 1000")
    bpf_tool("poke", pins / "calls/ring", 1004, 0x5a5a5a5a)
    kept = numbers("calls")
    assert len(set(kept)) == 999 and "overwritten 0, lost 1" in skid("persist", "dump", "calls").stderr


@pytest.mark.parametrize("name", ["../up", "a/b", "a.b", "", "+draft", "x" * 64, "/etc", "persistent/../"])
def test_names_stay_in_their_folder(caller, pins, name):
    for command in (("add", name, "-p", caller.pid), ("dump", name), ("remove", name), ("follow", name)):
        assert "cannot name a persistent entry" in skid("persist", *command, status=1).stderr
    assert not pins.exists()


@pytest.mark.parametrize("arguments, message", [
    (("-e", "no:such"), "no:such"),
    (("-e", CALL, "--filter", "cuont > 1"), "did you mean 'count'"),
    (("-e", "cpu-clock", "--filter", "sym == main"), "not a filter term"),
    (("-e", CALL, "--filter", "comm == " + "x" * 64), "at most 63 characters"),
    (("-e", CALL, "-F", "99"), "no frequency"),
    (("-e", "duration_time"), "no samples"),
    (("-e", CALL, "--size", "1G"), "at most 512 MB"),
    (("-e", CALL, "--call-graph", "dwarf"), "frame pointers"),
    (("-e", CALL, "-p", "4194303"), "no process 4194303"),
    (("-e", f"{CALL},ftrace:print"), "ftrace:print"),
])
def test_a_failed_add_leaves_nothing(caller, pins, arguments, message):
    result = add("bad", caller, *arguments, status=None)
    assert result.returncode in (1, 2) and message in result.stderr and not pins.exists()


@pytest.mark.release_only
@pytest.mark.parametrize("call", ["renameat2", "mkdirat:when=2", "perf_event_open"])
def test_a_killed_add_leaves_nothing(caller, pins, call):
    run(need("strace"), "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:error=EIO",
        SKID, "persist", "add", "cut", "-p", caller.pid, "-e", CALL, status=-signal.SIGKILL)
    wait_until(lambda: not pins.exists())


def test_a_taken_name_is_refused_even_in_a_race(caller, pins):
    racers = [subprocess.Popen([SKID, "persist", "add", "one", "-p", str(caller.pid), "-e", CALL],
                               stderr=subprocess.PIPE, text=True) for _ in range(4)]
    messages = sorted(racer.communicate()[1] for racer in racers)
    assert messages[0] == "" and all("'one' is taken" in message for message in messages[1:])
    caller.say("0 2")
    assert "is taken" in add("ONE", caller, status=1).stderr
    assert numbers("one") == [0, 1] and os.listdir(pins) == ["one"]


def test_other_users_are_kept_out(caller, pins, public_path):
    add("mine", caller)
    assert {path.stat().st_mode & 0o77 for path in (pins, pins / "mine", *(pins / "mine").iterdir())} == {0}
    copy = shutil.copy(SKID, public_path)
    as_nobody = (need("nsenter"), "-m", "-t", pins.parts[2], "-S", NOBODY, "-G", NOBODY, "env", "-u", "BPFFS_PATH",
                 copy)
    for command in (("list",), ("dump", "mine"), ("follow", "mine"), ("remove", "mine"), ("add", "theirs", "-p", 1)):
        assert "need root" in run(*as_nobody, "persist", *command, status=1).stderr
    (public_path / "conf").write_text(f"[theirs]\nevent = {CALL}\npid = {caller.pid}\noptional = yes")
    assert "left out" not in run(*as_nobody, "persist", "load", public_path / "conf", status=1).stderr
    assert "persistent/" not in run(*as_nobody, "list").stdout
    os.chown(pins, NOBODY, NOBODY)
    assert "not this user's alone" in add("next", caller, status=1).stderr


CONFIG = """# A comment.
[calls]
event = syscalls:sys_enter_pwrite64
filter = count < 3
pid = {pid}
size = 64k
call-graph = fp

[absent]
event = nowhere:nothing
optional = yes
"""


@pytest.mark.parametrize("change", [
    str, lambda text: "\ufeff" + text.upper().replace("\n", " \r\n\r\n\t").replace("=", " =\t").replace("[", "[ "),
    lambda text: text.replace(" = ", "=").replace("call-graph", "Call Graph").replace("\n", "\r").rstrip(),
    lambda text: re.sub(r" = (.*)", '\u00a0= "\\1" # It\'s so.', text),
])
def test_a_config_file_reads_the_same_however_it_is_saved(caller, change):
    Path("conf").write_bytes(change(CONFIG.format(pid=caller.pid)).encode())
    assert "left out 'absent'" in skid("persist", "load", "conf").stderr
    caller.say("0 9")
    assert "armed already" in skid("persist", "load", "conf").stderr
    assert numbers("calls") == [0, 1, 2] and "libc" in skid("script", "-i", "calls.data").stdout
    assert {name: entry["ring_bytes"] for name, entry in entries().items()} == {"calls": 65536}


@pytest.mark.parametrize("text, message, others_armed", [
    ("[bad]\nevnet = x\n", "conf:2: there is no setting 'evnet'", True),
    ("[bad]\nsize = big\n", "conf:2: 'big' is not a size", True),
    ("[bad]\nevent = nowhere:nothing\n", "cannot arm 'bad'", True),
    ("[bad]\nsize = 1M\n#[next]\nSize = 2M\n", "conf:4: line 2 has set 'size' already", True),
    ("[bad]\n", "no line 'event", True),
    ("size = 1M\n", "conf:1: a setting comes before", False),
    ("[CALLS]\n", "second entry 'calls'", False),
    ("[../x]\n", "conf:1: '../x' cannot name", False),
])
def test_a_bad_config_file_names_its_line(caller, text, message, others_armed):
    Path("conf").write_text(text + CONFIG.format(pid=caller.pid))
    assert message in skid("persist", "load", "conf", status=1).stderr
    assert list(entries()) == ["calls"] * others_armed
