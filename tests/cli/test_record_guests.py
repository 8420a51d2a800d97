"""What may run only in a guest: system-wide modes, older kernels, and unwinding on arm64."""
import pytest

from guest import Guest, without_root
from recording import complete_share, containing, parse_stacks, route, total

pytestmark = pytest.mark.release_only

STACKS = "skid script -f --no-inline -F ip,sym"
COMMS = "skid script -G -F comm | sort | uniq -c"


def by_comm(result):
    assert result.status == 0, result
    return {line.split()[1]: int(line.split()[0]) for line in result.stdout.splitlines()}


def assert_all_go(result, *functions, at_least=20):
    found = containing(parse_stacks(result.stdout), functions[-1])
    assert total(found) >= at_least, result
    assert {(stack[0], route(stack, functions[0], functions[-1])) for stack in found} == {("_start", functions)}


@pytest.mark.parametrize("kernel", ["amd64-6.1", "amd64-6.12"])
def test_system_wide_modes(tmp_path, kernel):
    guest = Guest(kernel, tmp_path, cpus=2)
    for name in ("early", "late", "other"):
        guest.add_program("known_stack.c", name=name)
    record = "skid record -F 99"
    results = guest.run(
        start="taskset 1 early 1000 >/dev/null 2>&1 & echo $! >early.pid",
        everything=f"{record} -a -- late 1 && {COMMS}",
        stacks=STACKS,
        one_cpu=f"{record} -C 1 -- taskset 2 late 1 && {COMMS}",
        cgroup="mkdir /cg; mount -t cgroup2 none /cg; echo +cpu >/cg/cgroup.subtree_control; mkdir /cg/web; "
               f"{record} -G web -- sh -c 'other 0.3; echo $$ >/cg/web/cgroup.procs; exec late 1' && {COMMS}",
        user=f"su nobody -c 'exec other 1000' >/dev/null 2>&1 & sleep 1; "
             f"{record} -u nobody -- sleep 2; kill $!; {COMMS}",
        stop="kill $(cat early.pid); rm -f perf.data*; sysctl -qw kernel.perf_event_paranoid=2",
        unprivileged=without_root(f"{record} late 1 && {STACKS}"),
        refused=without_root(f"{record} -a true"))
    assert by_comm(results["everything"])["early"] > 30 and by_comm(results["everything"])["late"] > 30
    assert complete_share(results["everything"].stderr) > 95
    assert_all_go(results["stacks"], "main", "outer", "middle", "leaf", at_least=80)
    assert by_comm(results["one_cpu"])["late"] > 30 and "early" not in by_comm(results["one_cpu"])
    assert by_comm(results["cgroup"])["late"] > 30 and not {"early", "other"} & set(by_comm(results["cgroup"]))
    assert set(by_comm(results["user"])) == {"other"}
    assert_all_go(results["unprivileged"], "main", "outer", "middle", "leaf")
    assert results["refused"].status == 1 and "perf_event_paranoid" in results["refused"].stderr


def test_unwinding_on_arm64(tmp_path):
    guest = Guest("arm64", tmp_path)
    guest.add_program("known_stack.c", "-mbranch-protection=standard")
    guest.add_program("recursion.c", "-fomit-frame-pointer")
    guest.add_program("awkward_frames.c")
    guest.add_program("plugin.c", "-shared", "-fPIC")
    results = guest.run(
        signed=f"skid record known_stack 0.1 && {STACKS}",
        deep=f"skid record recursion 200 0.1 && {STACKS}",
        awkward=f"skid record -F 4000 awkward_frames /usr/bin/plugin 0.05 && {STACKS}")
    assert "samples of cycles" in results["signed"].stderr
    assert_all_go(results["signed"], "main", "outer", "middle", "leaf")
    assert_all_go(results["deep"], "main", "via_a", *["recurse"] * 200, "leaf_a")
    for functions in (["in_vdso"], ["through_plt", "strlen@plt"], ["realigned"], ["ends_in_a_call", "never_returns"],
                      ["in_library", "plugin_run", "plugin_leaf"], ["interrupted", "__kernel_rt_sigreturn", "handler"]):
        assert_all_go(results["awkward"], "main", *functions, at_least=10)
    assert complete_share(results["awkward"].stderr) >= 99
