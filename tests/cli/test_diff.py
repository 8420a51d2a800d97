"""skid diff, on programs and recordings whose change is known."""
import json
import random
import re
import shutil
import struct

import pytest

import stacks
from harness import peer, run, skid, skid_without_root
from stacks import MS, in_turn, write_stacks


def compare(*arguments, **options):
    report = json.loads(skid("diff", "--json", *arguments, **options).stdout)
    return report["total"], {row["symbol"]: row for row in report["rows"]}


@pytest.fixture(scope="module")
def runs(program, tmp_path_factory):
    """One run; then parse three times as fast, in a binary with another name and layout; then all twice as slow."""
    folder = tmp_path_factory.mktemp("diff")
    rebuilt = shutil.copy(program("stages.c", "-DREBUILT", "-O1", "-no-pie"), folder / "stages-2")
    for name, rate, command in (("old", 4000, [program("stages.c"), 3, 3]), ("faster", 3000, [rebuilt, 1, 3]),
                                ("slower", 4000, [program("stages.c"), 6, 6])):
        skid("record", "-e", "cpu-clock", "-F", rate, "-o", folder / name, "--", *command)
    return folder


def test_the_function_that_changed_comes_first_though_its_binary_was_renamed(runs):
    _, rows = compare(runs / "old", runs / "faster")
    assert list(rows)[0] == "parse" and rows["parse"]["dso"] == "stages-2"
    assert rows["parse"]["percent"] == pytest.approx(-67, abs=7) and not rows["parse"]["noise"]
    assert rows["render"]["noise"] and rows["render"]["old"]["samples"]
    assert re.search(r"-\d\d\.\d%  less +parse .*\n(.*\n)*.*% +noise +render ",
                     skid("diff", runs / "old", runs / "faster").stdout)


def test_a_slowdown_of_everything_is_seen_and_fails(runs):
    total, rows = compare(runs / "old", runs / "slower")
    for change in total, rows["parse"], rows["render"]:
        assert change["percent"] == pytest.approx(100, abs=30) and not change["noise"]
    assert "parse +" in skid("diff", "--fail-above", "10%", runs / "old", runs / "slower", status=3).stderr
    skid("diff", "--fail-above", 200, runs / "old", runs / "slower")
    skid("diff", "--fail-above", 0, runs / "old", runs / "faster")


def test_without_root_a_slowdown_in_the_kernel_fails(public_path, program):
    shutil.copy(program("kernel_heavy.c"), public_path / "reads")
    spin = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"
    skid_without_root("record", "-o", "old", "sh", "-c", spin, cwd=public_path)
    account = skid_without_root("record", "-o", "new", "sh", "-c", f"{spin}; ./reads 1", cwd=public_path).stderr
    if "could not be sampled" not in account:
        pytest.skip("any user may sample the kernel here")
    gate = ["diff", "-f", "-q", "--fail-above", 100]
    assert "by time in the kernel" in skid(*gate, "old", "new", cwd=public_path, status=3).stderr
    assert "changed the CPU time by -" in skid("diff", "-f", "new", "old", cwd=public_path).stderr
    skid(*gate, "new", "new", cwd=public_path)
    overview = skid("report", "-f", "-i", "new", cwd=public_path).stdout
    assert re.search(r"s of CPU time and [\d.]+ s in the kernel", overview)


@pytest.mark.parametrize("how", ["delta", "delta-abs", "ratio"])
def test_perfs_figures(runs, how):
    def figures(text):
        return [re.search(rf"([\d.]+)% +([-+\d.]+)%? +stages +\[\.\] {name}$", text, re.M).groups()
                for name in ("parse", "render")]
    arguments = ["diff", "-c", how, runs / "old", runs / "slower"]
    assert figures(skid(*arguments).stdout) == figures(run(peer("perf"), *arguments).stdout)


def test_unrelated_binaries_are_not_paired(runs, program, tmp_path):
    skid("record", "-e", "cpu-clock", "-o", tmp_path / "other", "--", program("call_shapes.c"), 0.1)
    _, rows = compare(runs / "old", tmp_path / "other")
    assert rows["parse"]["dso"] == "stages" and rows["parse"]["percent"] == -100


def random_run(rng, costs, periods):
    """Samples at random moments, so that each function's expected cost is the given one."""
    samples = []
    for name, cost in costs.items():
        at = 0
        while (at := at + rng.expovariate(len(periods) / sum(periods))) < cost:
            samples.append(([name], len(samples) + 1, rng.choice(periods)))
    return samples


