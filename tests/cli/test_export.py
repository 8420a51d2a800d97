"""What skid exports, read back by the tools that it is for."""
import json
import random
import re
import tempfile
import time
from collections import Counter

import pytest

import stacks
from harness import need, peer, run, skid
from stacks import MS

FORMATS = ["folded", "pprof", "firefox", "speedscope"]
SAMPLES = stacks.random_samples(random.Random(4), 3000, 12, 7)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return stacks.write_stacks(tmp_path_factory.mktemp("export") / "mixed", SAMPLES)


def export(recording, name, *options):
    skid("export", "-f", name, "-i", recording, "-o", f"{recording}.{name}", *options)
    return recording.with_name(f"{recording.name}.{name}")


def pprof(path, *options):
    return run(need("go"), "tool", "pprof", "-symbolize=none", *options, path, env={"GOTOOLCHAIN": "local"}).stdout


def pprof_top(path, *options):
    text = pprof(path, "-top", "-unit=ns", "-nodefraction=0", *options)
    return {name: (int(own), int(total))
            for own, total, name in re.findall(r"^ *(\d+)(?:ns)? +\S+ +\S+ +(\d+)ns +\S+  (.*)", text, re.M)}


def test_pprof_gives_our_totals(mixed):
    own, total = stacks.own_and_total(SAMPLES)
    path = export(mixed, "pprof", "--label", "service=a b=c", "--label", "zone=x")
    assert pprof_top(path) == {name: (own[name], total[name]) for name in total}
    assert sum(own for own, _ in pprof_top(path, "-tagfocus=comm=helper").values()) == \
        sum(period for _, _, period, thread in SAMPLES if thread == 2)
    assert re.search(r"service:.*\n.*\(  100%\): a b=c\n", pprof(path, "-tags"))


def test_pprof_has_mappings_build_ids_lines_and_inlined_calls(program, tmp_path):
    binary = program("stages.c")
    skid("record", "-e", "cpu-clock", "-o", tmp_path / "a", "--", binary, 1, 1)
    path = export(tmp_path / "a", "pprof")
    raw = pprof(path, "-raw")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]
    start = re.search(rf"Mappings\n1: (0x\w+)/\S+ {binary} {build_id} \[FN\]\[FL\]\[LN\]\[IN\]", raw)[1]
    address, line = re.search(r"(0x\w+) M=1 work \S*spin.h:\d+.*\n +render \S*stages.c:(\d+)", raw).groups()
    assert re.search(rf"render\n.*stages.c:{line}\b",
                     run("addr2line", "-fie", binary, hex(int(address, 16) - int(start, 16))).stdout)
    folded = skid("export", "-i", tmp_path / "a").stdout.splitlines()
    assert pprof_top(path)["parse"][1] == sum(int(line.split()[-1]) for line in folded if re.search(";parse[; ]", line))


def firefox_samples(path):
    """(stack, milliseconds from the start, weight, thread, category) of each sample."""
    profile = json.loads(path.read_text())
    for thread in profile["threads"]:
        tables = [table for table in thread.values() if isinstance(table, dict)]
        assert all(len(column) == table["length"] for table in tables for column in table.values()
                   if isinstance(column, list))
        samples, links = thread["samples"], thread["stackTable"]
        assert samples["time"] == sorted(samples["time"])
        for link, moment, weight in zip(samples["stack"], samples["time"], samples["weight"]):
            names, category = [], profile["meta"]["categories"][links["category"][link]]["name"]
            while link is not None:
                function = thread["frameTable"]["func"][links["frame"][link]]
                names.insert(0, thread["stringArray"][thread["funcTable"]["name"][function]])
                link = links["prefix"][link]
            yield names, moment, weight, int(thread["tid"]), category


def test_firefox_has_every_sample(mixed):
    first = min(sample[1] for sample in SAMPLES)
    assert sorted((stack, round(moment * MS) + first, round(weight * MS), thread)
                  for stack, moment, weight, thread, _ in firefox_samples(export(mixed, "firefox"))) == sorted(SAMPLES)


@pytest.mark.release_only
def test_the_firefox_profiler_gives_our_totals(mixed):
    tool, path = peer("profiler-cli"), export(mixed, "firefox", "--tid", 1)
    with tempfile.TemporaryDirectory() as home:  # Short, as it holds a socket.
        def ask(*words):
            return run(tool, *words, status=None, env={"HOME": home})
        ask("load", path)
        try:
            deadline = time.monotonic() + 60
            while (answer := ask("thread", "samples", "--json")).returncode and time.monotonic() < deadline:
                time.sleep(0.3)
        finally:
            ask("stop", "--all")
    own, total = stacks.own_and_total([sample for sample in SAMPLES if sample[3] == 1])
    rows = {row["name"].split("!")[-1]: row for row in json.loads(answer.stdout)["topFunctionsByTotal"]}
    assert rows.keys() == total.keys()
    for name, row in rows.items():
        assert (row["selfSamples"], row["totalSamples"]) == pytest.approx((own[name] / MS, total[name] / MS), rel=1e-4)


