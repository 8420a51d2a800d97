"""skid stat: on this machine, against PMU models, and in guests."""
import json
import re
import signal
import subprocess

import pytest

from guest import Guest, without_root
from harness import SKID, needs_root, skid, skid_without_root
from machines import counts, machine, modelled, write_tree


@pytest.mark.parametrize("script, status", [("exit 3", 3), ("kill -SEGV $$", 139)])
def test_the_exit_status_is_the_commands(script, status):
    assert "task-clock" in skid("stat", "sh", "-c", script, status=status).stderr


def test_a_failed_start_keeps_the_output_file(tmp_path):
    (tmp_path / "kept").write_text("earlier")
    assert "cannot run" in skid("stat", "-o", tmp_path / "kept", tmp_path / "missing", status=127).stderr
    skid("stat", "-o", tmp_path / "kept", tmp_path / "kept", status=126)
    assert (tmp_path / "kept").read_text() == "earlier"


def test_switches_without_root_are_true(public_path, program):
    result = skid_without_root("stat", "-x;", "-e", "cs", program("counted_calls.c"), 50, cwd=public_path)
    assert int(counts(result.stderr)["cs"][0]) >= 50


@needs_root
def test_probes_and_tracepoints_follow_threads_and_children(program):
    path = program("counted_calls.c")
    events = [f"uprobe:{path}:counted", f"uretprobe:{path}:counted", "uprobe:libc:getppid"]
    found = counts(skid("stat", "-x;", "-r2", "-e", ",".join(events) + ",syscalls:sys_enter_getpp*", path, 7).stderr)
    assert {name: fields[0] for name, fields in found.items()} == dict.fromkeys(
        events + ["syscalls:sys_enter_getppid"], "21")
    assert counts(skid("stat", "-x;", "-i", "-e", events[0], path, 7).stderr)[events[0]][0] == "7"
    assert "skid_" not in skid("list", "tracepoint").stdout
    assert "did you mean 'counted'" in skid("stat", "-e", f"uprobe:{path}:countd", "true", status=2).stderr


@needs_root
def test_a_tracepoint_filter():
    options = ["stat", "-x;", "-e", "syscalls:sys_enter_write", "--filter"]
    result = skid(*options, "count == 3", "sh", "-c", "echo ab; echo abc; echo cd")
    assert counts(result.stderr)["syscalls:sys_enter_write"][0] == "2"
    assert "fd buf count" in skid(*options, "size == 3", "true", status=1).stderr


def test_layouts(tmp_path):
    assert re.search(r"\(3 runs\).*task-clock.*CPUs utilized +\( \+- .*\+- .* seconds time elapsed",
                     skid("stat", "-r3", "true").stderr, re.S)
    stderr = skid("stat", "-j", "-I50", "-e", "task-clock", "sleep", "0.5").stderr
    lines = [json.loads(line) for line in stderr.splitlines()]
    assert len(lines) >= 2 and lines[0]["interval"] >= 0.05 and lines[0]["unit"] == "msec"
    for _ in range(2):
        skid("stat", "-x,", "-o", tmp_path / "out", "--append", "-e", "faults/name='a,b'/", "true")
    assert (tmp_path / "out").read_text().count(',,"a,b",') == 2


def test_a_delay_and_a_timeout():
    assert "<not counted>" in skid("stat", "-D", "20000", "-e", "faults", "true").stderr
    skid("stat", "--timeout", "50", "sleep", "100", timeout=20)


def test_attaching_ends_with_the_target_or_a_signal():
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            command = [SKID, "stat", "-x;", "-I20", "--per-thread", "-e", "task-clock", "-p", str(busy.pid)]
            for stop in (lambda: stat.send_signal(signal.SIGINT), busy.kill):
                with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as stat:
                    assert stat.stderr.readline().split(";")[1] == f"sh-{busy.pid}"
                    stop()
                    stat.communicate(timeout=30)
                    assert stat.returncode == 0
        finally:
            busy.kill()


@pytest.mark.parametrize("name", ["intel", "hybrid"])
@pytest.mark.parametrize("share", [100, 40])
def test_counts_are_scaled_once(tmp_path, name, share):
    env = dict(machine(tmp_path, name), PMU_MODEL_SHARE=str(share))
    events = "{cycles,instructions},branches,branch-misses"
    found = counts(modelled("stat", "-x;", "-e", events, "true", env=env).stderr)
    assert (found["cycles"][0], float(found["cycles"][4])) == ("1000000", share)
    assert found["instructions"][5:] == ["2.00", "insn per cycle"] and found["branch-misses"][5] == "120.00"


def test_hybrid_cores_apart_and_events_that_never_ran(tmp_path):
    env = machine(tmp_path, "hybrid")
    found = counts(modelled("stat", "-x;", "--no-merge", "-e", "cycles", "true", env=env).stderr)
    assert {name: fields[0] for name, fields in found.items()} == {"cpu_core/cycles/": "750000",
                                                                   "cpu_atom/cycles/": "250000"}
    assert "<not counted>" in modelled("stat", "-e", "cycles", "true", env=dict(env, PMU_MODEL_SHARE="0")).stderr


def test_a_weak_group_is_split(tmp_path):
    env = machine(tmp_path, "intel")
    found = counts(modelled("stat", "-x;", "-e", "{r1,r2,r3,r4,r5,r6,r7}:W", "true", env=env).stderr)
    assert [fields[0] for fields in found.values()] == [f"{n}000000" for n in range(2, 9)]


