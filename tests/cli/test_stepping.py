"""record -b where no hardware keeps branch records. cpu-clock has none anywhere, so these run on any x86-64."""
import platform
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, SKID, run, skid, skid_without_root

sys.path.append(str(ROOT / "bench"))
import edges  # noqa: E402

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 code can be followed")

RECORD = ("record", "-e", "cpu-clock:u")
LLVM = Path("/usr/lib/llvm-19/bin")


def tool(path):
    return shutil.which(path) or pytest.skip(f"{path} is not installed (package group pgo)")


def symbols(binary):
    return {name: int(address, 16) for address, name in re.findall(r"(\w+) [tT] (\w+)", run("nm", binary).stdout)}


@pytest.fixture(scope="module")
def branchy(program):
    return program("branchy.c", "-fstack-protector-all", "-Wl,--emit-relocs")


@pytest.fixture(scope="module")
def mix(branchy, tmp_path_factory):
    path = tmp_path_factory.mktemp("stepped") / "perf.data"
    skid(*RECORD, "-b", "-F", 999, "-o", path, "--", branchy, "mix", 4000000)
    return path


def test_without_root_bursts_are_long_and_real(branchy, public_path):
    account = skid_without_root(*RECORD, "-b", "-F", 999, "--", branchy, "mix", 3000000, cwd=public_path).stderr
    code = edges.Code(branchy)
    bursts = [burst for burst in edges.recorded_bursts(SKID, public_path / "perf.data", code) if burst]
    assert len(bursts) > 20 and sum(len(burst) >= 16 for burst in bursts) > 0.9 * len(bursts)
    assert edges.impossible(bursts, code) == []
    assert f"branches: {sum(map(len, bursts))} stepped" in account


def test_the_check_of_edges_can_fail(branchy, mix):
    code = edges.Code(branchy)
    burst = max(edges.recorded_bursts(SKID, mix, code), key=len)
    assert edges.impossible([[(source + 1, target) for source, target in burst]], code)
    assert edges.impossible([burst[::2]], code)


def test_profile_matches_callgrind(branchy, mix, tmp_path):
    tool("valgrind")
    run(*edges.CALLGRIND, f"--callgrind-out-file={tmp_path}/exact", branchy, "mix", 20000)
    code = edges.Code(branchy)
    ours = edges.profile(edges.recorded_bursts(SKID, mix, code), code)
    exact = edges.exact_profile(tmp_path / "exact", code)
    assert set(ours) <= set(exact)
    assert edges.overlap(ours, exact) >= 85


def test_memory_is_that_of_the_moment_of_the_sample(branchy, tmp_path):
    """With memory from later than the registers, every burst would call torn(), which the program never does."""
    skid(*RECORD, "-b", "-F", 999, "--", branchy, "count", 200000000, cwd=tmp_path)
    torn = symbols(branchy)["torn"]
    bursts = [burst for burst in edges.recorded_bursts(SKID, tmp_path / "perf.data", edges.Code(branchy)) if burst]
    assert len(bursts) > 20
    assert [burst for burst in bursts if any(target == torn for _, target in burst)] == []


@pytest.mark.parametrize("options, rate", [((), 79), (("-F", 999), 999)])
def test_rate(tmp_path, options, rate):
    assert f"at {rate} Hz" in skid(*RECORD, "-b", *options, "true", cwd=tmp_path).stderr


def test_file_says_how_records_were_obtained(mix):
    result = skid("script", "-i", mix, "-F", "brstack")
    assert "stepped in software" in result.stderr
    assert set(re.findall(r"0x\w+/0x\w+/(\S/\S/\S/\d+)", result.stdout)) == {"-/-/-/0"}
    assert "NO_FLAGS|NO_CYCLES" in skid("evlist", "-v", "-i", mix).stdout


def test_perf_reads_the_same_branches(mix):
    def pairs(result):
        return re.findall(r"0x\w+/0x\w+/", result.stdout)

    theirs = pairs(run(tool("perf"), "script", "-i", mix, "-F", "brstack"))
    assert theirs and theirs == pairs(skid("script", "-i", mix, "-F", "brstack"))


@pytest.mark.parametrize("name, types", [("any_call", {"CALL"}), ("any_ret", {"RET"}), ("cond,u", {"COND"}),
                                         ("ind_jmp", {"IND"})])