def speedscope_samples(path):
    document = json.loads(path.read_text())
    for profile in document["profiles"]:
        assert profile["endValue"] == sum(profile["weights"]) and len(profile["weights"]) == len(profile["samples"])
        for stack, weight in zip(profile["samples"], profile["weights"]):
            yield [document["shared"]["frames"][frame]["name"] for frame in stack], 0, weight


def test_speedscope_has_every_stack_in_order(mixed, tmp_path):
    assert stacks.own_and_total(list(speedscope_samples(export(mixed, "speedscope")))) == stacks.own_and_total(SAMPLES)
    assert [stack[-1] for stack, *_ in speedscope_samples(export(stacks.small(tmp_path / "a"), "speedscope"))] == \
        ["lex", "parse", "draw", "lex", "send"]


@pytest.mark.release_only
def test_speedscope_gives_our_totals(chromium, tmp_path):
    from selenium.webdriver.support.wait import WebDriverWait
    chromium.get((peer("speedscope") / "index.html").as_uri())
    wait = WebDriverWait(chromium, 60, 0.1)
    path = export(stacks.small(tmp_path / "a"), "speedscope")
    wait.until(lambda _: chromium.find_element("id", "file")).send_keys(str(path))
    wait.until(lambda _: chromium.find_element("xpath", "//div[contains(text(), 'Sandwich')]")).click()
    text = wait.until(lambda _: "draw" in (text := chromium.find_element("tag name", "body").text) and text)
    rows = re.findall(r"([\d.]+)\w+ \(\S+\)\s+([\d.]+)\w+ \(\S+\)\s+(\w+)", text)
    assert {name: (float(total), float(own)) for total, own, name in rows} == \
        {"main": (900, 0), "parse": (600, 200), "lex": (500, 500), "render": (300, 0), "draw": (200, 200)}


def test_waits_are_told_apart_in_every_format(tmp_path):
    recording = stacks.waiting(tmp_path / "a")
    split = {"compute": 100 * MS, "[blocked]": 600 * MS, "[waiting to run]": 300 * MS}
    assert "app;main;wait_db;[blocked] 600000000\n" in export(recording, "folded").read_text()
    assert stacks.own_and_total(list(speedscope_samples(export(recording, "speedscope"))))[0] == split
    by_category = Counter()
    for _, moment, weight, _, category in firefox_samples(export(recording, "firefox")):
        by_category[category] += weight
        assert category != "blocked" or moment == 100
    assert by_category == {"kernel": 100, "blocked": 600, "waiting to run": 300}
    path = export(recording, "pprof")
    assert "Type: wall" in pprof(path, "-top")
    assert pprof_top(path, "-tagfocus=state=blocked")["main"] == (0, 600 * MS)


def test_hostile_names_stay_text(tmp_path):
    recording, shown = stacks.hostile(tmp_path / "a"), set(stacks.HOSTILE.values())
    lines = export(recording, "folded").read_text().split("\n")[:-1]
    assert {line.split(";")[2].rsplit(" ", 1)[0] for line in lines} == {name.replace(";", ":") for name in shown}
    assert {stack[-1] for stack, *_ in speedscope_samples(export(recording, "speedscope"))} == shown
    assert {stack[-1] for stack, *_ in firefox_samples(export(recording, "firefox"))} == shown
    raw = pprof(export(recording, "pprof"), "-raw")
    assert "\x1b" not in raw and all(name in raw for name in shown)


@pytest.mark.threads
@pytest.mark.parametrize("name", FORMATS)
def test_output_is_the_same_for_any_number_of_threads(mixed, name, tmp_path):
    assert export(mixed, name, "-j1").read_bytes() == export(mixed, name, "-j4").read_bytes()
    export(stacks.write_stacks(tmp_path / "empty", []), name)


@pytest.mark.parametrize("ending, name", [("pb.gz", "pprof"), ("speedscope.json", "speedscope"), ("json", "firefox"),
                                          ("txt", "folded")])
def test_the_name_of_the_file_chooses_the_format(mixed, tmp_path, ending, name):
    skid("export", "-i", mixed, "-o", tmp_path / f"a.{ending}")
    assert (tmp_path / f"a.{ending}").read_bytes() == export(mixed, name).read_bytes()


@pytest.mark.parametrize("flags, message", [
    (["-f", "pprof", "--label", "a"], "not KEY=VALUE"), (["-f", "pprof", "--label", "pid=1"], "itself"),
    (["-f", "pprof", "--label", "a=1", "--label", "a=2"], "twice"), (["--label", "a=1"], "has no labels"),
    (["-f", "svg"], "pprof firefox speedscope")])
def test_mistakes(flags, message):
    assert message in skid("export", *flags, status=2).stderr
