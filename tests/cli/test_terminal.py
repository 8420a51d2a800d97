"""skid report on a terminal, through tmux. Known answers come from a recording that is written here."""
import os
import random
import re
import signal
import unicodedata

import pytest

from harness import run, skid
from stacks import in_turn, write_stacks
from synthetic import CALLCHAIN, CONTEXT_USER, IDENTIFIER, USUAL, Event, Recording
from terminal import Terminal

HOSTILE = [b"esc\x1b[2J\x1b]0;owned\x07", b"new\nline\rtab\t", b"bad\xff\xc3", "漢字かな".encode() * 30,
           "e\u0301\u0301cole".encode(), "\u0301\u202eflip".encode(), b"c1\xc2\x9b31m", b"100%s%n"]
# Thread, samples, and the stack from the outside in.
STACKS = [(10, 50, "main parse lex"), (10, 20, "main render lex"), (10, 10, "main render"),
          (20, 15, "worker compress"), (20, 5, "worker")]
BINARIES = {"app": ["main", "parse", "lex", "render", "worker"], "libz.so": ["compress"]}


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    opened.close()


def build_binary(path, names):
    """Gives each name's offset in the file."""
    source = path.with_suffix(".c")
    source.write_text("".join(f"int f{i}(int n) {{ return n * {i + 3} + 1; }}\n" for i in range(len(names))))
    run("gcc", "-O1", "-shared", "-fPIC", "-nostdlib", source, "-o", path)
    offsets = {name: int(address, 16) for address, _, name in map(str.split, run("nm", path).stdout.splitlines())}
    for i, name in enumerate(names):
        run("objcopy", "--redefine-sym", f"f{i}={os.fsdecode(name)}", path)
    run("objcopy", "-R", ".dynsym", path)
    return {name: offsets[f"f{i}"] for i, name in enumerate(names)}


def write_recording(folder, binaries, stacks, comms):
    clock = Event(sample_type=USUAL | CALLCHAIN | IDENTIFIER)
    faults = Event("page-faults", id=2, config=2, sample_type=clock.sample_type)
    recording, addresses = Recording(clock, faults), {}
    for pid, comm in comms.items():
        recording.comm(comm, pid)
    for number, (name, functions) in enumerate(binaries.items(), 1):
        for function, offset in build_binary(folder / name, functions).items():
            addresses[function] = (number << 20) + offset + 1
        for pid in comms:
            recording.mmap(str(folder / name), number << 20, 1 << 16, pid)
    for pid, samples, stack in stacks:
        chain = [addresses[name] for name in reversed(stack)]
        for _ in range(samples):
            recording.sample(clock, chain[0], pid, period=1000000, chain=[CONTEXT_USER, *chain])
    recording.sample(faults, chain[0], pid, chain=[CONTEXT_USER, *chain])
    recording.add(2, recording.words(1, 7) + recording.pack("II", 10, 10) + recording.words(1, 1))
    (folder / "perf.data").write_bytes(recording.file())
    return ["report", "--symfs", "/", "-i", folder / "perf.data"]


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return write_recording(tmp_path_factory.mktemp("known"), BINARIES,
                           [(pid, samples, stack.split()) for pid, samples, stack in STACKS],
                           {10: "app", 20: "zipper"})


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    stacks = [(10, 10 + i, [HOSTILE[0], name]) for i, name in enumerate(HOSTILE)]
    return write_recording(tmp_path_factory.mktemp("hostile"), {"lib\x1b[31m\n.so": HOSTILE}, stacks,
                           {10: "\x1b[2J漢\n"})


def rows(screen):
    """The self share, total share and name of each function in the list."""
    return [(float(own.strip("%·") or 0), float(total), name)
            for own, total, name in re.findall(r"^ *([\d.]+%|·) +([\d.]+)% [━╸ ]+[▸▾] (\S+)", screen, re.M)]


def test_list_with_callers_and_callees(terminal, known):
    screen = terminal.start(*known)
    assert rows(screen) == [(70, 70, "lex"), (15, 15, "compress"), (10, 30, "render"), (5, 20, "worker"),
                            (0, 80, "main"), (0, 50, "parse")]
    assert "100 samples · 100.0 ms" in screen
    assert re.search(r"Called by.*\n 71.43% [━╸ ]+parse.*\n 28.57% [━╸ ]+render", screen.replace("\n  ", "\n "))
    terminal.press("c")
    terminal.wait(r"lex is called by.*\n +50.00% +├─▾ parse.*\n +50.00% +│ +main.*\n +20.00% +└─. render")
    terminal.press("Left", "s")
    assert [name for _, _, name in rows(terminal.wait(r"Binary\n.* main"))][:3] == ["main", "lex", "parse"]
    terminal.press("C")
    terminal.wait(r"main calls.*\n +50.00% +├─. parse(.*\n)+ 10.00% +30.00% +└─. render")
    terminal.press("2")
    terminal.wait(r"80.00%.*main.*\n.*50.00%.*parse.*\n 50.00% +50.00%.*lex.*\n.*30.00%.*render")
    terminal.press("q")
    assert terminal.status() == 0
    assert "note: 7 samples" in terminal.screen()


