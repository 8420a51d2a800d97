"""Recording branch records with hardware, which only models supply, and LBR call stacks without it."""
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import SKID, needs_root, peer, run, skid, skid_without_root
from machines import MACHINES, machine, modelled
from recording import containing, lost_in, record, route, stacks_of, total

WRITE = "syscalls:sys_enter_write"
NEVER = "1000000000000"  # The models' own samples have no branches, so none may be taken.
TYPES = dict(u="USER", k="KERNEL", hv="HV", any="ANY", any_call="ANY_CALL", any_ret="ANY_RETURN", ind_call="IND_CALL",
             abort_tx="ABORT_TX", in_tx="IN_TX", no_tx="NO_TX", cond="COND", stack="CALL_STACK", ind_jmp="IND_JUMP",
             call="CALL", no_flags="NO_FLAGS", no_cycles="NO_CYCLES", save_type="TYPE_SAVE", hw_index="HW_INDEX",
             priv="PRIV_SAVE", counter="COUNTERS")
without_lbr = pytest.mark.skipif(any(Path("/sys/bus/event_source/devices").glob("*/caps/branches")),
                                 reason="this machine has branch records")


def with_branches(folder, name):
    cores = MACHINES[name.split("_")[-1]]
    return machine(folder, name, **{pmu: dict(tree, caps=dict(tree.get("caps", {}), branches=16))
                                    for pmu, tree in cores.items() if pmu.startswith(("cpu", "arm"))})


def recorded_types(folder):
    text = skid("evlist", "-v", "-i", folder / "perf.data").stdout
    return [set(types.split("|")) for types in re.findall(r"branch_sample_type: ([\w|]+)", text)]


@pytest.mark.parametrize("name", TYPES)
def test_every_filter_name(tmp_path, name):
    modelled("record", "-c", NEVER, "-j", name.upper(), "true", cwd=tmp_path, env=with_branches(tmp_path, "intel"))
    assert recorded_types(tmp_path) == [{TYPES[name]} | ({"ANY"} if name in ("u", "k", "hv") else set())]


@pytest.mark.parametrize("name, flags, types", [
    ("intel", "-b", "ANY"), ("hybrid", "-j any_call,u", "ANY_CALL USER"),
    ("lbrv2_amd", "-j cond -j u,cond", "COND USER"),
    ("intel", "-e cpu/event=0xc4,branch_type=any_ret/ -b", "ANY_RETURN"), ("brbe_arm", "-b", "ANY"),
    ("brs_amd", "-e cpu/event=0xc4/ -b", "ANY"),
    ("intel", "--call-graph lbr", "USER CALL_STACK NO_FLAGS NO_CYCLES HW_INDEX"),
    ("intel", "-e cpu/event=0x3c,call-graph=lbr/", "USER CALL_STACK NO_FLAGS NO_CYCLES HW_INDEX")])
def test_what_each_pmu_accepts(tmp_path, name, flags, types):
    modelled("record", "-c", NEVER, *flags.split(), "true", cwd=tmp_path, env=with_branches(tmp_path, name))
    assert recorded_types(tmp_path) == [set(types.split())] * (2 if name == "hybrid" else 1)


@pytest.mark.parametrize("name, flags, cause", [
    ("intel", "-j stack,cond", "either a call stack or branches"), ("nehalem_intel", "--call-graph lbr", "Haswell"),
    ("lbrv2_amd", "--call-graph lbr", "AMD's branch records lack"), ("lbrv2_amd", "-j any,in_tx", "lack the types"),
    ("lbrv2_amd", "-e cycles:p -b", "IBS cannot"), ("brs_amd", "-b", "branch-brs"),
    ("brbe_arm", "--call-graph lbr", "BRBE lacks"), ("brbe_arm", "-j any,counter", "BRBE lacks")])
def test_each_limit_is_explained(tmp_path, name, flags, cause):
    env = with_branches(tmp_path, name)
    assert cause in modelled("record", *flags.split(), "true", cwd=tmp_path, env=env, status=None).stderr
    assert not (tmp_path / "perf.data").exists()


def test_branches_and_a_call_stack_do_not_share_lbr(tmp_path):
    env = with_branches(tmp_path, "intel")
    result = modelled("record", "-c", NEVER, "-b", "--call-graph", "lbr", "true", cwd=tmp_path, env=env)
    assert "CFI" in result.stderr and recorded_types(tmp_path) == [{"ANY"}]


def callers_of_inner(folder):
    stacks = containing(stacks_of(folder), "inner")
    assert {route(stack, "main", "inner") for stack in stacks} <= {("main", "outer", "inner")}
    return total(stacks)


