"""Whatever befalls the recorder, the profiled program finishes its work, and what was written opens."""
import random
import re
import resource
import signal
import subprocess
import time

import pytest

from guest import Guest
from harness import SKID, needs_root, peer, run, skid, wait_until
from recording import containing, lost_in, parse_stacks, stacks_of, total

FORMS = {"plain": [], "zstd": ["-z"], "copies": ["--keep-stacks"], "branches": ["-b"], "wall": ["--wall"]}


def finishing(program, seconds):
    """A command that leaves the file `done` if all went well."""
    return ["sh", "-c", f"{program('known_stack.c')} {seconds} && : >done"]


def wait_for(path):
    wait_until(path.exists)


def count_samples(path):
    return len(skid("script", "-i", path, "-G", "-F", "tid").stdout.split())


@pytest.mark.parametrize("form", FORMS)
def test_sigkill_at_random_moments(tmp_path, program, figure, form):
    chance, opened, worst_gap = random.Random(form), 0, 0.0
    for number in range(24):
        folder = tmp_path / str(number)
        folder.mkdir()
        delay = chance.uniform(0, 0.03 if number % 2 else 1.5)
        command = ["sh", "-c", f": >started; {program('known_stack.c')} {delay + 0.1} && : >done"]
        with subprocess.Popen([SKID, "record", *FORMS[form], *command], cwd=folder,
                              stderr=subprocess.DEVNULL) as victim:
            time.sleep(delay)
            victim.kill()
            killed_at = time.monotonic()
        time.sleep(0.1)
        if (folder / "started").exists():
            wait_for(folder / "done")
        assert {path.name for path in folder.iterdir()} <= {"started", "done", "perf.data"}
        if (folder / "perf.data").exists():
            times = skid("script", "-G", "-F", "time", cwd=folder).stdout.replace(":", "").split()
            worst_gap = max(worst_gap, killed_at - float(times[-1]) if times else delay)
            opened += 1
            if form == "plain" and times:
                assert len(run(peer("perf"), "script", "-G", "-F", "tid", cwd=folder).stdout.split()) == len(times)
    assert opened >= 12 and worst_gap < 1
    figure(f"24 kills, every program finished, {opened} files opened, at most {worst_gap:.2f} s missing")


@needs_root
@pytest.mark.parametrize("form", FORMS)
def test_a_full_disk(tmp_path, program, figure, form):
    (tmp_path / "disk").mkdir()
    kilobytes = {"zstd": 24, "copies": 2048, "branches": 2048}.get(form, 128)
    script = (f"mount -t tmpfs -o size={kilobytes}k none disk; \"$@\"; status=$?; cp disk/perf.data .; exit $status")
    result = run("unshare", "-m", "sh", "-c", script, "sh", SKID, "record", "-F", 2000, "-o", "disk/perf.data",
                 *FORMS[form], *finishing(program, 3), cwd=tmp_path, status=1)
    wait_for(tmp_path / "done")
    assert "No space left" in result.stderr and count_samples(tmp_path / "perf.data") > 50
    figure(f"{count_samples(tmp_path / 'perf.data')} samples in {kilobytes} KB")


@pytest.mark.parametrize("size", [0, 100_000])
def test_a_closed_pipe(tmp_path, program, figure, size):
    with subprocess.Popen([SKID, "record", "-o", "-", *finishing(program, 2)], cwd=tmp_path, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as recorder:
        (tmp_path / "perf.data").write_bytes(recorder.stdout.read(size + 1))
        recorder.stdout.close()
        assert b"Broken pipe" in recorder.stderr.read()
    wait_for(tmp_path / "done")
    assert recorder.returncode == 1
    if size:
        assert_all_named(stacks_of(tmp_path))
        figure(f"{count_samples(tmp_path / 'perf.data')} samples in the first {size} bytes")


def assert_all_named(stacks):
    assert total(containing(stacks, "leaf")) > 0.9 * total(stacks) > 0
    assert all("main" in stack for stack in containing(stacks, "leaf"))


def test_low_descriptor_limits(tmp_path, program, figure):
    """At each limit skid either refuses, before the command starts, or records it in full."""
    least = None
    for limit in range(4, 48):
        folder = tmp_path / str(limit)
        folder.mkdir()
        result = skid("record", *finishing(program, 0.1), cwd=folder, status=None,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
        if result.returncode:
            assert result.returncode == 1 and "ulimit -" in result.stderr, (limit, result.stderr)
            assert not list(folder.iterdir()) and not least, limit
            continue
        least = least or limit
        assert (folder / "done").exists()
        assert_all_named(stacks_of(folder))
    figure(f"refused with advice below {least}, whole from there on")


def test_more_binaries_than_descriptors(tmp_path, program, figure):
    for number in range(200):
        run("objcopy", "--remove-section=.note.gnu.build-id", program("known_stack.c"), tmp_path / f"p{number}")
    skid("record", "sh", "-c", "for p in p[0-9]*; do ./$p 0.01; rm $p; done", cwd=tmp_path,
         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)))
    rows = skid("report", "--stdio", "--no-children", "-g", "none", "--sort", "dso,sym", cwd=tmp_path).stdout
    named = set(re.findall(r"(p\d+) +\[\.\] leaf", rows))
    assert len(named) == 200
    figure("200 deleted binaries named under a limit of 48")


