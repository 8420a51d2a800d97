"""Programs that are hard to keep up with."""
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import SKID, needs_root, skid, skid_without_root
from recording import complete_share, containing, lost_in, record, samples_in, stacks_of, total

BEATS = ["-e", "syscalls:sys_enter_getppid"]


def sampled_threads(folder):
    return set(skid("script", "-i", folder / "perf.data", "-f", "-G", "-F", "tid").stdout.split())


def assert_whole(stacks, function, *roots):
    found = containing(stacks, function)
    assert found and all(stack[0] in ("[truncated]", *roots) for stack in found), found
    assert total(containing(found, "[truncated]")) <= total(found) / 100


@pytest.mark.parametrize("user", [pytest.param("root", marks=needs_root), "unprivileged"])
def test_2000_busy_threads(public_path, program, figure, user):
    """Without root the recorder has no priority over them, and on rare runs loses some."""
    launch = skid if user == "root" else skid_without_root
    account = launch("record", program("churn.c"), "threads", 2000, cwd=public_path).stderr
    assert lost_in(account) <= (0 if user == "root" else samples_in(account) / 50)
    assert len(sampled_threads(public_path)) > 1800
    assert_whole(stacks_of(public_path), "beat", "clone3", "__clone3")
    figure(f"{samples_in(account)} samples of {len(sampled_threads(public_path))} threads, lost {lost_in(account)}, "
           f"{complete_share(account)}% complete")


def test_10000_short_processes(public_path, program, figure):
    result = skid_without_root("record", "-F", 2000, program("churn.c"), "processes", 10000, cwd=public_path)
    assert result.stdout == "10000\n" and lost_in(result.stderr) == 0 and "side-band" not in result.stderr
    assert len(sampled_threads(public_path)) > 9000
    assert_whole(stacks_of(public_path), "beat", "_start")
    figure(f"{samples_in(result.stderr)} samples of {len(sampled_threads(public_path))} processes, none lost, "
           f"{complete_share(result.stderr)}% complete, without root")


@needs_root
@pytest.mark.parametrize("mode, count", [("threads", 2000), ("processes", 10000)])
def test_every_task_is_seen_once(tmp_path, program, figure, mode, count):
    account = record(tmp_path, *BEATS, "-g", program("churn.c"), mode, count)
    assert samples_in(account) == len(sampled_threads(tmp_path)) == count
    assert total(containing(stacks_of(tmp_path), "beat")) == count
    figure(f"{count} of {count} tracepoint hits, each with its caller")


def test_constant_dlopen_and_dlclose(public_path, program, figure):
    libraries = [program("plugin.c", "-shared", "-fPIC", f"-Dplugin_leaf=leaf_{name}") for name in "ab"]
    account = skid_without_root("record", "-F", 2000, program("churn.c"), "libraries", 15000, *libraries,
                                cwd=public_path).stderr
    stacks = stacks_of(public_path)
    for own, other in ("ab", "ba"):
        assert total(containing(containing(stacks, f"with_{own}"), f"leaf_{own}")) > 1000
        assert not containing(containing(stacks, f"with_{own}"), f"leaf_{other}")
    assert lost_in(account) == 0 and complete_share(account) >= 99
    figure(f"30,000 loads at one address: {samples_in(account)} samples, none misnamed or lost, "
           f"{complete_share(account)}% complete")


@needs_root
def test_attaching_while_threads_come_and_go(tmp_path, program, figure):
    """Each thread makes one call. None may be counted twice, and none that starts later may be missed."""
    shares = []
    with subprocess.Popen([program("churn.c"), "turnover", "600"], stdout=subprocess.DEVNULL) as target:
        try:
            for _ in range(20):
                result = skid("record", *BEATS, "-g", "-p", target.pid, "--", "sleep", 0.5, cwd=tmp_path)
                tids = skid("script", "-G", "-F", "tid", cwd=tmp_path).stdout.split()
                assert len(tids) == len(set(tids)) == samples_in(result.stderr) > 20
                assert total(containing(stacks_of(tmp_path), "beat_briefly")) == len(tids)
                forks = skid("script", "--show-task-events", "-G", "-F", "tid", cwd=tmp_path).stdout
                assert len(set(re.findall(r"FORK\(\d+:\d+\):\(\d+:(\d+)\)", forks)) - {str(target.pid), "0"}) >= 4
                shares.append(len(tids))
            assert target.poll() is None
        finally:
            target.kill()
    figure(f"20 attachments, {sum(shares)} threads, each seen once and named")


@needs_root
@pytest.mark.parametrize("options", [[], ["-z"], ["-m", "16"]], ids=["default", "zstd", "small ring"])
def test_a_million_tracepoint_hits_a_second(tmp_path, program, figure, options):
    fired = 10_000_000
    account = record(tmp_path, *BEATS, *options, program("churn.c"), "calls", fired)
    kept = int(re.search(r"SAMPLE events: +(\d+)", skid("report", "--stats", cwd=tmp_path).stdout).group(1))
    assert kept == samples_in(account) and kept + lost_in(account) == fired
    seconds = float(re.search(r"sample duration : +([\d.]+)", skid("report", "--header-only", cwd=tmp_path).stdout)[1])
    (tmp_path / "perf.data").unlink()
    figure(f"{fired / seconds / 1000:.1f} million a second: {kept} kept + {lost_in(account)} lost = {fired}")


def test_a_long_recording_stays_flat(tmp_path, program, figure):
    """Processes, threads and libraries keep coming and going. The first quarter is for warming up."""
    minutes = float(os.environ.get("STRESS_MINUTES", 20))
    churn, library = program("churn.c"), program("plugin.c", "-shared", "-fPIC")
    work = (f"until [ -e stop ]; do {churn} processes 20; {churn} threads 10; {churn} libraries 50 {library} {library};"
            f" cp {churn} copy.$$; ./copy.$$ one 5000; rm copy.$$; {program('recursion.c')} 600 0.02; sleep 0.5; done")
    readings = []
    with subprocess.Popen([SKID, "record", "sh", "-c", work], cwd=tmp_path, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True) as recorder:
        for _ in range(40):
            time.sleep(minutes * 60 / 40)
            status = Path(f"/proc/{recorder.pid}/status").read_text()
            readings.append((int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024,
                             len(os.listdir(f"/proc/{recorder.pid}/fd"))))
        (tmp_path / "stop").touch()
        account = recorder.communicate()[1]
    (early_mb, early_fds), (late_mb, late_fds) = (map(max, zip(*part)) for part in (readings[:10], readings[30:]))
    figure(f"{minutes:g} minutes, {samples_in(account)} samples, lost {lost_in(account)}: "
           f"{early_mb:.1f} MB and {early_fds} descriptors in the first quarter, "
           f"{late_mb:.1f} and {late_fds} in the last")
    assert recorder.returncode == 0 and late_mb <= early_mb * 1.1 + 4 and late_fds <= early_fds + 2
    assert total(stacks_of(tmp_path)) == samples_in(account)
