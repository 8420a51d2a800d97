"""`skid record`: targets, options, the account, and what survives when things go wrong."""
import json
import os
import pty
import re
import resource
import signal
import stat
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import SKID, needs_root, peer, run, skid, skid_without_root, wait_until
from recording import complete_share, containing, lost_in, parse_stacks, record, samples_in, stacks_of, total

PERFPARSER = next(Path("/usr/lib").glob("*/libexec/hotspot-perfparser"), None)


@contextmanager
def started(*command, **options):
    child = subprocess.Popen([str(word) for word in command], text=True, **options)
    try:
        yield child
    finally:
        child.kill()
        child.wait()


def has_samples(folder, count=100):
    """Reads a recording that is still being written."""
    return lambda: len(skid("script", "-G", "-F", "tid", cwd=folder, status=None).stdout.split()) >= count


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def fields(folder, names):
    return [line.split() for line in skid("script", "-G", "--ns", "-F", names, cwd=folder).stdout.splitlines()]


def test_the_defaults_are_named_and_the_file_is_private(tmp_path, program):
    account = record(tmp_path, program("known_stack.c"), 0.5)
    assert re.search(r"samples of (cycles|cpu-clock)\S* at 999 Hz written to perf.data", account)
    assert 400 < samples_in(account) < 600 and lost_in(account) == 0
    assert total(stacks_of(tmp_path)) == samples_in(account)
    assert stat.S_IMODE((tmp_path / "perf.data").stat().st_mode) == 0o600


@pytest.mark.parametrize("script, status", [("exit 3", 3), ("kill -SEGV $$", 139), ("true", 0)])
def test_the_exit_status_is_the_commands(tmp_path, script, status):
    assert record(tmp_path, "-q", "sh", "-c", script, status=status) == ""


def test_the_command_starts_as_it_would_without_skid(tmp_path):
    probe = ["sh", "-c", "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -a; nice"]
    assert skid("record", *probe, cwd=tmp_path).stdout == run(*probe).stdout


def test_rates_and_periods(tmp_path, program):
    assert 70 < samples_in(record(tmp_path, "-e", "cpu-clock", "-F", 200, program("known_stack.c"), 0.5)) < 130
    assert 35 < samples_in(record(tmp_path, "-e", "task-clock", "-c", 10000000, program("known_stack.c"), 0.5)) < 65
    assert {period for period, in fields(tmp_path, "period")} == {"10000000"}
    assert "perf_event_max_sample_rate" in record(tmp_path, "-F", 10**9, "true")


def test_several_events_keep_their_own_samples(tmp_path, program):
    record(tmp_path, "-e", "cpu-clock,page-faults/period=1/", program("known_stack.c"))
    events = [event for event, in fields(tmp_path, "event")]
    assert sum(event.startswith("cpu-clock") for event in events) > 200
    assert sum(event.startswith("page-faults") for event in events) > 20


def test_a_delay_skips_the_start_and_keeps_the_names(tmp_path, program):
    launched = time.monotonic()
    record(tmp_path, "-D", 300, program("known_stack.c"), 0.6)
    assert min(float(stamp.rstrip(":")) for stamp, in fields(tmp_path, "time")) > launched + 0.3
    assert total(containing(stacks_of(tmp_path), "leaf")) > 100


@pytest.mark.parametrize("name, clock", [("CLOCK_REALTIME", time.CLOCK_REALTIME), ("raw", time.CLOCK_MONOTONIC_RAW)])
def test_the_clock_can_be_chosen(tmp_path, program, name, clock):
    before = time.clock_gettime(clock)
    record(tmp_path, "-k", name, "-e", "cpu-clock", program("known_stack.c"), 0.05)
    stamps = [float(stamp.rstrip(":")) for stamp, in fields(tmp_path, "time")]
    assert before < min(stamps) and max(stamps) < time.clock_gettime(clock)


@pytest.mark.threads
def test_attaching_to_a_process_or_one_thread(tmp_path, program):
    with started(program("known_stack.c"), 60, 2) as target:
        tasks = Path(f"/proc/{target.pid}/task")
        wait_until(lambda: len(os.listdir(tasks)) == 3)
        tids = set(os.listdir(tasks))
        assert complete_share(record(tmp_path, "-p", target.pid, "--", "sleep", 0.5)) >= 99
        assert {tid for tid, in fields(tmp_path, "tid")} == tids
        assert containing(stacks_of(tmp_path), "leaf")

        thread = max(tids - {str(target.pid)})
        record(tmp_path, "-t", thread, "--", "sleep", 0.5)
        assert {tuple(row) for row in fields(tmp_path, "comm,tid")} == {("known_stack", thread)}