def test_search_zoom_and_event(terminal, known):
    terminal.start(*known)
    terminal.type("/REx\177\n")
    assert [name for _, _, name in rows(terminal.wait("search RE ", absent=r"lex +app"))] == ["compress", "render"]
    terminal.press("Escape", "t")
    terminal.wait(r"80.00% .* app +10 +10.*\n 20.00% .* zipper +20 +20")
    terminal.press("Down", "Enter")
    assert rows(terminal.wait("thread zipper 20")) == [(75, 75, "compress"), (25, 100, "worker")]
    terminal.press("Escape", "5", "Down", "Enter")
    assert rows(terminal.wait("binary libz.so", absent="thread zipper")) == [(15, 15, "compress")]
    terminal.press("d", "e")
    assert rows(terminal.wait(r"page-faults \(2 of 2\)")) == [(100, 100, "worker")]
    terminal.press("!")
    terminal.wait(r"note +7 samples.*lost")
    terminal.press("?")
    terminal.wait("next or previous event")


def test_flame(terminal, known):
    terminal.start(*known)
    terminal.press("f")
    lines = terminal.wait("all").splitlines()
    starts = {match[1]: match.start() for line in lines[3:8] for match in re.finditer(r"▏(\w+)", line)}
    assert starts == {"main": 0, "worker": 96, "parse": 0, "render": 60, "compress": 96, "lex": 60}
    terminal.press("Down", "Down", "Right")
    terminal.wait("30.00% here, 10.00% its own")
    terminal.press("Enter")
    terminal.wait(r"^▸render *\n▏lex *$", absent="parse")
    terminal.press("Escape")
    terminal.type("/compr\nn")
    terminal.wait("15.00% here")


def test_flame_opens_where_a_long_trunk_forks(terminal, tmp_path):
    trunk = ";".join(f"outer{depth}" for depth in range(70))
    recording = write_stacks(tmp_path / "a", in_turn((f"{trunk};left", 6), (f"{trunk};right", 4)))
    terminal.start("report", "--symfs", "/", "-i", recording)
    terminal.press("f")
    terminal.wait(r"^▸outer69 *\n▏left +▏right")
    terminal.press("Home")
    terminal.wait("^▸all")


@pytest.mark.threads
def test_a_large_file_shows_own_costs_first_and_then_its_stacks(terminal, tmp_path):
    trunk = ";".join(["main", *["down"] * 1000])
    recording = write_stacks(tmp_path / "a", in_turn((f"{trunk};left", 6300), (f"{trunk};right", 2100)))
    assert recording.stat().st_size > 64 << 20
    terminal.tmux("pipe-pane", f"cat >{tmp_path}/drawn")
    terminal.start("report", "--symfs", "/", "-i", recording)
    terminal.wait(r"75\.00% +75\.00% .* left(.*\n)+ +100\.0% .* down", absent="reading")
    early = (tmp_path / "drawn").read_text().partition("Called by")[0].partition("quit")[0]
    assert "reading stacks" in early and "75.00%" in early and "Total" not in early
    terminal.press("q")
    assert terminal.status() == 0


def test_annotation_is_that_of_annotate_even_once_the_file_is_replaced(terminal, program, tmp_path):
    data = tmp_path / "perf.data"
    skid("record", "-e", "cpu-clock", "-o", data, program("call_shapes.c"))
    expected = skid("annotate", "-i", data, "--fold", "spin", env={"LC_ALL": "C.UTF-8"}).stdout
    terminal.tmux("resize-window", "-x", 200, "-y", 100)
    terminal.start("report", "-i", data)
    data.unlink()
    terminal.press("Enter")
    screen = terminal.wait("Address")
    assert "sink += i" in screen
    assert all(line.strip() in screen for line in expected.splitlines())
    terminal.press("q")
    terminal.type("/main\n\n")
    terminal.wait("has no samples of its own")


def columns(text):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W") for c in text)