def test_filters(branchy, tmp_path, name, types):
    skid(*RECORD, "-F", 999, "-j", name, "-D", 20, "--", branchy, "mix", 1000000, cwd=tmp_path)
    assert set(re.findall(r"/0/(\w+)", skid("script", "-F", "brstack", cwd=tmp_path).stdout)) == types


@pytest.mark.parametrize("name", ["any,k", "abort_tx"])
def test_what_cannot_be_followed_is_refused(tmp_path, name):
    cause = "only hardware knows" if name == "abort_tx" else "can follow only user code"
    assert cause in skid(*RECORD, "-j", name, "true", cwd=tmp_path, status=None).stderr
    assert not (tmp_path / "perf.data").exists()


@pytest.mark.parametrize("stacks", ["-g", "--keep-stacks"])
def test_with_stacks(branchy, tmp_path, stacks):
    skid(*RECORD, "-b", "-F", 999, stacks, "--", branchy, "mix", 3000000, cwd=tmp_path)
    text = skid("script", "-F", "ip,sym,brstack", cwd=tmp_path).stdout
    assert "_start" in text and "/COND" in text


@pytest.mark.threads
def test_threads_signals_blocking_calls_fork_and_exec(branchy, tmp_path):
    result = skid(*RECORD, "-b", "-F", 4000, "--", branchy, "restless", 200, cwd=tmp_path)
    assert result.stdout == run(branchy, "restless", 200).stdout
    lines = skid("script", "-F", "tid,brstack", cwd=tmp_path).stdout.splitlines()
    assert len({line.split()[0] for line in lines if "0x" in line}) >= 4
    code = edges.Code(branchy)
    assert edges.impossible(edges.recorded_bursts(SKID, tmp_path / "perf.data", code), code) == []


def test_programs_at_the_same_address_are_not_confused(program, tmp_path):
    builds = [program("branchy.c", "-no-pie", level) for level in ("-O1", "-O2")]
    skid(*RECORD, "-b", "-F", 2000, "--", "sh", "-c",
         "for p in $0 $1 $0 $1; do $p mix 400000; done", *builds, cwd=tmp_path)
    for code in map(edges.Code, builds):
        bursts = edges.recorded_bursts(SKID, tmp_path / "perf.data", code)
        assert edges.profile(bursts, code) and edges.impossible(bursts, code) == []


def test_memory_mapped_twice_gives_no_false_edge(program, tmp_path):
    skid("record", "-e", "cpu-clock", "-b", "-F", 999, program("mirrored.c"), cwd=tmp_path)
    text = skid("script", "-F", "brstacksym", cwd=tmp_path).stdout
    assert "/agrees+0x0" in text and "/differs+0x0" not in text


def test_a_filter_that_matches_nothing_drops_no_sample(program, tmp_path):
    skid("record", "-e", "cpu-clock", "-j", "ind_jmp", "-F", 999, program("mirrored.c"), cwd=tmp_path)
    assert len(skid("script", "-F", "tid", cwd=tmp_path).stdout.split()) > 40


