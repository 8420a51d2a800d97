"""skid top: live, fading, and flat in memory. Whole systems are watched only in a guest."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from guest import Guest, without_root
from harness import SKID, skid, skid_without_root
from terminal import Terminal

QUICK = ["-e", "cpu-clock", "-d", "0.1"]


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    opened.close()


@pytest.fixture
def phases(program, tmp_path):
    """A running process, and the file that moves it to its second phase."""
    with subprocess.Popen([program("phases.c"), tmp_path / "flag"]) as process:
        yield process, tmp_path / "flag"
        process.kill()


def self_share(text, name):
    found = re.search(rf"^ *([\d.]+)% +[\d.]+% .* {name} ", text, re.M)
    return float(found[1]) if found else 0


def refreshes(process):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if line == "\n":
            yield "".join(lines)
            lines = []
    raise AssertionError("skid top ended")


@pytest.fixture
def printing_top():
    started = []

    def start(*arguments):
        started.append(subprocess.Popen([SKID, "top", *QUICK, *map(str, arguments)], stdin=subprocess.DEVNULL,
                                        stdout=subprocess.PIPE, text=True, env={**os.environ, "LC_ALL": "C"}))
        return started[-1], refreshes(started[-1])

    yield start
    for process in started:
        process.terminate()
        process.communicate()


def test_a_command_without_root(program, public_path):
    result = skid_without_root("top", "-z", "-d", "60", "-n", program("call_shapes.c"), cwd=public_path,
                               env={"LC_ALL": "C"})
    assert result.stdout.count("Function") == 1 and "0 lost" in result.stdout
    assert self_share(result.stdout, "spin") > 90
    assert re.search(r"spin +call_shapes +heavy < main", result.stdout)
    assert float(re.search(r"([\d.]+)% of stacks complete", result.stdout)[1]) > 98


def test_status_lists_and_mistakes(program):
    assert "out\n" in skid("top", "sh", "-c", "echo out; exit 7", status=7).stdout
    assert "no-such-program" in skid("top", "no-such-program", status=127).stderr
    assert re.search(r"Command.*\n +100.0%.* call_shapes", skid("top", "-s", "comm", program("call_shapes.c")).stdout)
    kept = skid("top", "--symbols", "nothing", program("call_shapes.c")).stdout
    assert "Nothing matches" in kept and " spin " not in kept
    for flags, advice in ((["-d", "0"], "not a time"), (["-s", "srcline"], "skid report"), (["--tui"], "terminal"),
                          (["-E", "0"], "one row"), (["--sym-annotate", "x"], "press Enter")):
        assert advice in skid("top", *flags, "true", status=2).stderr


def test_old_samples_fade_and_it_ends_with_its_process(printing_top, phases):
    process, flag = phases
    top, screens = printing_top("--half-life", "0.2", "-p", process.pid)
    next(screen for screen in screens if self_share(screen, "first_phase") > 90)
    flag.touch()
    next(screen for screen in screens if self_share(screen, "first_phase") and self_share(screen, "second_phase"))
    last = next(screen for screen in screens if "first_phase" not in screen)
    assert re.search(r"second_phase +phases +driver < main", last)
    flag.unlink()
    process.wait()
    top.stdout.read()
    assert top.wait() == 0


def test_code_that_is_named_later(printing_top, tmp_path):
    """The map is read once while it is empty, and must be read again."""
    script = tmp_path / "jit.py"
    script.write_text("""
import ctypes, mmap, os, sys
code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code.write(bytes.fromhex("b900001000" "ffc9" "75fc" "c3"))
address = ctypes.addressof(ctypes.c_char.from_buffer(code))
while not os.path.exists(sys.argv[1]):
    ctypes.CFUNCTYPE(None)(address)()
with open(f"/tmp/perf-{os.getpid()}.map", "w") as names:
    names.write(f"{address:x} a late_name\\n")
