"""Long tables and the keys of data types, on written recordings whose answers are known."""
import json
import platform
import random
from collections import Counter, defaultdict

import pytest
from harness import need, run, skid
from synthetic import ADDR, USUAL, WEIGHT, Event, Recording

BASE = 0x400000


def test_a_long_table_is_summed_and_ordered_alike_on_any_threads(tmp_path):
    """More distinct rows than a worker's tree holds, with names and numbers that start alike."""
    rng = random.Random(1)
    recording = Recording(Event(sample_type=USUAL | ADDR | WEIGHT))
    names = ["a", "ab", "abcdefgh", "abcdefghi", "abcdefghij", "b"]
    for pid, name in enumerate(names, 1):
        recording.comm(name, pid)
    expected = Counter()
    for _ in range(160_000):
        pid, word, period = rng.randint(1, len(names)), rng.getrandbits(rng.choice([9, 17, 40, 62])), rng.randint(1, 3)
        recording.sample(pid=pid, word=word, period=period)
        expected[names[pid - 1], word] += period
    path = tmp_path / "perf.data"
    path.write_bytes(recording.file())
    arguments = ["report", "-q", "-i", path, "-F", "period,comm,local_weight"]
    text = skid(*arguments, "-j", 1).stdout
    found = [(-int(period), name, int(word)) for period, name, word in map(str.split, filter(None, text.splitlines()))]
    assert found == sorted((-period, *key) for key, period in expected.items())
    assert skid(*arguments, "-j", 5).stdout == text


def test_the_overview_has_a_binary_once_for_all_commands(tmp_path):
    recording = Recording()
    for pid, name in enumerate(["one", "two"], 1):
        recording.comm(name, pid)
        recording.mmap("/nowhere/libshared.so", BASE, 0x1000, pid)
        recording.sample(ip=BASE, pid=pid)
    (tmp_path / "perf.data").write_bytes(recording.file())
    assert "libshared.so 100.0%" in skid("report", "-i", tmp_path / "perf.data").stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="data types are found only in x86-64 code")
@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")])
def test_data_types(program, tmp_path, compiler, level):
    binary = program("typed_accesses.c", "-g", "-no-pie", "-fno-stack-protector", level, compiler=need(compiler))
    recording = Recording()
    recording.mmap(str(binary), BASE, 1 << 20)
    for line in run("nm", "-S", binary).stdout.splitlines():
        if " by_" in line:
            start, size = (int(word, 16) for word in line.split()[:2])
            for address in range(start, start + size):
                recording.sample(ip=address)
    (tmp_path / "perf.data").write_bytes(recording.file())
    text = skid("report", "--json", "--symfs", "/", "-s", "sym,type,typeoff,typecln", "-i",
                tmp_path / "perf.data").stdout
    found = defaultdict(set)
    for row in json.loads(text)["events"][0]["rows"]:
        # Without optimisation, arguments are also stored on the stack and read back.
        if row["type"] not in ("(unknown)", "(stack operation)", "struct node*", "long", "long int"):
            found[row["symbol"]].add((row["typeoff"], row["typecln"].removeprefix(row["type"] + ": cache-line ")))
    assert found == {
        "by_argument": {("struct node +0x4c (corner.y)", "1")},
        "by_chain": {("struct node +0 (next)", "0"), ("struct node +0x50 (counts)", "1"), ("tally +0 (total)", "0")},
        "by_global": {("struct node +0x48 (corner.x)", "1")},
        "by_local": {("struct point +0x4 (y)", "0")},
    }
