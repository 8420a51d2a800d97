"""record --wall: time off the CPU, against programs that time themselves."""
import json
import os
import re
import shutil
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from guest import Guest, without_root
from harness import NOBODY, need, needs_root, run, skid, skid_without_root

BLOCKED, WAITING = "[blocked]", "[waiting to run]"
both_ways = pytest.mark.parametrize("privileged", [pytest.param(True, marks=needs_root), False], ids=["root", "user"])


def record(folder, privileged, *arguments, **options):
    return (skid if privileged else skid_without_root)("record", "--wall", *arguments, cwd=folder, **options)


def parse_folded(text):
    return Counter({tuple(line.rsplit(" ", 1)[0].split(";")): int(line.split()[-1]) for line in text.splitlines()})


def seconds_by_stack(folder, name="perf.data", *options):
    copy = folder / "own.data"
    shutil.copy(folder / name, copy)
    folded = parse_folded(skid("export", "-f", "folded", "-i", copy, *options).stdout)
    return Counter({stack: ns / 1e9 for stack, ns in folded.items()})


def under(stacks, *functions):
    return sum(weight for stack, weight in stacks.items() if set(functions) <= set(stack))


def assert_split(stacks, printed, points=3):
    truth = {name: int(ns) for name, ns in re.findall(r"^(\w+) (\d+)$", printed, re.MULTILINE)}
    whole = under(stacks, "serve") + under(stacks, "[truncated]")
    assert len(truth) == 3
    for name, ns in truth.items():
        assert 100 * under(stacks, name) / whole == pytest.approx(100 * ns / sum(truth.values()), abs=points), name
    return whole, sum(truth.values())


@contextmanager
def running(command, privileged):
    who = {} if privileged or os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **who) as process:
        assert process.stdout.readline() == b"ready\n"
        time.sleep(0.1)
        yield process


def may_attach(privileged):
    scope = "/proc/sys/kernel/yama/ptrace_scope"
    if not privileged and os.path.exists(scope) and int(open(scope).read()):
        pytest.skip("kernel.yama.ptrace_scope forbids reading another process")


@both_ways
@pytest.mark.parametrize("flags", [(), ("-O0",)], ids=["O2", "O0"])
def test_the_split_by_caller_is_the_programs_own(public_path, program, privileged, flags):
    result = record(public_path, privileged, program("waits.c", *flags), 1, 200000, 1000)
    stacks = seconds_by_stack(public_path)
    whole, true_ns = assert_split(stacks, result.stdout)
    assert whole == pytest.approx(true_ns / 1e9, rel=0.03)
    assert under(stacks, "wait_db", BLOCKED) > 0.7 * under(stacks, "wait_db")
    assert not under(stacks, "compute", BLOCKED)
    assert {stack[1] for stack in stacks if "wait_db" in stack} == {"_start"}


@needs_root
@pytest.mark.parametrize("threads, round_us", [(1, 1500), (50, 50000)], ids=["short waits", "many threads"])
def test_harder_splits(public_path, program, threads, round_us):
    result = record(public_path, True, program("waits.c"), threads, round_us, 1000)
    assert_split(seconds_by_stack(public_path), result.stdout)


@both_ways
def test_waits_of_microseconds_add_up_in_a_small_file(public_path, program, privileged):
    result = record(public_path, privileged, program("waits.c"), 1, 30, 1000)
    true_ns = sum(int(line.split()[1]) for line in result.stdout.splitlines())
    assert sum(seconds_by_stack(public_path).values()) == pytest.approx(true_ns / 1e9, rel=0.05)
    assert (public_path / "perf.data").stat().st_size < 1e6


@both_ways
def test_threads_that_never_wake_have_their_time_and_stack(public_path, program, privileged):
    record(public_path, privileged, program("waits.c"), 1, 100000, 500, 40)
    stacks = seconds_by_stack(public_path)
    idle = under(stacks, "start_thread", "wait_forever", BLOCKED)
    assert idle == pytest.approx(40 * under(stacks, "serve"), rel=0.15)


@both_ways
@pytest.mark.parametrize("flags", [("-O0",), ("-fno-omit-frame-pointer",),
                                   ("-fno-omit-frame-pointer", "-fstack-clash-protection")], ids=str)
