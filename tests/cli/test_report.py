"""skid report and skid export, against perf and against a program whose shape is known."""
import json
import shutil

import pytest
from harness import peer, run, skid


def record(path, *command, options=("-e", "cpu-clock:u", "-F", 2000, "-g", "--sample-cpu")):
    run(peer("perf"), "record", "--no-bpf-event", "-N", "-o", path, *options, "--", *command)
    return path


@pytest.fixture(scope="module")
def shapes(program):
    return program("call_shapes.c", "-fno-omit-frame-pointer")


@pytest.fixture(scope="module")
def recording(shapes, tmp_path_factory):
    return record(tmp_path_factory.mktemp("report") / "perf.data", shapes)


def body(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip() and not line.startswith("#")]


def rows(recording, *options):
    return json.loads(skid("report", "-i", recording, "--json", *options).stdout)["events"][0]["rows"]


@pytest.mark.parametrize("keys", ["comm", "dso", "pid", "cpu", "comm,dso"])
def test_totals_equal_perfs(recording, keys):
    options = ["report", "-i", recording, "--stdio", "--no-children", "-g", "none", "-n", "-s", keys]
    assert sorted(body(skid(*options).stdout)) == sorted(body(run(peer("perf"), *options).stdout))


@pytest.mark.parametrize("graph", ["graph,10,callee", "graph,10,caller", "flat,10", "folded,10,count"])
def test_call_graphs_equal_perfs(recording, graph):
    options = ["report", "-i", recording, "--stdio", "--no-children", "--no-inline", "--percent-limit", 20, "-g", graph]
    ours = body(skid(*options).stdout)
    assert any("recurse" in line for line in ours)
    assert ours == body(run(peer("perf"), *options).stdout)


def test_recursion_counts_once(recording):
    total = {row["symbol"]: row["children_samples"] for row in rows(recording, "-s", "sym")}
    assert total["recurse"] < total["heavy"]
    assert total["recurse"] + total["heavy"] <= total["main"]


def test_percentages_are_of_all_samples_unless_relative(shapes, tmp_path):
    other = shutil.copy(shapes, tmp_path / "other")
    both = record(tmp_path / "perf.data", "sh", "-c", f"{shapes}; {other}")
    options = ["-s", "comm", "--comms", "other"]
    assert 10 < rows(both, *options)[0]["percent"] < 90
    assert rows(both, *options, "--percentage", "relative")[0]["percent"] == 100


@pytest.mark.parametrize("command", [["report"], ["report", "--stdio"], ["export"]])
def test_output_is_the_same_for_any_thread_count(recording, command):
    assert len({skid(*command, "-i", recording, "-j", jobs).stdout for jobs in (1, 2, 7)}) == 1


@pytest.mark.parametrize("width", [20, 60, 100])
def test_overview_fits(recording, width):
    lines = skid("report", "-i", recording, env={"COLUMNS": str(width), "LC_ALL": "C.UTF-8"}).stdout.splitlines()
    assert len(lines) < 50 and max(map(len, lines)) <= width
    assert width < 100 or any("heavy › spin" in line for line in lines)


def test_folded_weights_are_periods_and_names_stay_text(shapes, tmp_path):
    hostile = shutil.copy(shapes, tmp_path / "a;b\n\x1b[1m")
    faults = record(tmp_path / "perf.data", hostile, options=("-e", "page-faults:u", "-F", 1000, "-g"))
    periods = list(map(int, run(peer("perf"), "script", "-i", faults, "-G", "-F", "period").stdout.split()))
    lines = skid("export", "-f", "folded", "-i", faults).stdout.splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == sum(periods) > len(periods)
    assert all(line.startswith(r"a:b\x0a\x1b[1m;") for line in lines)


@pytest.mark.parametrize("key, advice", [("symbl", "'symbol'"), ("mispredict", "record with -b"), ("weight", "-W")])
def test_unusable_keys_are_refused_with_advice(recording, key, advice):
    assert advice in skid("report", "-i", recording, "-s", key, status=1).stderr


def test_stats_count_what_a_filter_dropped(recording):
    samples = sum(row["samples"] for row in rows(recording, "-s", "comm"))
    assert f"kept {samples}, filtered 0," in skid("report", "-i", recording, "--stats").stdout
    assert f"kept 0, filtered {samples}," in skid("report", "-i", recording, "--stats", "--filter", "period < 1").stdout


def test_lines_divide_a_function(recording):
    by_function = {row["symbol"]: row["samples"] for row in rows(recording, "-s", "sym")}
    lines = [row for row in rows(recording, "-s", "sym,srcline") if row["symbol"] == "spin"]
    assert all("call_shapes.c:" in row["srcline"] for row in lines)
    assert sum(row["samples"] for row in lines) == by_function["spin"]


def nesting(text):
    """Each row with the column at which its share ends. Widths differ, since perf also measures hidden rows."""
    return [(line.index("%"), line.split()) for line in text.splitlines() if "%" in line and line[0] != "#"]


@pytest.mark.parametrize("options", [["-s", "comm,dso,sym"], ["-n", "-s", "pid,sym"], ["-s", "{comm,dso},sym"],
                                     ["-s", "dso,sym", "--percent-limit", 90]])
def test_hierarchy_has_perfs_text(recording, options):
    arguments = ["report", "--stdio", "-H", "-g", "none", "--no-inline", "--percent-limit", 4, "-i", recording,
                 *options]
    ours, theirs = skid(*arguments).stdout, run(peer("perf"), *arguments).stdout
    assert len(nesting(ours)) > 1 and sorted(nesting(ours)) == sorted(nesting(theirs))
    assert [line for line in theirs.splitlines() if "Overhead" in line][0] in ours.splitlines()


def test_hierarchy_levels_add_up(recording):
    lines = nesting(skid("report", "-H", "-g", "none", "-n", "-s", "cpu,sym", "-i", recording).stdout)
    left = 0
    for column, words in lines:
        is_top = column == lines[0][0]
        assert is_top == (left == 0)
        left += int(words[1]) if is_top else -int(words[1])
    assert lines and left == 0
    assert "--hierarchy and --json" in skid("report", "-H", "--json", status=2).stderr


@pytest.mark.parametrize("order", ["caller", "callee"])
def test_json_has_the_call_graph_on_request(recording, order):
    options = ["--no-children", "--no-inline", "-s", "sym", "-g", f"folded,0,count,{order}"]
    top = rows(recording, *options)[0]
    paths, counts = [], {}
    for call in top["calls"]:
        paths.append(("" if call["parent"] is None else paths[call["parent"]] + ";") + call["symbol"])
        if call["self_samples"]:
            counts[paths[-1]] = call["self_samples"]
    assert sum(counts.values()) == top["samples"]
    assert all(path.split(";")[-(order == "caller")] == top["symbol"] for path in counts)
    text = skid("report", "-i", recording, "-q", *options).stdout.split("%")[1]
    assert sorted(counts.values()) == sorted(int(line.split()[0]) for line in text.splitlines() if line[:1].isdigit())
    assert "calls" not in rows(recording)[0]
