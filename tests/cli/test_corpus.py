"""Public recordings from other machines, years and tools, against perf 6.12 and their manifest."""
import csv
import os
from collections import Counter
from pathlib import Path

import pytest

from harness import corpus, peer, run, skid


def manifest():
    if "SKID_CORPUS" not in os.environ:
        return []
    with open(Path(os.environ["SKID_CORPUS"]) / "MANIFEST.tsv") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def files(perf_reads):
    names = [row["file"] for row in manifest() if row["perf-6.12-reads"] in perf_reads]
    return pytest.mark.parametrize("name", names or [""])


def lines(result):
    return Counter(" ".join(line.split()) for line in result.stdout.splitlines() if line.strip())


def both(name, *arguments):
    path = corpus(name)
    ours = skid(*arguments, "-f", "-i", path)
    # With --no-itrace, perf loses its place in a pipe; asking for only a trace's errors also makes no samples of it.
    theirs = run(peer("perf"), *arguments, "--itrace=e" if "pipe" in name else "--no-itrace", "-f", "-i", path)
    return lines(ours), Counter({line: count for line, count in lines(theirs).items() if "trace error" not in line})


@files("y")
def test_same_samples_as_perf(name):
    ours, theirs = both(name, "script", "-G", "--ns", "-F", "tid,time,period,ip")
    assert ours == theirs


@files("y")
def test_same_event_command_and_dso_as_perf(name):
    ours, theirs = both(name, "script", "-G", "-F", "comm,event,period,ip,dso")
    assert ours == theirs


def totals(result):
    """Samples by the rest of each row, whatever the event."""
    found = Counter()
    for count, _, name in (line.strip().partition(" ") for line in result.stdout.splitlines() if line[:1] != "#"):
        found[name.strip()] += int(count or 0)
    return +found


@files("y")
def test_same_totals_by_command_as_perf_report(name):
    arguments = ["report", "--stdio", "--no-children", "--no-group", "--no-branch-stack", "-g", "none", "-F",
                 "sample,comm", "-s", "comm", "-w", "12,32", "-f", "-i", corpus(name)]
    theirs = run(peer("perf"), *arguments, "--itrace=e" if "pipe" in name else "--no-itrace")
    assert totals(skid(*arguments)) == totals(theirs)


@files("yn")
def test_converted_file_gives_perf_6_1_the_same_samples(name, tmp_path):
    fields = ("script", "-f", "-G", "--ns", "-F", "tid,time,period,ip", "-i")
    skid("convert", "-f", "-i", corpus(name), "-o", tmp_path / "plain")
    ours = lines(skid(*fields, corpus(name)))
    assert lines(skid(*fields, tmp_path / "plain")) == ours
    assert lines(run("/usr/bin/perf", *fields, tmp_path / "plain")) == ours