@pytest.mark.release_only
@pytest.mark.parametrize("periods", [([10], [10]), ([10], [40]), ([1, 1, 1, 37], [1, 1, 1, 37])],
                         ids=["alike", "other rates", "uneven periods"])
def test_sampling_alone_raises_few_alarms_and_a_real_change_does(tmp_path, periods):
    rng, costs = random.Random(3), {f"f{rank}": 8000 / rank for rank in range(1, 41)}
    for side in 0, 1:
        for index in range(6):
            write_stacks(tmp_path / f"{side}-{index}", random_run(rng, costs, periods[side]))
    reports = [compare("--tolerance", 0, tmp_path / f"0-{old}", tmp_path / f"1-{new}")
               for old in range(6) for new in range(6)]
    assert sum(not all(row["noise"] for row in [total, *rows.values()]) for total, rows in reports) <= 1
    write_stacks(tmp_path / "changed", random_run(rng, {**costs, "f1": 14000}, periods[1]))
    _, rows = compare("--tolerance", 0, tmp_path / "0-0", tmp_path / "changed")
    assert [name for name, row in rows.items() if not row["noise"]] == ["f1"]


def test_real_changes_outrank_larger_noise_and_light_functions_fail_nothing(tmp_path):
    write_stacks(tmp_path / "perf.data.old", in_turn(("main;big", 5000), ("main;small", 100)))
    write_stacks(tmp_path / "perf.data", in_turn(("main;big", 5300), ("main;small", 250), ("main;fresh", 40)))
    _, rows = compare(cwd=tmp_path)
    assert [(name, row["percent"], row["noise"]) for name, row in rows.items()] == \
        [("small", 150, False), ("fresh", None, False), ("big", 6, True)]
    assert skid("diff", "--fail-above", 100, cwd=tmp_path, status=3).stderr.endswith(": small +150.0%\n")
    skid("diff", "--fail-above", 150, cwd=tmp_path)
    assert compare("--children", cwd=tmp_path)[1]["main"]["new"]["period"] == 5590 * MS
    assert "fresh" not in compare("-b", cwd=tmp_path)[1]


def test_noise_is_listed_briefly_and_no_change_is_said(tmp_path):
    recording = write_stacks(tmp_path / "a", in_turn(*((f"main;f{number}", 100) for number in range(25))))
    text = skid("diff", recording, recording).stdout
    assert text.count("noise   f") == 10 and "15 more within noise" in text
    # 2.81 deviations of the difference of two counts of 2,500, and the tolerance of 5%.
    assert "No change is beyond noise, which for the total is 12.9%" in text
    assert skid("diff", "--percent-limit", 0, recording, recording).stdout.count("noise   f") == 25


def test_a_longer_wait_is_charged_to_its_caller_as_blocked(tmp_path):
    files = stacks.waiting(tmp_path / "a"), stacks.waiting(tmp_path / "b", db=1200)
    _, rows = compare(*files)
    assert not rows["wait_db"]["noise"] and rows["wait_db"]["new"]["blocked"] == 1200 * MS and rows["yield"]["noise"]
    assert re.search(r"\+600 ms +0 +\+600 ms +0 +\+100.0%  more +wait_db", skid("diff", *files).stdout)


def test_hostile_names_stay_text(tmp_path):
    recording = stacks.hostile(tmp_path / "a")
    assert set(compare(recording, recording)[1]) == set(stacks.HOSTILE.values())
    for how in "cost", "delta":
        text = skid("diff", "-c", how, recording, recording).stdout
        assert "\x1b" not in text and all(name in text for name in stacks.HOSTILE.values())


def test_what_cannot_be_compared_is_refused(tmp_path):
    good = stacks.small(tmp_path / "good")
    faults = write_stacks(tmp_path / "faults", in_turn(("main", 1)), event="page-faults", config=2)
    cut = tmp_path / "cut"
    cut.write_bytes(good.read_bytes()[:sum(struct.unpack_from("QQ", good.read_bytes(), 40)) - 20])
    for other, message in ((cut, "would pass for a faster"), (faults, "cannot be compared"),
                           (stacks.waiting(tmp_path / "wall"), "cannot be compared"),
                           (write_stacks(tmp_path / "empty", []), "no samples"), (tmp_path / "absent", "absent")):
        assert message in skid("diff", "--fail-above", 5, good, other, status=1).stderr
    for flags in ["--fail-above", "ten"], ["--fail-above", "-1"], ["-c", "wdiff:1,2"], ["-o", 1], ["-s", "cpu"], [good]:
        assert "hint:" in skid("diff", *flags, good, good, status=2).stderr
    assert "the recording itself" in skid("diff", good, good, "-o", good, status=1).stderr