while os.path.exists(sys.argv[1]):
    ctypes.CFUNCTYPE(None)(address)()
os.unlink(names.name)
""")
    if os.uname().machine != "x86_64":
        pytest.skip("the code is for x86-64")
    top, screens = printing_top("-z", "/usr/bin/python3", script, tmp_path / "flag")
    next(screen for screen in screens if "[JIT]" in screen)
    (tmp_path / "flag").touch()
    assert any(self_share(screen, "late_name") for screen, _ in zip(screens, range(100)))
    (tmp_path / "flag").unlink()
    top.stdout.read()


def test_binaries_that_have_gone_are_let_go(printing_top, program, tmp_path):
    """Each copy is another binary. A process that was there before them keeps its names and stacks."""
    plain = program("phases.c", "-Wl,--build-id=none")
    script = (f"cd {tmp_path}; {program('phases.c')} flag & for i in $(seq 400); do "
              f"cp {plain} t$i; ./t$i; rm t$i; done; touch flag; wait")
    top, screens = printing_top("-z", "sh", "-c", script)
    next(screen for screen in screens if "second_phase" in screen)
    screen = next(screen for screen in screens if self_share(screen, "second_phase") > 80)
    assert re.search(r"second_phase +phases +driver < main", screen)
    held = Path(f"/proc/{top.pid}/maps").read_text() + "".join(map(os.readlink, Path(f"/proc/{top.pid}/fd").iterdir()))
    (tmp_path / "flag").unlink()
    assert len(set(re.findall(rf"{tmp_path}/t\d+", held))) < 100


def test_on_a_terminal(terminal, phases):
    process, flag = phases
    terminal.start("top", *QUICK, "--half-life", "1000", "-p", process.pid, wait="first_phase")
    terminal.type("/first_\nc")
    terminal.press("Escape")
    terminal.wait("first_phase is called by.*\n.*driver.*\n.*main")
    terminal.press("Enter")
    terminal.wait(r"first_phase in .*(.*\n)+.*work\(1000000\)")
    terminal.press("q", "p")
    terminal.wait("paused")
    flag.touch()
    terminal.press("p")
    terminal.wait("first_phase is called by(.*\n)+.*second_phase|second_phase(.*\n)+.*first_phase is called by")
    terminal.press("z")
    terminal.wait("second_phase", absent="first_phase")
    terminal.press("C-z")
    assert terminal.status() == 128 + signal.SIGTSTP
    terminal.type("fg\n")
    terminal.wait("live, every")
    flag.unlink()
    terminal.wait("ended")
    terminal.press("q")
    assert terminal.status() == 0


@pytest.mark.parametrize("ending, status", [("q", 0), ("C-c", 130), (signal.SIGTERM, 143)])
def test_a_command_ends_with_it_and_its_output_follows(terminal, program, tmp_path, ending, status):
    screen = terminal.start("top", *QUICK, "sh", "-c", f"echo said$((6*7)); exec {program('phases.c')} {tmp_path}/x",
                            wait="first_phase")
    assert "said42" not in screen
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.pid, ending)
    assert terminal.status() == status
    assert "said42" in terminal.screen()


def test_an_error_restores_the_terminal(terminal):
    terminal.start("top", "no-such-program", wait="error: .*no-such-program")
    assert terminal.status() == 127


@pytest.mark.release_only
def test_the_whole_system(tmp_path):
    guest = Guest("amd64-6.12", tmp_path, cpus=2)
    guest.add_program("phases.c")
    results = guest.run(all="phases /tmp/flag & timeout -s INT 3 skid top -d 1 -E 5; kill $!",
                        denied="echo 2 > /proc/sys/kernel/perf_event_paranoid; " + without_root("skid top"))
    assert "all processes" in results["all"].stdout
    assert re.search(r"first_phase +phases +driver < main", results["all"].stdout)
    assert results["denied"].status == 1 and "perf_event_paranoid" in results["denied"].stderr
