"""Stacks of programs whose true stacks are known."""
import platform
import re
import subprocess
import time
from collections import Counter

import pytest

from harness import SKID, compile_go, needs_root, run, skid, skid_without_root
from recording import complete_share, containing, record, route, samples_in, stacks_of, total


def assert_all_go(stacks, *functions, at_least=50, root="_start"):
    """Every stack with the last function reaches the root, through exactly these."""
    found = containing(stacks, functions[-1])
    assert total(found) >= at_least, stacks
    for stack in found:
        assert re.fullmatch(root, stack[0]), stack
        assert route(stack, functions[0], functions[-1]) == functions


def test_s1_no_frame_is_invented_under_memcmp(tmp_path, program):
    record(tmp_path, program("string_map.cc"))
    stacks = stacks_of(tmp_path)
    in_memcmp = [stack for stack in stacks if "memcmp" in stack[-1]]
    assert sum(stacks[stack] for stack in in_memcmp) > 30
    assert_all_go(stacks, "main", "count_words", at_least=200)
    assert all("count_words" in stack and "[unknown]" not in stack for stack in in_memcmp)


@pytest.mark.parametrize("depth", [50, 200])
def test_s2_recursion_is_complete(tmp_path, program, depth):
    record(tmp_path, program("recursion.c"), depth)
    assert_all_go(stacks_of(tmp_path), "main", "via_a", *["recurse"] * depth, "leaf_a", at_least=200)


def test_s2_a_stack_deeper_than_the_copy_is_joined_or_marked_and_counted(tmp_path, program):
    account = record(tmp_path, program("recursion.c"), 2000, 1)
    stacks = stacks_of(tmp_path)
    cut = containing(stacks, "[truncated]")
    assert all(stack[0] == "[truncated]" for stack in cut)
    assert_all_go(stacks - cut, "main", "via_a", *["recurse"] * 2000, "leaf_a", at_least=500)
    assert complete_share(account) == 1000 * total(stacks - cut) // total(stacks) / 10
    reasons = re.search(r"% complete(.*)", account).group(1)
    assert sum(map(int, re.findall(r"\d+", reasons))) == total(cut)
    assert "deeper than the stack copy" in reasons


