"""Every command and flag of perf 6.12 is either there or refused with advice."""
import os
import re

import pytest

from harness import ROOT, peer, run, skid


def our_commands():
    return set(re.findall(r"^  (\S+)", skid("help").stdout, re.M))


def test_missing_commands_are_refused_and_documented():
    page = (ROOT / "docs" / "from-perf.md").read_text()
    documented = dict(re.findall(r"^\| `perf (\S+)` \| (.*) \|$", page, re.M))
    advice = {}
    for name in set(run(peer("perf"), "--list-cmds").stdout.split()) - our_commands():
        message = skid(name, status=2).stderr
        assert f"does not have perf's '{name}'" in message
        advice[name] = re.search(r"hint: (.*)", message)[1].replace("'skid", "`skid")
    assert advice.keys() == documented.keys()
    assert all(documented[name].replace("`", "'") == advice[name].replace("`", "'") for name in advice)


@pytest.mark.parametrize("command", ["record", "report", "script", "stat", "list", "evlist", "buildid-list", "top",
                                     "annotate", "diff"])
def test_no_flag_is_unknown(command, tmp_path):
    assert command in our_commands()
    usage = run(peer("perf"), command, "-h", status=None)
    flags = set(run(peer("perf"), command, "--list-opts", status=None).stdout.split())
    flags |= set(re.findall(r"^ {4}(-\w)\b", usage.stdout + usage.stderr, re.M))
    assert len(flags) > 5
    # One --help may be taken as the flag's value. The other ends the run before anything is done.
    unknown = [flag for flag in sorted(flags)
               if "has no option" in skid(command, flag, "--help", "--help", status=None, cwd=tmp_path).stderr]
    assert not unknown, " ".join(unknown)


def test_words_around_the_command():
    assert skid("--no-pager", "list", "sw").stdout == skid("list", "sw").stdout
    assert "before the command" in skid("--debug", "verbose=1", "list", status=2).stderr
    assert "skid doctor" in skid("version", "--build-options").stdout
    for word in ("record", "report"):
        assert f"perf's 'stat {word}'" in skid("stat", word, "true", status=2).stderr
    for flag in ("--dump-raw-samples", "--type-profile"):
        assert f"perf's {flag}" in skid("mem", "report", flag, status=2).stderr


def test_a_value_that_can_have_no_effect_is_refused(tmp_path):
    skid("record", "-e", "{page-faults,cpu-clock}", "true", cwd=tmp_path)
    assert "under 'absent'" in skid("report", "--symfs", "absent", cwd=tmp_path, status=1).stderr


@pytest.mark.parametrize("words, cause", [
    ("report --json -t ,", "text table only"),
    ("report --json -w 10", "text table only"),
    ("report --json --show-cpu-utilization", "text table only"),
    ("report --stats -s dso", "different reports"),
    ("report --stats -p main", "different reports"),
    ("report --stats -b", "different reports"),
    ("report --stats --header-only", "different reports"),
    ("report -x", "add --parent"),
    ("report --insn -g graph", "no call trees"),
    ("report --insn --max-stack 2", "no call trees"),
    ("mem report -p", "sort key"),
    ("script --json --header", "--header"),
    ("annotate --fold --full", "--fold"),
    ("diff --json --percent-limit 1 perf.data perf.data", "text table only"),
    ("diff -o d.html --percent-limit 1 perf.data perf.data", "text table only"),
    ("stat --append true", "needs -o"),
    ("stat -n -e cs true", "counts nothing"),
    ("list --json --raw-dump", "one of"),
    (f"record --jit -p {os.getpid()}", "--jit sets up a command"),
    (f"top --stdio --jit -p {os.getpid()}", "--jit sets up a command"),
], ids=lambda value: re.sub(r"\d{2,}", "N", value))
def test_a_flag_that_would_do_nothing_is_refused(tmp_path, words, cause):
    skid("record", "-e", "page-faults", "-g", "true", cwd=tmp_path)
    result = skid(*words.split(), cwd=tmp_path, status=None)
    assert result.returncode in (1, 2) and cause in result.stderr and not result.stdout