def test_threads_blocked_before_an_attach(public_path, program, privileged, flags):
    """/proc gives no frame pointer, so it is found from the prologue, or the stack is cut. It is never guessed."""
    may_attach(privileged)
    with running([program("blocked.c", *flags), "frames"], privileged) as process:
        record(public_path, privileged, "-p", process.pid, "--", "sleep", 0.3)
    stacks = seconds_by_stack(public_path)
    each = under(stacks, "main", "wait_for_input", BLOCKED)
    assert each >= 0.3 and sum(stacks.values()) == pytest.approx(4 * each, rel=0.01)
    for function in ("small_frame", "large_frame"):
        assert under(stacks, "start_thread", "enter", function, BLOCKED) == pytest.approx(each, rel=0.01)
    assert under(stacks, "varying_frame") == pytest.approx(each, rel=0.01) and not under(stacks, "litter")


@both_ways
def test_only_the_named_thread_is_followed(public_path, program, privileged):
    may_attach(privileged)
    with running([program("blocked.c"), "frames"], privileged) as process:
        record(public_path, privileged, "-t", process.pid, "--", "sleep", 0.2)
    assert ["wait_for_input" in stack for stack in seconds_by_stack(public_path)] == [True]


@both_ways
def test_preempted_threads_wait_to_run(public_path, program, privileged):
    with running([program("blocked.c"), "spin"], privileged) as process:
        record(public_path, privileged, "-p", process.pid, "--", "sleep", 1)
    stacks = seconds_by_stack(public_path)
    assert under(stacks, "spin", WAITING) > 0.7 * under(stacks, "spin")
    assert under(stacks, "spin") > 0.7 * sum(stacks.values()) and not under(stacks, "spin", BLOCKED)


@needs_root
def test_the_time_from_a_wake_up_to_a_cpu_is_waiting_to_run(public_path, program):
    """Thirty threads that each want a tenth of one CPU."""
    cpu = min(os.sched_getaffinity(0))
    record(public_path, True, "taskset", "-c", cpu, program("waits.c"), 30, 5000, 1000)
    stacks = seconds_by_stack(public_path)
    assert under(stacks, "wait_db", WAITING) > 0.1 * under(stacks, "wait_db")


def test_time_whose_stack_is_forbidden_is_kept_and_explained(public_path, program):
    result = record(public_path, False, "sh", "-c", f"(sleep 0.1; sleep 0.4) | {program('blocked.c')} secret")
    stacks = seconds_by_stack(public_path, "perf.data", "--comms", "blocked")
    assert under(stacks, "[truncated]", BLOCKED) > 0.3
    assert "not allowed to read the stacks of 1 thread" in result.stderr
    assert "has no stack" in skid("report", "-f", cwd=public_path).stderr


def test_every_view_tells_the_states_apart(tmp_path, program):
    skid("record", "--off-cpu", program("waits.c"), 1, 100000, 500, cwd=tmp_path)
    stacks = seconds_by_stack(tmp_path)
    blocked, db = (100 * under(stacks, name) / sum(stacks.values()) for name in (BLOCKED, "wait_db"))
    overview = skid("report", cwd=tmp_path).stdout
    assert f"blocked {blocked:.1f}%" in overview and "CPU time" not in overview
    assert float(re.search(r"([\d.]+)% +\W+ wait_db", overview).group(1)) == pytest.approx(db, abs=3)
    rows = json.loads(skid("report", "--json", "--no-children", "--sort", "state", cwd=tmp_path).stdout)
    assert {row["state"]: row["percent"] for row in rows["events"][0]["rows"]}[BLOCKED] == pytest.approx(blocked)
    script = skid("script", "-G", "-F", "period,ip,sym", cwd=tmp_path).stdout
    assert sum(int(line.split()[0]) for line in script.splitlines() if BLOCKED in line) / 1e9 == \
        pytest.approx(under(stacks, BLOCKED))
    annotated = skid("annotate", cwd=tmp_path)
    assert "compute in" in annotated.stdout and "only running time" in annotated.stderr
    theirs = run(need("perf"), "report", "--stdio", "--no-children", "-g", "none", "--sort", "sym", cwd=tmp_path)
    assert re.search(rf"{blocked:.2f}% +\[k\] \[blocked\]", theirs.stdout) and "out of order" not in theirs.stderr