@needs_root
@without_lbr
@pytest.mark.parametrize("flags", ["--call-graph=lbr", "-b"])
def test_a_tracepoint_has_callers_without_lbr(tmp_path, program, flags):
    account = record(tmp_path, "-e", WRITE, flags, program("writes.c"), "50")
    assert "CFI unwinding" in account and "no LBR" in account and callers_of_inner(tmp_path) == 50


@without_lbr
def test_so_do_other_events_without_root(public_path, program):
    result = skid_without_root("record", "-e", "page-faults", "-c1", "--call-graph", "lbr", program("writes.c"), "50",
                               cwd=public_path)
    assert "CFI unwinding" in result.stderr and callers_of_inner(public_path) >= max(50 - lost_in(result.stderr), 1)
    result = skid_without_root("record", "--call-graph", "lbr", program("known_stack.c"), cwd=public_path)
    assert "CFI unwinding" in result.stderr and total(containing(stacks_of(public_path), "middle")) > 10


@needs_root
@without_lbr
@pytest.mark.parametrize("name, events, cause", [
    ("intel", WRITE, "bpf_get_branch_snapshot needs Intel's LBR or AMD's LbrExtV2 (No such file"),
    ("lbrv2_amd", WRITE, "refuses to keep call stacks"), ("intel", f"{{{WRITE},dummy}}", "in a group")])
def test_so_does_one_whose_snapshots_fail(tmp_path, program, name, events, cause):
    result = modelled("record", "-e", events, "--call-graph", "lbr", program("writes.c"), "50", cwd=tmp_path,
                      env=with_branches(tmp_path, name))
    assert cause in result.stderr and callers_of_inner(tmp_path) == 50


@pytest.fixture
def snapshots(tmp_path, program):
    """A program without frame pointers, and a machine whose LBR always holds its two calls."""
    binary = program("writes.c", "-no-pie")
    code = run("objdump", "-d", "--no-show-raw-insn", binary).stdout
    calls = re.findall(r"(\w+):\s+call\s+(\w+) <(?:inner|outer)", code)
    calls.sort(key=lambda call: call[1])
    env = dict(with_branches(tmp_path, "intel"), SNAPSHOT_MODEL=" ".join(sum(calls, ())))
    return binary, env, [f"0x{source}/0x{target}" for source, target in calls]


@needs_root
@without_lbr
@pytest.mark.parametrize("event", [WRITE, "page-faults/period=1/"])
def test_snapshots_give_call_stacks(tmp_path, snapshots, event):
    binary, env, _ = snapshots
    result = modelled("record", "-e", event, "--call-graph", "lbr", "sh", "-c", f"{binary} 200 & {binary} 200; wait",
                      cwd=tmp_path, env=env)
    # A task that moves to another CPU in the middle of a hit loses that snapshot.
    missed = sum(map(int, re.findall(r"(\d+) samples have no branch records", result.stderr)))
    assert "CFI" not in result.stderr and missed < 10
    assert callers_of_inner(tmp_path) >= 400 - missed
    theirs = run(peer("perf"), "script", "-F", "ip,sym", "--no-inline", cwd=tmp_path).stdout
    assert len(re.findall(r"inner\n.* outer\n.* main\n", theirs)) >= 400 - missed


@needs_root
@without_lbr
def test_each_hit_gets_its_own_snapshot_or_none(tmp_path, snapshots):
    binary, env, calls = snapshots
    result = modelled("record", "-e", WRITE, "-b", "taskset", "-c", "0", binary, "300", cwd=tmp_path,
                      env=dict(env, SNAPSHOT_MODEL_LOSES="1"))
    lines = skid("script", "-F", "brstack", cwd=tmp_path).stdout.splitlines()
    kept = [line.split() for line in lines if line.strip()]
    assert len(lines) == 300 and 50 < len(kept) < 250
    assert f"{300 - len(kept)} samples have no branch records" in result.stderr
    assert all(["/".join(entry.split("/")[:2]) for entry in entries] == calls for entries in kept)
    assert max(Counter(entries[0].split("/")[5] for entries in kept).values()) == 1


@needs_root
@without_lbr
def test_other_users_of_the_tracepoint_see_every_hit(tmp_path, snapshots):
    binary, env, _ = snapshots
    inner = [SKID, "record", "-o", "inner.data", "-e", WRITE, binary, "100"]
    modelled("record", "-i", "-e", WRITE, "-b", "env", "-u", "SYSFS_PATH", *inner, cwd=tmp_path, env=env)
    assert len(skid("script", "-i", "inner.data", "-F", "tid", cwd=tmp_path).stdout.split()) == 100
