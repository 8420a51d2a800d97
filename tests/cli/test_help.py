"""--help, the man pages and the completions, all against each other and against the parser."""
import os
import pty
import re
import select
import shlex
import subprocess
import time

import pytest

from harness import ROOT, SKID, need, run, skid


@pytest.fixture(scope="module")
def helps():
    """The --help of every command and subcommand."""
    return {name: skid(*name.split(), "--help").stdout for name in skid("help", "--all").stdout.splitlines()}


def options_in(text):
    """Each spelling in a --help, with the name of the value that it needs, if any."""
    found = {}
    for letter, name, value in re.findall(r"^  (?:(-\w)|  )(?:, |  )?(--[\w-]+)?(?: ([A-Z]\S*|\w+\|\S+))?", text, re.M):
        found.update({spelling: value for spelling in (letter, name) if spelling})
    return found


def complete(*words):
    kind, *lines = skid("--complete", *words).stdout.splitlines()
    return [line.split("\t")[0] for line in lines] if kind == "words" else kind


def test_help_names_a_command(helps):
    assert {"record", "mem report", "help", "version"} <= helps.keys()
    for name, text in helps.items():
        assert skid("help", *name.split()).stdout == text and text.startswith(f"skid {name}: ")
    assert skid("--help").stdout == skid("help").stdout == skid(status=2).stderr
    assert "did you mean 'record'" in skid("help", "recrod", status=2).stderr
    assert "no subcommand 'x'" in skid("help", "mem", "x", status=2).stderr
    with open("/dev/full", "w") as full:
        assert "No space" in skid("record", "--help", stdout=full, status=1).stderr


def up_to_the_program(words, options):
    """Options end at the command to run. It is left out, so that the --help that follows is skid's."""
    count = 0
    while count < len(words) and words[count].startswith("-") and words[count] != "--":
        count += 2 if options.get(words[count]) else 1
    return words[:count]


def test_every_example_parses(helps, tmp_path):
    for name, text in helps.items():
        examples = re.findall(r"(?:^  |\| |\$\()skid (.*?)(?:  .*| [|>&].*)?$", text.partition("\nexamples:\n")[2],
                              re.M)
        assert any(example.startswith(name) for example in examples), f"{name} has no example"
        for example in examples:
            command = max((each for each in helps if f"{example} ".startswith(f"{each} ")), key=len)
            words = shlex.split(example[len(command):])
            if "COMMAND [ARGUMENT" in helps[command]:
                words = up_to_the_program(words, options_in(helps[command]))
            assert skid(*command.split(), *words, "--help", cwd=tmp_path).stdout == helps[command], example


@pytest.mark.release_only
def test_man_pages(helps, installed):
    folder = installed.prefix / "share/man"
    pages = {name: folder / f"man1/skid-{name.replace(' ', '-')}.1" for name in helps}
    every = [*pages.values(), folder / "man1/skid.1", folder / "man3/libskid.3"]
    assert sorted(every) == sorted(folder.glob("*/*"))
    findings = run(need("mandoc"), "-Tlint", "-Wwarning", *every, status=None).stdout.splitlines()
    assert not [line for line in findings if "missing date" not in line], "a repeatable build has no date"
    assert not run(need("groff"), "-man", "-ww", "-Tutf8", "-z", *every).stderr

    def shown(page):
        return re.sub(".\b", "", run("mandoc", "-Tascii", page).stdout)

    for name, page in pages.items():
        text = shown(page)
        assert "DESCRIPTION" in text and "EXAMPLES" in text, name
        assert all(spelling in text for spelling in options_in(helps[name])), name
        assert page.stem + "(1)" in shown(folder / "man1/skid.1" if " " not in name else pages[name.split()[0]])
        for document in re.findall(r"[\w-]+\.md", text):
            assert (installed.prefix / "share/doc/skid" / document).exists()
    functions = re.findall(r"skid_\w+", (ROOT / "src/api/libskid.map").read_text())
    library = shown(folder / "man3/libskid.3")
    assert len(functions) > 30 and all(re.search(rf"{function}\(\w", library) for function in functions)
    need("man")
    assert "SKID-MEM-REPORT(1)" in skid("help", "-m", "mem", "report", env={"MANPATH": str(folder)}).stdout


def test_completions_have_every_command_and_option(helps):
    assert complete("") == [name for name in helps if " " not in name]
    for name, text in helps.items():
        assert set(complete(*name.split(), "-")) == options_in(text).keys() | {"--help"}, name
        assert name.split()[-1] in complete("help", *name.split()[:-1], "")


@pytest.mark.release_only
def test_completed_values_are_accepted(helps):
    checked = set()
    for name, text in helps.items():
        for option, value in options_in(text).items():
            if value and option.startswith("--") and option != "--event" and value != "PIDS":
                offered = complete(*name.split(), option, "")
                for word in offered if isinstance(offered, list) else []:
                    skid(*name.split(), option, word, "--help")
                    checked.add(word)
    assert {"dwarf", "srcline", "any_call", "intel", "tai", "overhead"} <= checked
    formats = re.search("the formats are: (.*)", skid("export", "-f", "?", status=2).stderr)[1]
    assert complete("export", "-f", "") == formats.split()