def test_a_stalled_recorder_loses_no_sample_and_no_frame(tmp_path, program):
    """Its output blocks for longer than a ring lasts, so the stack copies that it had borrowed must be moved."""
    with subprocess.Popen([SKID, "record", "-F", "2000", "-o", "-", program("recursion.c"), "200", "2"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        time.sleep(2)
        recording, account = recorder.communicate()
    (tmp_path / "perf.data").write_bytes(recording)
    assert "lost 0," in account.decode()
    assert_all_go(stacks_of(tmp_path), "main", "via_a", *["recurse"] * 200, "leaf_a", at_least=2000)


def test_a_stack_too_long_for_a_record_is_marked(tmp_path, program):
    record(tmp_path, program("recursion.c"), 20000)
    deep = containing(stacks_of(tmp_path), "leaf_a")
    assert total(deep) > 200
    assert all(stack[0] == "[truncated]" and set(stack[1:stack.index("leaf_a")]) == {"recurse"} for stack in deep)


@pytest.mark.parametrize("turn", [0.00005, 0.0007, 0.004, 0.05])
def test_joining_never_takes_the_callers_of_another_route(tmp_path, program, turn):
    record(tmp_path, program("recursion.c"), 600, 0.6, turn)
    stacks = stacks_of(tmp_path)
    assert total(containing(stacks, "leaf_a")) > 100 and total(containing(stacks, "leaf_b")) > 100
    assert not containing(containing(stacks, "via_a"), "leaf_b")
    assert not containing(containing(stacks, "via_b"), "leaf_a")


def test_a_rare_route_is_not_charged_to_the_usual_one(tmp_path, program):
    """Its first samples come before any read has shown it, so their joins must be undone."""
    account = record(tmp_path, program("recursion.c"), 600, 2, 0.005, 0.0002)
    stacks = stacks_of(tmp_path)
    rare = containing(stacks, "leaf_b")
    assert total(rare) > 40
    assert not containing(rare, "via_a")
    assert complete_share(account) == 1000 * total(stacks - containing(stacks, "[truncated]")) // total(stacks) / 10


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Go's tables are used only on x86-64")
def test_stripped_go_is_followed_from_the_system_stack_and_the_vdso(tmp_path):
    compile_go(tmp_path, """package main
import "time"
type node struct{ a, b *node }
func tree(depth int) *node { if depth == 0 { return nil }; return &node{tree(depth-1), tree(depth-1)} }
//go:noinline
func clock() { for i := 0; i < 3000000; i++ { time.Now() } }
var kept *node
func main() { for i := 0; i < 4; i++ { kept = tree(20) }; clock() }
""", "-s -w")
    (tmp_path / "run").write_text("#!/bin/sh\n./a\n")
    record(tmp_path, "sh", "run")
    stacks = stacks_of(tmp_path)
    assert total(containing(stacks, "[truncated]")) < total(stacks) / 10
    reading_time = containing(stacks, "time.now")
    assert total(containing(reading_time, "main.clock")) > 0.8 * total(reading_time) > 20
    marking = containing(stacks, "runtime.gcDrain")
    assert total(marking) > 10
    whole = marking - containing(marking, "[truncated]")
    assert {stack[:3] for stack in whole} == {("runtime.goexit", "runtime.gcBgMarkWorker", "runtime.systemstack")}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Go's tables are used only on x86-64")
def test_go_keeps_the_function_that_switches_stacks(tmp_path):
    compile_go(tmp_path, """package main
import "runtime"
var stats runtime.MemStats
func main() { runtime.GOMAXPROCS(1); for i := 0; i < 100000; i++ { runtime.ReadMemStats(&stats) } }
""", "-s -w")
    record(tmp_path, "-F", "4999", "./a")
    stacks = stacks_of(tmp_path)
    for passed, caller in (("runtime.readmemstats_m", "runtime.ReadMemStats"),
                           ("runtime.stopTheWorldWithSema", "runtime.stopTheWorld")):
        running = containing(stacks, passed)
        whole = running - containing(running, "[truncated]")
        assert total(whole) > 0.8 * total(running) > 0
        assert all(stack[stack.index("runtime.systemstack") - 1].startswith(caller) for stack in whole)


@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go_keeps_the_callers_of_a_half_made_frame(tmp_path, flags):
    compile_go(tmp_path, 'package main\nimport ("math/rand"; "sort")\n'
                         "func main() { for i := 0; i < 20; i++ { sort.Ints(rand.Perm(200000)) } }\n", flags)
    record(tmp_path, "./a")
    stacks = stacks_of(tmp_path)
    in_partition = containing(stacks, "sort.partition")
    assert sum(count for stack, count in in_partition.items() if stack[0].startswith("runtime.goexit")) > 50
    comparing = Counter({stack: count for stack, count in stacks.items() if stack[-1].endswith("Less")})
    assert not [stack for stack in comparing if stack[-2] == "sort.pdqsort" and comparing[stack] > 3]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ()),
    ("gcc", ("-static",)),
    ("gcc", ("-no-pie", "-fno-omit-frame-pointer")),
    ("gcc", ("-fno-asynchronous-unwind-tables",)),  # Only .debug_frame.
    ("gcc", ("-fno-asynchronous-unwind-tables", "-g0", "-fno-omit-frame-pointer")),  # No CFI at all.
    ("clang", ("-fuse-ld=lld",)),
])
def test_s3_a_leaf_without_a_frame_keeps_its_caller(tmp_path, program, compiler, flags):
    record(tmp_path, program("known_stack.c", *flags, compiler=compiler))
    assert_all_go(stacks_of(tmp_path), "main", "outer", "middle", "leaf", at_least=200)


def test_code_with_neither_cfi_nor_frame_pointers_is_cut_and_not_guessed(tmp_path, program):
    account = record(tmp_path, program("recursion.c", "-fno-asynchronous-unwind-tables", "-g0"), 3)
    truth = ("main", "via_a", "recurse", "recurse", "recurse", "leaf_a")
    found = containing(stacks_of(tmp_path), "leaf_a")
    assert total(found) > 200
    for stack in found:
        known = stack[1:stack.index("leaf_a") + 1]
        assert stack[0] == "[truncated]" and known == truth[-len(known):]
    assert "neither CFI nor frame pointers" in account and "-fasynchronous-unwind-tables" in account


@pytest.mark.threads
def test_threads_and_children_reach_their_own_roots(tmp_path, program):
    binary = program("known_stack.c")
    record(tmp_path, "sh", "-c", f"{binary} 0.15 2 & {binary} 0.15; wait")
    stacks = stacks_of(tmp_path)
    in_main = containing(stacks, "main")
    assert_all_go(in_main, "main", "outer", "middle", "leaf", at_least=200)
    assert_all_go(stacks - in_main, "start_thread", "outer", "middle", "leaf", at_least=200, root=".*clone3?")