def test_an_attached_recording_ends_with_its_target(tmp_path, program):
    with started("sh", "-c", f"read go; exec {program('known_stack.c')}", stdin=subprocess.PIPE) as target, \
            started(SKID, "record", "-p", target.pid, cwd=tmp_path) as recorder:
        wait_until((tmp_path / "perf.data").exists)
        target.communicate("\n")
        assert recorder.wait(30) == 0
    assert total(containing(stacks_of(tmp_path), "leaf")) > 200


def test_a_pipe_carries_the_recording_and_not_the_commands_output(tmp_path, program):
    piped = skid("record", "-o", "-", "sh", "-c", f"echo chatter; exec {program('known_stack.c')}", cwd=tmp_path,
                 text=False)
    assert b"chatter" in piped.stderr and not os.listdir(tmp_path)
    for reader in (SKID, "perf"):
        text = run(reader, "script", "-i", "-", "--no-inline", "-F", "ip,sym", input=piped.stdout, text=False).stdout
        assert total(containing(parse_stacks(text.decode()), "middle")) > 200


@pytest.fixture(scope="module", params=[(), ("-z",), ("--keep-stacks",), ("-e", "cpu-clock,page-faults")], ids=str)
def recorded(request, tmp_path_factory, program):
    folder = tmp_path_factory.mktemp("recorded")
    record(folder, *request.param, program("awkward_frames.c"), program("plugin.c", "-shared", "-fPIC"), 0.05)
    return folder, request.param


@pytest.mark.parametrize("version", ["6.1", "6.12"])
def test_perf_reads_the_same_stacks(recorded, version):
    folder, options = recorded
    result = run("perf" if version == "6.1" else peer("perf"), "script", "--no-inline", "-F", "ip,sym", cwd=folder)
    assert result.stderr == ""
    theirs, ours = parse_stacks(result.stdout), stacks_of(folder)
    assert total(theirs) == total(ours)
    if "--keep-stacks" in options:  # perf cannot unwind out of the vDSO.
        theirs, ours = (Counter({stack: count for stack, count in stacks.items()
                                 if not any(frame.startswith("clock_gettime") for frame in stack)})
                        for stacks in (theirs, ours))
    for function in ("plugin_leaf", "handler", "in_library"):
        assert total(containing(theirs, function)) == total(containing(ours, function)) > 20


def test_samply_imports_every_sample(recorded):
    folder, options = recorded
    if "-z" in options:
        pytest.skip("samply reads no compressed recording")
    run(peer("samply"), "import", "--save-only", "-o", "profile.json", "perf.data", cwd=folder)
    threads = json.loads((folder / "profile.json").read_text())["threads"]
    imported = sum(thread["samples"]["length"] for thread in threads)
    assert imported == sum(not event.startswith("page-faults") for event, in fields(folder, "event"))


@pytest.mark.skipif(not PERFPARSER, reason="Debian's hotspot is not installed")
def test_hotspots_parser_reads_every_sample(recorded):
    folder, options = recorded
    if "-z" in options:
        pytest.skip("Debian's perfparser is built without zstd")
    output = run(PERFPARSER, "--input", "perf.data", "--print-stats", cwd=folder).stdout
    assert int(re.search(r"^samples: (\d+)", output, re.M).group(1)) == total(stacks_of(folder))


def test_h1_unsampled_kernel_time_is_stated_and_repeated(public_path, program):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("here anyone may sample the kernel")
    account = skid_without_root("record", program("kernel_heavy.c"), 1, cwd=public_path).stderr
    report = skid_without_root("report", cwd=public_path)
    for text in (account, report.stdout + report.stderr):
        assert int(re.search(r"(\d+)% of the CPU time .* was in the kernel", text).group(1)) >= 80
        assert "perf_event_paranoid" in text
    faults = skid_without_root("record", "-e", "page-faults", program("kernel_heavy.c"), 0.3, cwd=public_path).stderr
    assert "CPU time" not in faults