def test_a_stopped_recorder_costs_samples_and_says_so(tmp_path, program, figure):
    with subprocess.Popen([SKID, "record", *finishing(program, 2)], cwd=tmp_path, stderr=subprocess.PIPE,
                          text=True) as recorder:
        wait_for(tmp_path / "perf.data")
        time.sleep(0.3)
        recorder.send_signal(signal.SIGSTOP)
        wait_for(tmp_path / "done")
        recorder.send_signal(signal.SIGCONT)
        account = recorder.communicate()[1]
    kept = count_samples(tmp_path / "perf.data")
    assert recorder.returncode == 0 and abs(kept + lost_in(account) - 2000) < 100
    figure(f"{kept} kept and {lost_in(account)} lost, of about 2000")


def samples_by_cpu(result):
    assert result.status == 0, result
    return {int(cpu): int(count) for count, cpu in re.findall(r"(\d+) +\[(\d+)\]", result.stdout)}


BY_CPU = "skid script -G -F cpu --comms known_stack | sort | uniq -c"


@pytest.mark.parametrize("kernel", ["amd64-6.1", "amd64-6.12"])
def test_16_cpus_and_hot_plug(tmp_path, figure, kernel):
    guest = Guest(kernel, tmp_path, cpus=16)
    guest.add_program("known_stack.c")
    guest.add_program("known_stack.c", name="earlier")
    switch = "echo {} >/sys/devices/system/cpu/cpu3/online".format
    on_each = "for cpu in $(seq 0 15); do taskset -c $cpu known_stack 0.3 & done; wait"
    replug = f"taskset -c 3 earlier 0.3; {switch(0)}; earlier 0.3; {switch(1)}; taskset -c 3 known_stack 0.3"
    record = "skid record -F 99 --sample-cpu"
    results = guest.run(
        timeout=1200,
        command=f"{record} sh -c '{on_each}' && {BY_CPU}",
        stacks="skid script --no-inline -F ip,sym",
        system=f"{record} -a sh -c '{on_each}' && {BY_CPU}",
        replugged=f"{record} sh -c '{replug}' && {BY_CPU}",
        plugged=f"{switch(0)}; {record} sh -c '{switch(1)}; taskset -c 3 known_stack 0.5' && {BY_CPU}",
        system_replugged=f"{record} -a sh -c '{replug}' && {BY_CPU}",
        system_plugged=f"{switch(0)}; {record} -a sh -c '{switch(1)}; taskset -c 3 known_stack 0.5' && {BY_CPU}")
    for name in ("command", "system"):
        assert set(samples_by_cpu(results[name])) == set(range(16)), results[name]
        assert "not sampled" not in results[name].stderr
    assert all("main" in stack for stack in containing(parse_stacks(results["stacks"].stdout), "leaf"))
    assert samples_by_cpu(results["replugged"])[3] > 8 and "not sampled" not in results["replugged"].stderr
    for name in ("plugged", "system_replugged", "system_plugged"):
        assert results[name].status == 0 and "1 CPU was not sampled" in results[name].stderr, results[name]
    figure(f"all 16 sampled; {samples_by_cpu(results['replugged'])[3]} samples, of about 30, on a CPU after it "
           "came back; each CPU that was missed is told")