def test_metrics(tmp_path):
    env = machine(tmp_path, "intel")
    stderr = modelled("stat", "--topdown", "true", env=env).stderr
    assert "cpu/slots/" in stderr and re.search(r"24.7 % +tma_retiring", stderr)
    write_tree(tmp_path / "json", {"m.json": json.dumps([
        dict(EventName="X.Y", EventCode="0x07"),
        dict(MetricName="ipc", MetricExpr="instructions / cycles", MetricGroup="G;H"),
        dict(MetricName="mix", MetricGroup="H", ScaleUnit="100%",
             MetricExpr="(absent if #smt_on else max(X.Y, 1) - cpu@event\\=3@) / 1e6 / -ipc + 2 * 3"),
        dict(MetricName="intel", ParentCategory="p", Level=2, Formula="100 * a / b", UnitOfMeasure="percent",
             Events=[dict(Name="X.Y:u0x1", Alias="a"), dict(Name="X.Y", Alias="b")]),
        dict(MetricName="same", MetricExpr="X.Y / r7"),
        dict(MetricName="loop", MetricExpr="pool"), dict(MetricName="pool", MetricExpr="pool2"),
        dict(MetricName="pool2", MetricExpr="pool")])})
    options = ["stat", "-j", "--metric-only", "--events-dir", tmp_path / "json", "-M"]
    lines = map(json.loads, modelled(*options, "h,TopdownL2", "true", env=env).stderr.splitlines())
    assert {line["metric-unit"]: float(line["metric-value"]) for line in lines} == {
        "ipc": 2, "%  mix": 400, "%  intel": 3300}
    stderr = modelled("stat", "-x;", "--events-dir", tmp_path / "json", "-M", "same", "true", env=env).stderr
    assert list(counts(stderr)) == ["X.Y", ""] and "1.000;same" in stderr
    assert "refers to itself" in modelled(*options, "loop", "true", env=env, status=2).stderr


@pytest.mark.release_only
def test_a_real_pmu_driver(tmp_path):
    guest = Guest("arm64", tmp_path)
    guest.add_program("counted_loop.c")
    group = "skid stat -x';' -e '{instructions,cycles}:u' counted_loop "
    many = ",".join(f"instructions/name=i{n}/u" for n in range(12))
    results = guest.run(fixed_layout="sysctl kernel.randomize_va_space=0",
                        short=group + "1000000", long=group + "3000000",
                        shared=f"skid stat -x';' -e {many} counted_loop 200000000",
                        crowded=f"skid stat -e '{{{many}}}' true", idle="skid explain --try -e cycles:I",
                        sampled="skid record -e cycles:u counted_loop 200000000 && skid export -f folded")
    short, long = (counts(results[name].stderr) for name in ("short", "long"))
    assert int(long["instructions:u"][0]) - int(short["instructions:u"][0]) == 4000000
    assert long["instructions:u"][3] == long["cycles:u"][3]
    shared = counts(results["shared"].stderr).values()
    assert len(shared) == 12
    assert all(float(fields[4]) < 90 and int(fields[0]) == pytest.approx(4e8, rel=0.05) for fields in shared)
    assert "does not fit" in results["crowded"].stderr and "idle" in results["idle"].stderr
    stacks = [line for line in results["sampled"].stdout.splitlines() if ";inner" in line]
    assert stacks and all(re.search(r";_start;.*;main;outer;inner", line) for line in stacks), results["sampled"]


@pytest.mark.release_only
def test_whole_cpus_cgroups_and_kprobes(tmp_path):
    guest = Guest("amd64-6.1", tmp_path, cpus=2)
    guest.add_program("counted_calls.c")
    stat = "skid stat -x';' -e syscalls:sys_enter_getppid"
    results = guest.run(
        kprobe="skid stat -x';' -e kprobe:__x64_sys_getppid,kretprobe:__x64_sys_getppid counted_calls 5",
        typo="skid stat -e kprobe:vfs_raed true",
        per_cpu=f"{stat} -a -A taskset 2 counted_calls 5", other_cpu=f"{stat} -C0 taskset 2 counted_calls 5",
        socket=f"{stat} -a --per-socket counted_calls 5", core=f"{stat} -a --per-core taskset 1 counted_calls 5",
        bare_cgroup=f"mount -t cgroup2 none /sys/fs/cgroup; mkdir /sys/fs/cgroup/a; {stat} -G a true",
        cgroup="echo +pids >/sys/fs/cgroup/cgroup.subtree_control; "
               f"{stat} -G a sh -c 'counted_calls 9; echo $$ >/sys/fs/cgroup/a/cgroup.procs; exec counted_calls 5'",
        forbidden="sysctl kernel.perf_event_paranoid=3; " + without_root("skid stat true"),
        denied="sysctl kernel.perf_event_paranoid=2; " + without_root("skid stat -a true"),
        descriptors="ulimit -n 12; " + without_root("skid stat -e " + ",".join(["faults"] * 20) + " true"))

    def columns(name, count):
        return [line.split(";")[:count] for line in results[name].stderr.splitlines()]

    assert columns("kprobe", 1) == [["15"], ["15"]] and "did you mean 'vfs_read'" in results["typo"].stderr
    assert columns("per_cpu", 2) == [["CPU0", "0"], ["CPU1", "15"]] and columns("other_cpu", 1) == [["0"]]
    assert columns("socket", 3) == [["S0", "2", "15"]]
    assert columns("core", 3) == [["S0-D0-C0", "1", "15"], ["S0-D0-C1", "1", "0"]]
    assert results["bare_cgroup"].status == 1 and "subtree_control" in results["bare_cgroup"].stderr
    assert columns("cgroup", 4) == [["15", "", "syscalls:sys_enter_getppid", "a"]]
    assert "paranoid is 3" in results["forbidden"].stderr and "whole CPUs" in results["denied"].stderr
    assert "hard limit on open files is 12" in results["descriptors"].stderr