def test_h3_the_file_names_the_true_event(tmp_path):
    if Path("/sys/bus/event_source/devices/cpu").exists() or list(Path("/sys/bus/event_source/devices").glob("*/cpus")):
        pytest.skip("this machine has a PMU")
    assert "PMU" in record(tmp_path, "-e", "cycles:p", "true")
    assert re.fullmatch(r"cpu-clock(:u)?\n", skid("evlist", cwd=tmp_path).stdout)


def test_every_lost_sample_is_counted(tmp_path, program):
    """The recorder is stopped while its ring overflows, and stays so until the command has ended."""
    with started(SKID, "record", "-e", "cpu-clock", "-m", "256K", program("known_stack.c"), 1, cwd=tmp_path,
                 stderr=subprocess.PIPE) as recorder:
        wait_until((tmp_path / "perf.data").exists)
        recorder.send_signal(signal.SIGSTOP)
        status = Path(f"/proc/{children_of(recorder.pid)[0]}/status")
        wait_until(lambda: "zombie" in status.read_text())
        recorder.send_signal(signal.SIGCONT)
        account = recorder.communicate(timeout=30)[1]
    assert lost_in(account) > 300
    assert 850 < lost_in(account) + samples_in(account) < 1150
    assert f"{lost_in(account)} samples" in skid("report", "--stdio", cwd=tmp_path).stderr


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_l1_a_killed_recorder_leaves_its_data_and_its_command(tmp_path, program, options):
    with started(SKID, "record", *options, program("known_stack.c"), 20, cwd=tmp_path) as recorder:
        wait_until(has_samples(tmp_path, 300))
        command, = children_of(recorder.pid)
    assert "zombie" not in Path(f"/proc/{command}/status").read_text()
    os.kill(command, signal.SIGKILL)
    assert total(containing(stacks_of(tmp_path), "leaf")) > 250
    assert "note:" in skid("report", "--stdio", cwd=tmp_path).stderr
    if "-z" not in options:  # perf learns of compression only from the features at the end.
        assert run("perf", "script", "-F", "ip,sym", cwd=tmp_path).stdout.count(" leaf\n") > 250