@pytest.mark.parametrize("words, expected", [
    ("record -e {cs,page-fa", ["{cs,page-faults"]),
    ("record -ge task-c", ["task-clock"]),
    ("stat -etask-c", ["-etask-clock"]),
    ("explain task-c", ["task-clock"]),
    ("script -F +ip,-srcl", ["+ip,-srcline"]),
    ("report -g cal", ["caller", "callee"]),
    ("report -g --stdi", ["--stdio"]),
    ("report --no-chil", ["--no-children"]),
    ("record -z ./app", "program 3"),
    ("record -F 99 -- ls --al", "program 5"),
    ("mem record -e cs ls -", "program 5"),
    ("report --symfs=/u", "folders"),
    ("top -s t", ["tid", "tgid"]),
    ("flame -e task-c", ["task-clock"]),
    ("flame ./app", "program 2"),
    ("diff old.data n", "files"),
    ("persist add x --call-graph f", ["fp"]),
    ("frobnicate -", []),
])
def test_completing(words, expected):
    assert complete(*words.split()) == expected


def test_a_running_process_is_completed():
    assert str(os.getpid()) in complete("record", "-p", str(os.getpid()))


def test_a_persistent_entry_is_completed(tmp_path):
    (tmp_path / "skid").mkdir(0o700)
    (tmp_path / "skid/kills").mkdir()
    for command, expected in {"dump": "kills", "follow": "kills", "remove": "kills", "add": ""}.items():
        answer = skid("--complete", "persist", command, "k", env={"BPFFS_PATH": str(tmp_path)}).stdout
        assert answer.split()[1:] == expected.split()


SHELLS = {
    "bash": (["--norc"], "export XDG_DATA_DIRS={share}; . /usr/share/bash-completion/bash_completion"),
    "zsh": (["-f"], "bindkey -e; fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -uD"),
    "fish": (["--no-config"], "set fish_complete_path {share}/fish/vendor_completions.d"),
}
TYPED = {
    "skid rec": "skid record",
    "skid mem rep": "skid mem report",
    "skid record --call-gr": "skid record --call-graph",
    "skid record -e cs,page-fa": "skid record -e cs,page-faults",
    "skid record -e toy:t": "skid record -e toy:tick",
    "skid report --sort=comm,srcf": "skid report --sort=comm,srcfile",
    "skid script -F ip,+symo": "skid script -F ip,+symoff",
    "skid report -i so": "skid report -i some.data",
    "skid report --input=so": "skid report --input=some.data",
    "skid record -e toy:tick --freq=9 -- peculiar-p": "skid record -e toy:tick --freq=9 -- peculiar-program",
    "skid persist foll": "skid persist follow",
    "skid diff so": "skid diff some.data",
    "skid top --half": "skid top --half-life",
    "skid flame -o x.svg peculiar-p": "skid flame -o x.svg peculiar-program",
    "skid stat cat so": "skid stat cat some.data",
}


def type_into(command, lines, env, cwd):
    """Types each line into a shell on a terminal, once the one before it has added a line to the file `typed`."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=cwd,
                          preexec_fn=lambda: os.login_tty(0)) as shell:
        try:
            screen, deadline = b"", time.monotonic() + 120
            for done, line in enumerate(lines):
                os.write(ours, line.encode())
                while len((cwd / "typed").read_text().splitlines()) <= done:
                    assert time.monotonic() < deadline, screen
                    screen += os.read(ours, 1 << 16) if select.select([ours], [], [], 0.02)[0] else b""
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)
    return (cwd / "typed").read_text().splitlines()


@pytest.mark.release_only
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_shell(shell, installed, tmp_path):
    flags, setup = SHELLS[shell]
    if shell == "bash" and not os.path.exists("/usr/share/bash-completion"):
        pytest.skip("bash-completion is not installed")
    (tmp_path / "tracing/events").mkdir(parents=True)
    (tmp_path / "tracing/available_events").write_text("toy:tick\n")
    for name in "some.data", "typed", "peculiar-program":
        (tmp_path / name).touch(0o755)
    env = {**os.environ, "TERM": "xterm", "TRACEFS_PATH": str(tmp_path / "tracing"),
           "PATH": f"{SKID.parent}:{tmp_path}:/usr/bin:/bin"}
    # After the tab, Ctrl-A goes to the start of the line.
    lines = [setup.format(share=installed.prefix / "share") + "; echo >>typed\n",
             *(f"{line}\t\x01echo >>typed \n" for line in TYPED)]
    assert type_into([need(shell), *flags, "-i"], lines, env, tmp_path)[1:] == list(TYPED.values())
