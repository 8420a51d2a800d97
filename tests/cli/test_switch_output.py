"""record --switch-output and --overwrite, on a program whose every page fault has a serial number."""
import re
import shutil
import signal
import subprocess
import time

import pytest

from harness import SKID, need, needs_root, run, skid, skid_without_root
from recording import containing, route, stacks_of, total

FAULTS = ["-e", "page-faults", "-c", "1", "-d", "-g"]
FIRST_PAGE = 0x200000000


def series(folder):
    return sorted(folder.glob("perf.data.[0-9]*"))


def pages_in(path, event="page-faults"):
    lines = skid("script", "-f", "-i", path, "-G", "-F", "event,addr").stdout.splitlines()
    addresses = [int(line.split()[1], 16) for line in lines if line.split()[0].startswith(event)]
    return [(address - FIRST_PAGE) // 4096 for address in addresses if 0 <= address - FIRST_PAGE < 1 << 32]


def assert_stands_alone(path):
    """Its samples have their thread's name and whole stacks, and its account is its own."""
    found = containing(stacks_of(path.parent, path.name), "touch")
    assert total(found) == len(pages_in(path))
    assert {(stack[0], route(stack, "main", "touch")) for stack in found} <= {("_start", ("main", "do_round", "touch"))}
    lines = skid("script", "-f", "-i", path, "-G", "-F", "comm,ip,sym").stdout.splitlines()
    assert {line.split()[0] for line in lines if line.endswith(" touch")} <= {"paced_faults"}
    assert int(re.search(rb'"samples":(\d+)', path.read_bytes()).group(1)) == len(lines)


@pytest.mark.parametrize("when", [["--switch-output=150ms"], ["--switch-output=60K"], ["--switch-output=0.15s", "-z"]],
                         ids=str)
def test_nothing_is_lost_or_repeated_between_files(public_path, program, when):
    binary = shutil.copy(program("paced_faults.c"), public_path)
    result = skid_without_root("record", *when, *FAULTS, "--call-graph", "dwarf,2048", binary, 100, 20, 8000,
                               cwd=public_path)
    (public_path / "paced_faults").unlink()
    files = series(public_path)
    assert len(files) >= 3 and not (public_path / "perf.data").exists()
    assert [page for path in files for page in pages_in(path)] == list(range(2000))
    for path in files:
        assert re.fullmatch(r"perf\.data\.\d{16}", path.name) and path.name in result.stderr
        assert_stands_alone(path)


def test_perf_reads_a_later_file(tmp_path, program):
    skid("record", "--switch-output=150ms", *FAULTS, program("paced_faults.c"), 60, 5, 8000, cwd=tmp_path)
    later = series(tmp_path)[1]
    lines = run(need("perf"), "script", "-i", later, "-G", "-F", "comm,ip,sym").stdout.splitlines()
    assert sum(line.split()[::2] == ["paced_faults", "touch"] for line in lines) == len(pages_in(later)) > 0


@needs_root
def test_each_file_has_the_tracepoint_formats_and_the_kernel(tmp_path, program):
    skid("record", "--switch-output=100ms", "-e", "sched:sched_switch", "-g", program("paced_faults.c"), 40, 1, 10000,
         cwd=tmp_path)
    texts = [skid("script", "-i", path).stdout for path in series(tmp_path)]
    assert sum("prev_comm=paced_faults" in text and "do_nanosleep" in text for text in texts) >= 3
    assert sum(text.count("do_nanosleep") for text in texts) >= 40


def test_each_file_counts_its_own_filtered_samples(tmp_path, program):
    only_half = f"addr < {FIRST_PAGE} || addr >= {FIRST_PAGE + 200 * 4096}"
    result = skid("record", "--switch-output=100ms", *FAULTS, "--filter", only_half, program("paced_faults.c"), 40, 10,
                  10000, cwd=tmp_path)
    counts = [int(count) for count in re.findall(r"filtered (\d+)", result.stderr)]
    assert len(counts) >= 3 and sum(counts) == 200


def test_only_the_latest_files_are_kept(tmp_path, program):
    (tmp_path / "perf.data.1").write_text("not ours")
    result = skid("record", "--switch-output=50ms", "--switch-max-files=2", program("paced_faults.c"), 50, 1, 10000,
                  cwd=tmp_path)
    written = re.findall(r"written to (\S+)", result.stderr)
    assert len(written) > 3 and [path.name for path in series(tmp_path)] == ["perf.data.1", *written[-2:]]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("overwrite", [[], ["--overwrite=20K"]], ids=str)
def test_the_signal_ends_a_file(tmp_path, program, overwrite):
    script = f"{program('paced_faults.c')} 30 20 2000; echo done; read line; true"
    with subprocess.Popen([SKID, "record", "-q", "--switch-output", *overwrite, *FAULTS, "sh", "-c", script],
                          cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == b"done\n" and not series(tmp_path)
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: series(tmp_path))
        first, = series(tmp_path)
        pages = pages_in(first)
        assert pages == list(range(pages[0], 600)) and (pages[0] > 0) == bool(overwrite)
        assert_stands_alone(first)
    assert recorder.returncode == 0 and not pages_in(series(tmp_path)[1])


@pytest.mark.parametrize("options", [["--overwrite=40K", *FAULTS], ["--overwrite=0.3s", *FAULTS],
                                     ["--overwrite=40K", "-e", "page-faults/overwrite/", *FAULTS[2:]]], ids=str)
def test_overwrite_keeps_the_last_moments(public_path, program, options):
    result = skid_without_root("record", *options, "--call-graph", "dwarf,2048", program("paced_faults.c"), 100, 10,
                               8000, cwd=public_path)
    pages = pages_in(public_path / "perf.data")
    assert 0 < len(pages) < 600 and pages == list(range(1000 - len(pages), 1000))
    assert int(re.search(r"(\d+) older samples", result.stderr).group(1)) >= 1000 - len(pages)
    assert_stands_alone(public_path / "perf.data")


def test_an_event_can_be_exempt_from_overwriting(tmp_path, program):
    skid("record", "--overwrite=20K", "-e", "page-faults,minor-faults/no-overwrite/", *FAULTS[2:5],
         program("paced_faults.c"), 50, 20, 2000, cwd=tmp_path)
    assert pages_in(tmp_path / "perf.data", "minor-faults") == list(range(1000))
    latest = pages_in(tmp_path / "perf.data")
    assert 0 < len(latest) < 500 and latest == list(range(1000 - len(latest), 1000))


def test_the_term_alone_overwrites(tmp_path, program):
    """With -m, as much is kept as perf's rings would hold."""
    skid("record", "-m", "64K", "-e", "page-faults/overwrite/", *FAULTS[2:5], program("paced_faults.c"),
         20 * len(open("/proc/cpuinfo").read().split("processor\t")), 50, 2000, cwd=tmp_path)
    assert pages_in(tmp_path / "perf.data")[0] > 0


@pytest.mark.parametrize("options, status, words", [
    (["--switch-output=5"], 2, "not a time or a size"), (["--switch-output=0s"], 2, "not a time or a size"),
    (["--overwrite=-1M"], 2, "not a time or a size"), (["--switch-max-files=2"], 2, "needs --switch-output"),
    (["--switch-output", "-o", "/dev/null"], 1, "pipe or a device")])
def test_bad_requests(tmp_path, options, status, words):
    assert words in skid("record", *options, "touch", "ran", cwd=tmp_path, status=status).stderr
    assert not list(tmp_path.iterdir())


def test_files_stay_whole_when_dead_binaries_are_forgotten(tmp_path, program):
    """A hundred short-lived binaries make the recorder start afresh, beside a program that runs throughout."""
    for number in range(100):
        shutil.copy("/bin/true", tmp_path / f"true{number}")
    sleeper = shutil.copy(program("waits.c"), tmp_path)
    script = f"{sleeper} 1 1000 1000 1 >/dev/null & {program('paced_faults.c')} 100 5 10000 & sleep 0.2; " \
             "for each in true*; do ./$each; done; wait"
    skid("record", "--wall", "--switch-output=150ms", "-e", "page-faults/period=1/", "-d", "-g", "sh", "-c", script,
         cwd=tmp_path)
    (tmp_path / "waits").unlink()
    assert [page for path in series(tmp_path) for page in pages_in(path)] == list(range(500))
    faults = [skid("export", "-f", "folded", "-e", "page-faults/period=1/", "-i", path, status=None).stdout
              for path in series(tmp_path)]
    whole = re.findall(r"^paced_faults;_start;.*;main;do_round;touch\b.* (\d+)$", "".join(faults), re.MULTILINE)
    assert sum(map(int, whole)) == 500
    folded = [skid("export", "-f", "folded", "-e", "wall-clock", "-i", path).stdout for path in series(tmp_path)[1:5]]
    assert all(re.search(r"^waits;.*;wait_forever;.*\[blocked\] ", text, re.MULTILINE) for text in folded)


def test_a_later_file_names_code_that_was_made_later(tmp_path, program):
    skid("record", "--switch-output=50ms", program("toy_jit.c"), "dump", cwd=tmp_path)
    for dump in tmp_path.glob("jit-*.dump"):
        dump.unlink()
    leaves = [{stack[-1] for stack in stacks_of(tmp_path, path.name)} for path in series(tmp_path)]
    assert any("first" in names for names in leaves) and any("second" in names for names in leaves[1:])