def test_l1_half_a_file_gives_half_the_samples(tmp_path, program):
    samples = samples_in(record(tmp_path, program("recursion.c"), 50, 0.5))
    whole = (tmp_path / "perf.data").read_bytes()
    (tmp_path / "half.data").write_bytes(whole[:len(whole) // 2])
    assert 0.35 * samples < total(containing(stacks_of(tmp_path, "half.data"), "leaf_a")) < 0.65 * samples
    assert "note:" in skid("report", "--stdio", "-i", "half.data", cwd=tmp_path).stderr


@needs_root
def test_l1_a_full_disk_keeps_what_fits_and_spares_the_command(tmp_path, program):
    (tmp_path / "disk").mkdir()
    script = f"""mount -t tmpfs -o size=128k none disk
        {SKID} record -o disk/perf.data sh -c '{program("recursion.c")} 100 1; echo finished'
        echo status $?; cp disk/perf.data ."""
    result = run("unshare", "-m", "sh", "-c", script, cwd=tmp_path)
    assert result.stdout == "finished\nstatus 1\n" and "No space left" in result.stderr
    assert total(containing(stacks_of(tmp_path), "leaf_a")) > 100


def test_l2_a_failed_start_leaves_earlier_files_alone(tmp_path):
    (tmp_path / "keep.data").write_text("new")
    (tmp_path / "keep.data.old").write_text("old")
    for _ in range(2):
        assert "missing" in record(tmp_path, "-o", "keep.data", "./missing", status=127)
        record(tmp_path, "-o", "keep.data", "-e", "no-such-event", "true", status=1)
        record(tmp_path, "-o", "keep.data", "-p", 4194305, status=1)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"keep.data": "new", "keep.data.old": "old"}
    record(tmp_path, "-o", "keep.data", "true")
    assert (tmp_path / "keep.data.old").read_text() == "new"


def test_an_output_that_cannot_be_written_stops_the_command_from_running(tmp_path):
    assert "nowhere" in record(tmp_path, "-o", "nowhere/perf.data", "touch", "ran", status=1)
    assert not os.listdir(tmp_path)


@pytest.mark.release_only
def test_l3_little_locked_memory_gives_a_smaller_ring_or_names_the_limit(public_path, program):
    def limit():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    account = skid_without_root("record", program("known_stack.c"), cwd=public_path, preexec_fn=limit).stderr
    assert complete_share(account) >= 99 and samples_in(account) > 200
    refusal = skid_without_root("record", "-m", "64M", "true", cwd=public_path, preexec_fn=limit, status=1).stderr
    assert "ulimit -l" in refusal


@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_file_and_reaches_the_command(tmp_path, program, number):
    with started(SKID, "record", program("known_stack.c"), 60, cwd=tmp_path, stderr=subprocess.PIPE,
                 preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as recorder:
        wait_until(has_samples(tmp_path))
        recorder.send_signal(number)
        account = recorder.communicate(timeout=30)[1]
        assert recorder.returncode == 128 + number
    assert total(stacks_of(tmp_path)) == samples_in(account)


def test_ctrl_c_on_a_terminal_reaches_the_command_once(tmp_path):
    master, slave = pty.openpty()
    script = "trap 'echo >> interrupts; stop=1' INT; touch ready; until [ $stop ]; do :; done; sleep 0.3; exit 7"
    with started("setsid", "-c", SKID, "record", "sh", "-c", script, cwd=tmp_path, stdin=slave,
                 preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as recorder:
        wait_until((tmp_path / "ready").exists)
        os.write(master, b"\x03")
        assert recorder.wait(30) == 7
    os.close(master)
    os.close(slave)
    assert (tmp_path / "interrupts").read_text() == "\n"
    assert "unfinished" not in skid("report", "--stdio", cwd=tmp_path).stderr


@pytest.mark.parametrize("options, words", [
    ([], "nothing to record"),
    (["-F", "0", "true"], "-F: 0 is not from 1"),
    (["-m", "4X", "true"], "not a ring size"),
    (["-k", "sundial", "true"], "monotonic"),
    (["-D", "20-10", "true"], "not a delay"),
    (["--call-graph", "dwarf,99999", "true"], "65528"),
    (["--keep-stack5", "true"], "did you mean --keep-stacks"),
    (["--threads", "true"], "does not have perf's --threads"),
])
def test_mistakes_are_explained(tmp_path, options, words):
    assert words in record(tmp_path, *options, status=2)
    assert not os.listdir(tmp_path)


def test_time_in_threads_too_short_to_sample_is_told(tmp_path, program):
    brief = f"for i in $(seq 30); do {program('recursion.c')} 1 0.01; done"
    assert "the samples cover only" in record(tmp_path, "-F", 20, "sh", "-c", brief)
    assert "the samples cover only" in skid("report", cwd=tmp_path).stderr
    assert "the samples cover only" not in record(tmp_path, "-F", 20, program("recursion.c"), 1, 0.4)


def test_children_that_outlive_the_command_are_told(tmp_path):
    assert "while 1 thread that it started ran on" in record(tmp_path, "sh", "-c", "sleep 1 >/dev/null 2>&1 &")
    assert "ran on" not in record(tmp_path, "sh", "-c", "sleep 0.01 & sleep 0.01; wait")


@pytest.mark.parametrize("options, cause", [(("--all-user", "--all-kernel"), "nothing to sample"),
                                            (("--all-kernel", "-e", "cpu-clock:u"), "contradict --all-kernel"),
                                            (("--all-user", "-e", "cpu-clock:uk"), "contradict --all-user"),
                                            (("--call-graph", "fp", "--keep-stacks"), "copies no stack")])
def test_options_that_cancel_are_refused(tmp_path, options, cause):
    assert cause in record(tmp_path, *options, "true", status=1)
    assert not (tmp_path / "perf.data").exists()


def test_a_signal_ends_a_recorder_whose_pipe_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with started(SKID, "record", "-o", tmp_path / "pipe", "true", stderr=subprocess.PIPE) as recorder:
        while len(os.listdir(f"/proc/{recorder.pid}/task")) < 2:
            time.sleep(0.01)
        recorder.terminate()
        assert "nothing is reading" in recorder.communicate(timeout=30)[1]
        assert recorder.returncode == 1


def test_ticks_that_the_timer_skips_are_not_blamed_on_the_ring(tmp_path):
    busy = ["timeout", "0.3", "sh", "-c", "while :; do :; done"]
    account = skid("record", "-e", "cpu-clock", "-c", 10000, "-m", "16M", "--", *busy, cwd=tmp_path, status=124).stderr
    assert samples_in(account) > 0 and lost_in(account) == 0