def test_beside_another_event_and_with_switch_records(tmp_path, program):
    skid("record", "--wall", "-e", "page-faults", "--switch-events", program("waits.c"), 1, 100000, 300, cwd=tmp_path)
    assert [name.split(":")[0] for name in skid("evlist", cwd=tmp_path).stdout.split()] == ["page-faults", "wall-clock"]
    assert under(seconds_by_stack(tmp_path, "perf.data", "-e", "wall-clock"), "wait_db") > 0.15
    assert "PERF_RECORD_SWITCH OUT" in skid("script", "--show-switch-events", cwd=tmp_path).stdout


def test_only_the_windows_count(tmp_path):
    skid("record", "--wall", "-D", "200-400,600-700", "sleep", 1, cwd=tmp_path)
    stacks = seconds_by_stack(tmp_path)
    assert sum(stacks.values()) == pytest.approx(0.3, abs=0.1) and under(stacks, "[truncated]") < 0.02


def test_a_wait_is_shared_among_the_files_that_it_spans(tmp_path):
    start = time.monotonic()
    skid("record", "--wall", "--switch-output=300ms", "sleep", 1, cwd=tmp_path)
    elapsed = time.monotonic() - start
    parts = [seconds_by_stack(tmp_path, path.name) for path in sorted(tmp_path.glob("perf.data.2*"))]
    assert len(parts) >= 3 and 1 <= sum(sum(part.values()) for part in parts) <= elapsed
    assert all(under(part, BLOCKED) > 0.05 > under(part, "[truncated]") for part in parts[:3])


@pytest.mark.parametrize("option, word", [("-C0", "-C"), ("--keep-stacks", "--keep-stacks"), ("-b", "branch")])
def test_what_cannot_go_with_it_is_refused(tmp_path, option, word):
    assert word in skid("record", "--wall", option, "true", cwd=tmp_path, status=1).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.release_only
@pytest.mark.parametrize("kernel", ["amd64-6.1", "amd64-6.12", "arm64"])
def test_in_guests(tmp_path, kernel):
    """The whole system, and Yama, which lets a user read only the processes that skid started."""
    guest = Guest(kernel, tmp_path, cpus=2)
    guest.add_program("waits.c")
    wall, folded = "skid record --wall -F 99", "skid export -f folded"
    results = guest.run(
        everything=f"{wall} -a -- waits 1 1000000 3000 && {folded} --comms waits >folded",
        everything_stacks="cat folded; rm -f perf.data*",
        limit="sysctl -qw kernel.perf_event_paranoid=2 kernel.yama.ptrace_scope=1",
        child=without_root(f"{wall} waits 1 1000000 3000"),
        child_stacks=without_root(folded),
        stranger=without_root(f"waits 1 1000000 60000 >/dev/null & sleep 1; {wall} -p $! -- sleep 2; kill $!"),
        stranger_stacks=without_root(folded))
    assert not any(result.status for result in results.values()), results
    for name in ("everything", "child"):
        # An emulated timer is often late, and reading the clock may be a system call.
        stacks = parse_folded(results[f"{name}_stacks"].stdout.replace("[truncated];[running,", "serve;compute;["))
        assert_split(stacks, results[name].stdout, points=5)
    stacks = parse_folded(results["stranger_stacks"].stdout)
    assert under(stacks, "[truncated]", BLOCKED) > 0.7 * sum(stacks.values())
    assert "ptrace_scope" in results["stranger"].stderr


@pytest.mark.parametrize("method, verdict", [("none", "none taken"), ("fp", "not checked")])
def test_stacks_that_were_not_unwound_are_not_called_complete(public_path, method, verdict):
    account = skid_without_root("record", "--wall", "--call-graph", method, "sleep", 0.2, cwd=public_path).stderr
    assert verdict in account and "complete" not in skid("report", "-f", cwd=public_path).stdout