@pytest.mark.release_only
def test_s4_short_processes_have_stacks_from_their_first_sample(tmp_path):
    for number in range(30):
        (tmp_path / f"f{number}.c").write_text(f'#include <stdio.h>\nint f{number}(void) {{ return puts(""); }}\n')
    (tmp_path / "Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    account = record(tmp_path, "-F", 4000, "make", "-s", "-j4", "CC=gcc")
    assert samples_in(account) > 500
    assert complete_share(account) >= 99
    assert (tmp_path / "perf.data").stat().st_size < 4e6
    assert "cc1" in skid("report", "--stdio", "--sort", "comm", "-g", "none", cwd=tmp_path).stdout


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_s5_vdso_signals_and_loaded_libraries(tmp_path, program, linker):
    record(tmp_path, "-F", 4000, program("awkward_frames.c", f"-fuse-ld={linker}"),
           program("plugin.c", "-shared", "-fPIC"))
    stacks = stacks_of(tmp_path)
    for function in ("in_vdso", "through_plt", "realigned"):
        assert_all_go(stacks, "main", function, at_least=250)
    assert_all_go(stacks, "main", "in_library", "plugin_run", "plugin_leaf")
    assert_all_go(stacks, "main", "ends_in_a_call", "never_returns")
    assert_all_go(stacks, "main", "interrupted", "__restore_rt", "handler")
    assert total(containing(stacks, "[truncated]")) <= total(stacks) // 200
    assert "[vdso]" in skid("script", "-F", "ip,dso", cwd=tmp_path).stdout


@pytest.mark.parametrize("flags", [("-fuse-ld=bfd",), ("-Wl,-z,ibtplt",), ("-fuse-ld=lld",), ("-fuse-ld=mold",)],
                         ids=str)
def test_s5_a_plt_stub_has_its_caller(tmp_path, program, flags):
    """A timer hardly ever lands on a stub, so a breakpoint does."""
    binary = program("awkward_frames.c", "-no-pie", *flags)
    listing = run("objdump", "--disassemble=through_plt", binary).stdout
    stub = re.search(r"(?:call|bl)\s+([0-9a-f]+) <strlen", listing).group(1)
    record(tmp_path, "-e", f"mem:0x{stub}:x", "-c", 1000, "-g", binary, program("plugin.c", "-shared", "-fPIC"), 0.01)
    assert_all_go(stacks_of(tmp_path), "main", "through_plt", "strlen@plt", at_least=50)


def test_s6_stacks_need_no_root(public_path, program):
    account = skid_without_root("record", program("known_stack.c"), cwd=public_path).stderr
    assert complete_share(account) >= 99
    assert_all_go(stacks_of(public_path), "main", "outer", "middle", "leaf", at_least=200)


@needs_root
def test_kernel_frames_stand_on_user_frames(tmp_path, program):
    record(tmp_path, program("kernel_heavy.c"), 0.3)
    assert_all_go(stacks_of(tmp_path), "vfs_read", at_least=150)


def test_frame_pointers_and_no_stacks_can_be_chosen(tmp_path, program):
    binary = program("recursion.c", "-fno-omit-frame-pointer")
    assert "by frame pointer" in record(tmp_path, "--call-graph", "fp", binary, 5)
    found = containing(stacks_of(tmp_path), "leaf_a")
    assert total(found) > 200 and total(containing(found, "via_a")) > 200
    assert "none taken" in record(tmp_path, "--call-graph", "none", binary, 5, 0.05)
    assert "CALLCHAIN" not in skid("evlist", "-v", cwd=tmp_path).stdout


@pytest.mark.parametrize("options, has_stacks", [
    (["-c", "1000000"], False),
    (["-c", "1000000", "-g"], True),
    (["-e", "page-faults", "-c", "1", "--call-graph", "dwarf"], True),
    (["-e", "page-faults"], True),
])
def test_bursty_events_take_stacks_only_when_asked(tmp_path, program, options, has_stacks):
    account = record(tmp_path, *options, program("known_stack.c"), 0.05)
    assert ("% complete" in account) == has_stacks


def test_stack_memory_reaches_the_file_only_when_kept(tmp_path, program):
    secret = f"secret-{time.time_ns()}"
    record(tmp_path, program("known_stack.c"), env={"PASSWORD": secret})
    assert secret.encode() not in (tmp_path / "perf.data").read_bytes()
    record(tmp_path, "--keep-stacks", program("known_stack.c"), env={"PASSWORD": secret})
    assert secret.encode() in (tmp_path / "perf.data").read_bytes()
    assert_all_go(stacks_of(tmp_path), "main", "outer", "middle", "leaf", at_least=200)


def test_perfs_stack_copies_are_unwound(tmp_path, program):
    run("perf", "record", "--no-bpf-event", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf",
        "--user-callchains", "-o", "perf.data", program("known_stack.c"), cwd=tmp_path)
    assert_all_go(stacks_of(tmp_path), "main", "outer", "middle", "leaf", at_least=200)