def test_killing_the_recorder_leaves_the_program_alone(branchy, tmp_path):
    expected = run(branchy, "restless", 150).stdout
    for delay in (0, 0.003, 0.02, 0.05, 0.11):
        with subprocess.Popen([SKID, *RECORD, "-b", "-F", "5000", "--", "sh", "-c", 'echo; exec "$0" restless 150',
                               branchy], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as recorder:
            recorder.stdout.readline()
            time.sleep(delay)
            recorder.kill()
            assert recorder.stdout.read() == expected


def test_llvm_profgen_reads_script(tmp_path):
    profgen, binary = tool(LLVM / "llvm-profgen"), tmp_path / "branchy"
    build = (tool(LLVM / "clang"), "-O2", "-g", "-pthread", PROGRAMS / "branchy.c", "-o", binary)
    run(*build)
    skid(*RECORD, "-b", "-F", 999, "--", binary, "mix", 3000000, cwd=tmp_path)
    (tmp_path / "text").write_text(skid("script", "-F", "ip,brstack", "--show-mmap-events", cwd=tmp_path).stdout)
    run(profgen, f"--binary={binary}", "--perfscript=text", "--format=text", "--output=profile", cwd=tmp_path)
    assert re.search(r"^insert:[1-9]", (tmp_path / "profile").read_text(), re.M)
    run(*build, f"-fprofile-sample-use={tmp_path}/profile")

    tool("perf")
    skid(*RECORD, "-b", "-F", 999, "--", binary, "mix", 1000000, cwd=tmp_path)
    run(profgen, f"--binary={binary}", "--perfdata=perf.data", "--format=text", "--output=again", cwd=tmp_path)
    assert re.search(r"^insert:[1-9]", (tmp_path / "again").read_text(), re.M)


def test_llvm_profgen_reads_a_file_that_starts_without_branches(tmp_path):
    """The kernel's samples have none, and this program starts with many in a row."""
    profgen, binary = tool(LLVM / "llvm-profgen"), tmp_path / "busy"
    (tmp_path / "busy.c").write_text("""#include <sys/mman.h>
        volatile unsigned sum;
        int main(void) {
            mmap(0, 200 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
            for (unsigned i = 0; i < 100000000; i++) sum += i;
        }""")
    run(tool(LLVM / "clang"), "-O2", "-g", "-static", "busy.c", "-o", binary, cwd=tmp_path)
    account = skid("record", "-e", "cpu-clock", "-b", "-F", 999, "--", binary, cwd=tmp_path).stderr
    lines = skid("script", "-F", "ip,brstack", cwd=tmp_path).stdout.splitlines()
    if not any(line.split()[0].startswith("ffff") for line in lines):
        pytest.skip("the kernel may not be sampled")
    assert "/" not in lines[0] and f"{len(lines)} samples" in account
    (tmp_path / "text").write_text(skid("script", "-F", "ip,brstack", "--show-mmap-events", cwd=tmp_path).stdout)
    tool("perf")
    for source in "--perfscript=text", "--perfdata=perf.data":
        run(profgen, f"--binary={binary}", source, "--format=text", "--output=profile", cwd=tmp_path)
        assert re.search(r"^main:[1-9]", (tmp_path / "profile").read_text(), re.M)


def test_exact_floating_point_does_not_end_a_burst(tmp_path):
    skid(*RECORD, "-b", "-F", 999, "--", tool("mawk"), "BEGIN { for (i = 0; i < 4000000; i++) n += i * 2 }",
         cwd=tmp_path)
    lengths = [line.count("0x") // 2 for line in skid("script", "-F", "brstack", cwd=tmp_path).stdout.splitlines()]
    assert sum(length >= 64 for length in lengths) > 10


@pytest.mark.parametrize("step, cause", [("getppid()", "a system call"), ("__builtin_ia32_rdtsc()", "does not model"),
                                         ("(real = real / 3 + 1) > 9 ? puts(0) : 0", "floating-point result")])
def test_short_bursts_are_explained(tmp_path, step, cause):
    (tmp_path / "short.c").write_text("#include <stdio.h>\n#include <time.h>\n#include <unistd.h>\n"
                                      "volatile double real; volatile long sum;\n"
                                      "int main(void) { while (clock() < CLOCKS_PER_SEC / 5)"
                                      f" for (int i = 0; i < 50000; i++) sum += {step}; }}")
    run("cc", "-O1", "-w", "short.c", "-o", "short", cwd=tmp_path)
    notes = skid(*RECORD, "-b", "-F", 999, "./short", cwd=tmp_path).stderr
    if "have no branch records" in notes:
        pytest.skip("the machine is too busy for the recorder to get its CPU")
    assert re.search(f"cause: .* of those ended at .*{cause}", notes)


def test_hints_fit_a_machine_without_lbr(tmp_path):
    notes = skid("record", "-e", "cpu-clock", "-b", "--call-graph", "lbr", "true", cwd=tmp_path).stderr
    if "no LBR)" not in skid("record", "-e", "page-faults", "-b", "true", cwd=tmp_path).stderr:
        pytest.skip("this machine has LBR")
    assert "there are no LBR call stacks" in notes and "in use" not in notes
    assert "only from LBR" in skid("report", "-b", cwd=tmp_path, status=1).stderr


def test_perf2bolt_reads_the_file(branchy, mix, tmp_path):
    tool("perf")
    report = run(tool(LLVM / "perf2bolt"), "-p", mix, "-o", tmp_path / "profile", branchy).stdout
    assert "traces mismatching disassembled function contents: 0 " in report
    assert re.search(r"^1 insert\S* \w+ 1 insert\S* \w+ 0 [1-9]", (tmp_path / "profile").read_text(), re.M)
    run(LLVM / "llvm-bolt", branchy, "-o", tmp_path / "bolted", f"-data={tmp_path}/profile", "-reorder-blocks=ext-tsp")
    assert run(tmp_path / "bolted", "mix", 1000).stdout == run(branchy, "mix", 1000).stdout