def test_hostile_names_stay_text(terminal, hostile):
    title = terminal.ask("pane_title")
    screen = terminal.start(*hostile)
    for shown in (r"esc\x1b[2J\x1b]0;owned\x07", r"new\x0aline\x0dtab\x09", r"bad\xff\xc3", "漢字かな漢",
                  r"\xcc\x81\xe2\x80\xaeflip", r"c1\xc2\x9b31m", "100%s%n", "e\u0301\u0301cole"):
        assert shown in screen
    starts = [columns(line[:line.rindex(r"lib\x1b[31m\x0a.so")]) for line in screen.splitlines()[4:4 + len(HOSTILE)]]
    assert len(set(starts)) == 1
    terminal.press("Enter")
    terminal.wait(r"100%s%n in .*lib\\x1b")
    terminal.press("q", "f")
    terminal.wait(r"▏esc\\x1b\[2J")
    terminal.press("t")
    terminal.wait(r"\\x1b\[2J漢\\x0a +10 +10")
    terminal.press("1")
    terminal.type("/かな")
    terminal.wait("search かな(.*\n)+.*漢字", absent="cole")
    assert terminal.ask("pane_title") == title


def test_without_colour_or_unicode(terminal, hostile):
    terminal.start(*hostile)
    assert "38;5;" in terminal.screen("-e")
    terminal.press("q")
    terminal.status()
    screen = terminal.start(*hostile, before="NO_COLOR=1 LC_ALL=C")
    assert screen.isascii() and r"\xe6\xbc\xa2" in screen
    codes = {code for codes in re.findall(r"\x1b\[([\d;]*)m", terminal.screen("-e")) for code in codes.split(";")}
    assert "7" in codes and codes <= {"0", "1", "2", "4", "7", "39", "49"}


def test_resizing_and_any_keys_at_any_size(terminal, hostile):
    terminal.start(*hostile)
    terminal.tmux("resize-window", "-x", 40, "-y", 10)
    terminal.wait(r"100%s%n(.*\n)+.*q quit", absent="Binary")
    rng = random.Random(1)
    keys = [*"123456cC+*-sdi#aenNHowgG/?t", "Enter", "Up", "Down", "Down", "Left", "Right", "NPage", "PPage", "BSpace"]
    for width, height in (1, 1), (3, 20), (200, 2), (20, 6), (45, 13), (77, 30), (300, 90):
        terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.tmux("send-keys", *rng.choices(keys, k=300))
    terminal.press("Enter", "?")
    terminal.press("6")
    terminal.wait("What could mislead")
    terminal.press("q")
    assert terminal.status() == 0


@pytest.mark.parametrize("ending", ["C-c", "C-\\", signal.SIGTERM, signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS])
def test_the_terminal_is_restored(terminal, known, ending):
    terminal.start(*known)
    assert terminal.read_modes() != terminal.modes
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.pid, ending)
    expected = {"C-c": 130, "C-\\": 131, signal.SIGBUS: 1}
    assert terminal.status() == expected.get(ending, None if isinstance(ending, str) else 128 + ending)


def test_stop_and_go_on(terminal, known):
    terminal.start(*known)
    taken = terminal.read_modes()
    terminal.press("C-z")
    assert terminal.status() == 128 + signal.SIGTSTP
    terminal.tmux("resize-window", "-x", 50, "-y", 20)
    terminal.type("fg\n")
    terminal.wait("lex(.*\n)+.*q quit", absent="Binary")
    assert terminal.read_modes() == taken
    terminal.press("q")
    assert terminal.status() == 0


def test_text_forms_stay_text(terminal, known):
    for flags, before, shown in (([], "TERM=dumb", "Commands"), (["--overview"], "", "Commands"),
                                 (["--stdio"], "", "# Children"), (["-s", "dso"], "", "Shared Object"),
                                 ([], "TERM=no-such-terminal", "Commands")):
        terminal.start(*known, *flags, before=before, wait=rf"{shown}(.*\n)+\$ *$")
        assert terminal.status() == 0
    assert "Commands" in skid(*known).stdout
    assert "needs a terminal" in skid(*known, "--tui", status=2).stderr
    assert "its own columns" in skid(*known, "--tui", "-s", "dso", status=2).stderr
    assert rows(terminal.start(*known, "--tui", "--children", "--percent-limit", "60")) == [(0, 80, "main"),
                                                                                            (70, 70, "lex")]


def test_waiting_is_told_apart(terminal, tmp_path):
    data = tmp_path / "perf.data"
    skid("record", "--wall", "-o", data, "sleep", "0.5")
    screen = terminal.start("report", "-i", data)
    assert re.search(r"Total +Running +Blocked +Waiting", screen)
    blocked = float(re.search(r"Blocked ([\d.]+)%", screen)[1])
    assert re.search(r"^ *([\d.]+)% +· +\1% +· .*\[blocked\]", screen, re.M) and blocked > 20
    terminal.press("w", "w")
    terminal.wait(r"only Blocked(.*\n)+ *100.0% +· +100.0%.*\[blocked\]")
