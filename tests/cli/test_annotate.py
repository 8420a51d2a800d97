"""skid annotate, on live runs and on planted samples, with objdump's reading of the ELF file as the truth."""
import json
import os
import random
import re
import shutil
from collections import Counter

import pytest

import fates
import synthetic
from guest import Guest, without_root
from harness import PROGRAMS, compile_program, peer, run, skid, skid_without_root
from synthetic import Event, Recording

BASE = 0x7000_0000
EXACT_IP = 1 << 14
SOURCE = PROGRAMS / "hot_lines.c"
BARE = ("-nostdlib", "-static", "-Wl,-e,main")


def line_of(mark):
    return 1 + next(index for index, line in enumerate(SOURCE.read_text().splitlines()) if f"/* {mark} */" in line)


def instructions(binary, function, objdump="objdump"):
    """The address and text of each instruction of a function, from the ELF file."""
    text = run(objdump, "-z", "--no-show-raw-insn", f"--disassemble={function}", binary).stdout
    return {int(address, 16): rest for address, rest in re.findall(r"^ *([0-9a-f]+):\t(.*)$", text, re.M)}


def perf_record(binary, folder):
    run(peer("perf"), "record", "-N", "-o", folder / "perf.data", "-e", "cpu-clock:u", "-F", "4000", binary)


class Planted:
    """A recording of `binary` in which the test says where each sample falls, by link-time address."""

    def __init__(self, binary, folder, recording=None):
        self.recording, self.path = recording or Recording(), folder / "planted.data"
        segment = re.search(r"LOAD +(\S+) (\S+) .* R E", run("readelf", "-lW", binary).stdout)
        self.bias = BASE + int(segment[1], 16) - int(segment[2], 16)
        self.recording.mmap(str(binary), BASE, 1 << 28)

    def add(self, address, count=1, **fields):
        for _ in range(count):
            self.recording.sample(ip=address + self.bias, **fields)
        return self

    def annotate(self, *arguments, **options):
        self.path.write_bytes(self.recording.file())
        return skid("annotate", "-i", self.path, "--symfs", "/", *arguments, **options)

    def functions(self, *arguments, **options):
        return json.loads(self.annotate("--json", *arguments, **options).stdout)["functions"]


def by_address(function):
    return {int(row["address"], 16): row for row in function["instructions"]}


@pytest.fixture
def hot(program, tmp_path):
    binary = program("hot_lines.c")
    return Planted(binary, tmp_path), list(instructions(binary, "hot_loops"))


@pytest.mark.parametrize("recorder", ["skid", "perf"])
def test_a_known_hot_loop_lands_on_its_lines(program, public_path, recorder):
    shutil.copy(SOURCE, public_path)  # The checkout may be closed to other users.
    binary = program("hot_lines.c", f"-ffile-prefix-map={PROGRAMS}={public_path}")
    if recorder == "skid":
        skid_without_root("record", "-F", "4000", binary, cwd=public_path)
    else:
        perf_record(binary, public_path)
        (public_path / "perf.data").chmod(0o644)
    function = json.loads(skid_without_root("annotate", "--json", cwd=public_path).stdout)["functions"][0]
    assert function["name"] == "hot_loops"
    shares = {(line["line"], line["inlined"]): line["events"][0]["percent"] for line in function["lines"]}
    assert shares[line_of("HEAVY"), False] == pytest.approx(75, abs=8)
    assert shares[line_of("CALLS_LIGHT"), False] == pytest.approx(25, abs=8)
    assert shares[line_of("LIGHT"), True] == pytest.approx(25, abs=8)
    text = skid_without_root("annotate", "--stdio", "hot_loops", cwd=public_path).stdout
    assert re.search(rf"^ +\d\d\.\d\d  hot_lines.c:{line_of('HEAVY')}  SLOW_LOOP.*HEAVY", text, re.M)
    assert f"hot_lines.c:{line_of('LIGHT')} (stir)" in text and "<helper>" in text


def test_counts_by_instruction_equal_perfs(program, tmp_path):
    perf_record(program("hot_lines.c"), tmp_path)
    theirs = run(peer("perf"), "annotate", "--stdio", "-n", "hot_loops", cwd=tmp_path).stdout
    expected = {int(address, 16): int(count) for count, address in re.findall(r"^ +(\d+) +: +(\w+): ", theirs, re.M)}
    function, = json.loads(skid("annotate", "--json", "hot_loops", cwd=tmp_path).stdout)["functions"]
    assert sum(expected.values()) > 100
    assert {address: row["events"][0]["samples"] for address, row in by_address(function).items()} == expected


@pytest.mark.parametrize("jobs", ["1", "4"])
def test_planted_samples_of_several_events_are_recovered(program, tmp_path, jobs):
    binary, rng = program("hot_lines.c", "-no-pie"), random.Random(1)
    fields = synthetic.USUAL | synthetic.IDENTIFIER
    events = Event("first", 1, fields), Event("second", 2, fields, config=2), Event("idle", 3, fields)
    planted = Planted(binary, tmp_path, Recording(*events))
    addresses, periods = list(instructions(binary, "hot_loops")), Counter()
    for _ in range(30000):
        address, index, period = rng.choice(addresses), rng.randrange(2), rng.randrange(1, 1000)
        planted.add(address, event=events[index], period=period)
        periods[address, index] += period
    function, = planted.functions("-j", jobs)
    assert [event["event"] for event in function["events"]] == ["first", "second"]
    assert {(address, index): event["period"] for address, row in by_address(function).items()
            for index, event in enumerate(row["events"])} == periods
    assert sum(line["events"][1]["percent"] for line in function["lines"] if not line["inlined"]) == pytest.approx(
        100, abs=0.01)
    text = planted.annotate().stdout
    assert re.search(r"\[1\] first: .*may skid", text) and re.search(r"\[2\] second: .*; precise", text)
    assert re.search(rf"^ +\d+\.\d\d +\d+\.\d\d +{addresses[0]:x} ", text, re.M)


def test_precision_follows_the_samples(hot):
    planted, addresses = hot
    assert "; precise\n" in planted.add(addresses[0], 3, misc=synthetic.USER | EXACT_IP).annotate().stdout
    assert "; 3 precise, the rest may skid" in planted.add(addresses[0]).annotate().stdout


@pytest.mark.parametrize("kind, share", [("local-period", 25), ("local-hits", 50), ("global-period", 10),
                                         ("global-hits", 25)])
def test_kinds_of_percentage(hot, kind, share):
    planted, addresses = hot
    planted.add(addresses[0], period=1).add(addresses[1], period=3).add(1 << 40, 2, period=3)
    assert re.search(rf"^ +{share}\.00 +{addresses[0]:x} ", planted.annotate("--percent-type", kind).stdout, re.M)


@pytest.mark.parametrize("triplet, arch, flags", [
    ("x86_64-linux-gnu", "x86_64", ()), ("x86_64-linux-gnu", "i686", ("-m32",)), ("aarch64-linux-gnu", "aarch64", ()),
    ("alpha-linux-gnu", "alpha", ()),
    ("riscv64-linux-gnu", "riscv64", ("--target=riscv64-linux-gnu", "-fuse-ld=lld", "-mno-relax", "-O1"))])
def test_each_architecture_has_its_instructions_jumps_and_lines(tmp_path, triplet, arch, flags):
    compiler, objdump = "clang" if arch == "riscv64" else f"{triplet}-gcc", f"{triplet}-objdump"
    if not shutil.which(compiler) or not shutil.which(objdump):
        pytest.skip(f"{compiler} or {objdump} is not installed")
    binary = tmp_path / "odd name; $(true)"
    run(compiler, "-O2", "-g", *BARE, *flags, SOURCE, "-o", binary)
    expected = instructions(binary, "hot_loops", objdump)
    jumps = {address: int(found[1], 16) for address, text in expected.items()
             if (found := re.search(r"([0-9a-f]+) <(hot_loops|\.L).*>", text)) and "# " not in text}
    loop = min(target for address, target in jumps.items() if target < address)
    function, = Planted(binary, tmp_path, Recording(arch=arch)).add(loop, 7).functions("hot_loops")
    rows = by_address(function)
    assert list(rows) == list(expected)
    assert {address: int(row["target"], 16) for address, row in rows.items()
            if row.get("flow") in ("jump", "conditional")} == jumps
    assert {"call", "return", "conditional"} <= {row.get("flow") for row in rows.values()}
    assert rows[loop]["events"][0]["samples"] == 7
    lines = run("llvm-addr2line", "-e", binary, *map(hex, rows)).stdout
    assert [row["source"][0]["line"] for row in rows.values()] == [int(line) for line in re.findall(r":(\d+)", lines)]


def assemble(folder, body):
    (folder / "code.s").write_text(f".globl main\n.type main, @function\nmain:\n{body}\n.size main, . - main\n")
    run("gcc", *BARE, folder / "code.s", "-o", folder / "code")
    expected = instructions(folder / "code", "main")
    return Planted(folder / "code", folder).add(min(expected)), expected


def test_objdump_reads_what_capstone_cannot(tmp_path):
    planted, expected = assemble(tmp_path, "nop\ntdpbssd %tmm1, %tmm2, %tmm3\nlock incl (%rax)\nbnd jmp main\nret")
    rows = by_address(planted.functions()[0])
    assert list(rows) == list(expected)
    assert [row["mnemonic"] for row in rows.values()] == ["nop", "tdpbssd", "lock incl", "bnd jmp", "ret"]
    result = planted.annotate(env={"PATH": str(tmp_path)})
    assert "(bad)" in result.stdout and "may be wrong" in result.stderr and "binutils" in result.stderr
    assert "cannot run 'absent'" in planted.annotate("--objdump", "absent", status=1).stderr
    assert "DWORD PTR [rax]" in planted.annotate("-M", "intel").stdout


@pytest.mark.parametrize("segment", ["", "%fs:"])
def test_avx512_operands_are_right(tmp_path, segment):
    planted, _ = assemble(tmp_path, f"vpaddd {segment}64(%rax,%rbx,4), %zmm17, %zmm1")
    assert "%rbx" in planted.functions()[0]["instructions"][0]["operands"]


def test_script_prints_recent_instructions_rightly(tmp_path):
    code = ["vpaddd 0x40(%rax,%rbx,4),%zmm17,%zmm1", "kmovd %k1,%eax", "vpcmpeqb (%rdi),%ymm16,%k0",
            "vpaddd %fs:(%rax,%rcx,2),%zmm18,%zmm19"]
    planted, expected = assemble(tmp_path, "\n".join(code))
    for address in list(expected)[1:]:
        planted.add(address)
    planted.path.write_bytes(planted.recording.file())
    arguments = ("script", "-i", planted.path, "--symfs", "/", "-F", "ip,insnlen,disasm")
    lines = skid(*arguments, cwd=tmp_path).stdout.splitlines()
    assert [line.split("\t")[-1] for line in lines] == code and "ilen: 4" in lines[1]
    assert "[operands need objdump]" in skid(*arguments, cwd=tmp_path, env={"PATH": str(tmp_path)}).stdout


def test_script_names_the_target_of_a_jump(tmp_path):
    planted, expected = assemble(tmp_path, "1: nop\njne 1b\ncall .+0x100000")
    for address in list(expected)[1:]:
        planted.add(address)
    planted.path.write_bytes(planted.recording.file())
    text = skid("script", "-i", planted.path, "--symfs", "/", "-F", "ip,disasm").stdout
    assert re.search(r"\tjne main\+0x0\n.*\tcallq 0x\w+\n", text), text


def test_arrows_join_jumps_to_their_targets(tmp_path):
    planted, _ = assemble(tmp_path, "je 3f\n1: nop\njs 3f\njne 1b\n3: ret")
    text = planted.annotate("main", env={"LC_ALL": "C", "PATH": str(tmp_path)}).stdout
    assert re.findall(r" 40\w{4} (.{4}) (\w+)", text) == [
        (",--v", "je"), ("|,> ", "nop"), ("+|-v", "js"), ("|`-^", "jne"), ("`-> ", "retq")]


def test_cold_runs_fold_unless_the_function_is_named(tmp_path):
    planted, _ = assemble(tmp_path, "nop\n" * 100 + "ret")
    assert "... 96 instructions with no samples" in planted.annotate().stdout
    assert planted.annotate("main").stdout.count("nop") == planted.annotate("--full").stdout.count("nop") == 100


def test_branch_rates(tmp_path):
    _, expected = assemble(tmp_path, "1: nop\nje 2f\nnop\n2: jmp 1b")
    top, branch, skipped, back = expected
    event = Event(sample_type=synthetic.USUAL | synthetic.BRANCH_STACK, branch_type=8)
    planted = Planted(tmp_path / "code", tmp_path, Recording(event))
    loop = (back + planted.bias, top + planted.bias, 2)
    planted.add(top, 3, branches=[loop, loop])
    planted.add(top, branches=[loop, (branch + planted.bias, back + planted.bias, 1 | 9 << 4), loop])
    rows = by_address(planted.functions()[0])
    assert rows[branch]["branches"] == {"runs": 4, "taken": 1, "judged": 1, "mispredicted": 1, "mean_cycles": 9}
    assert [rows[address]["branches"]["runs"] for address in (top, skipped, back)] == [4, 3, 4]
    assert re.search(rf" 4 +25\.0 +100\.0 +9\.0 +{branch:x} ", planted.annotate().stdout)


def test_fates_stand_beside_their_instruction(program, tmp_path):
    binary = program("hot_lines.c")
    address = min(instructions(binary, "hot_loops"))
    planted = Planted(binary, tmp_path, fates.amd_recording(fates.IBS_OP))
    load, miss = 1 << 0, 1 << 7
    planted.add(address, 3, raw=fates.ibs_op(data3=load)).add(address, raw=fates.ibs_op(data3=load | miss))
    figures = by_address(planted.functions()[0])[address]["events"][0]
    assert (figures["samples"], figures["dcache_miss"]) == (4, 1)
    text = planted.annotate().stdout
    assert "; precise" in text and re.search(rf"^ +100\.00 .* 25\.0.* {address:x} ", text, re.M)


@pytest.fixture(scope="module")
def many_names(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    (folder / "names.cc").write_text("""
        #include <map>
        #include <string>
        int count_words(std::map<std::string, int> &, const std::string &) { return 1; }
        std::string label() { return {}; }
        namespace text { struct Parser { int parse(int); int parse(char); int operator()(); }; }
        int text::Parser::parse(int) { return 2; }
        int text::Parser::parse(char) { return 3; }
        int text::Parser::operator()() { return 4; }
        template <class T> T twice(T value) { return value + value; }
        template int twice<int>(int);
        namespace other { int main() { return 5; } }
        int main() {}
    """)
    run("g++", "-O2", folder / "names.cc", "-o", folder / "names")
    planted = Planted(folder / "names", folder)
    for address in re.findall(r"^(\w+) [TW] (?:_Z|main)", run("nm", folder / "names").stdout, re.M):
        planted.add(int(address, 16))
    return planted


@pytest.mark.parametrize("typed, found", [
    ("count_words", ["count_words"]), (" Count_Words\r", ["count_words"]), ("main", ["main"]),
    ("other::main", ["other::main"]), ("parse", ["text::Parser::parse"] * 2), ("twice", ["twice"]),
    ("twice<int>", ["twice"]), ("Parser::parse(char)", ["text::Parser::parse"]), ("_Z5twiceIiET_S0_", ["twice"]),
    ("operator()", ["text::Parser::operator()"]), ("label", ["label"])])
def test_short_names_match(many_names, typed, found):
    assert [function["name"].split("[abi")[0] for function in many_names.functions(typed)] == found


@pytest.mark.parametrize("typed", ["count_wrods", "words"])
def test_near_misses_are_listed(many_names, typed):
    result = many_names.annotate(typed, status=1)
    assert not result.stdout and "the nearest names are: count_words\n" in result.stderr


def test_the_hottest_functions_are_the_default(program, hot):
    planted, addresses = hot
    binary = program("hot_lines.c")
    planted.add(addresses[0], 30).add(min(instructions(binary, "helper")), 69).add(min(instructions(binary, "main")))
    for arguments, names in [((), "helper hot_loops"), (("--top", "1"), "helper"), (("-s", "main"), "main"),
                             (("--percent-limit", "0.5"), "helper hot_loops main")]:
        assert [function["name"] for function in planted.functions(*arguments)] == names.split()


def test_an_inlined_function_leads_to_its_host(hot):
    planted, addresses = hot
    for address in addresses:
        planted.add(address)
    result = planted.annotate("stir")
    assert result.stdout.startswith("hot_loops in") and "'stir' was inlined" in result.stderr


@pytest.mark.parametrize("recorder", ["skid", "perf"])
@pytest.mark.parametrize("arguments", [(), ("hot_loops",)])
def test_another_build_is_refused(tmp_path, recorder, arguments):
    binary = compile_program("hot_lines.c", tmp_path / "hot")
    if recorder == "skid":
        skid("record", binary, cwd=tmp_path)
    else:
        perf_record(binary, tmp_path)
    compile_program("hot_lines.c", binary, "-O1")
    result = skid("annotate", *arguments, cwd=tmp_path, status=1, env={"HOME": str(tmp_path)})
    assert not result.stdout and "another build" in result.stderr.split("error:")[1]


def test_moved_edited_and_windows_source(tmp_path):
    copy = tmp_path / "old" / "hot.c"
    copy.parent.mkdir()
    copy.write_bytes(b"\xef\xbb\xbf" + SOURCE.read_bytes().replace(b"\n", b"\r\n").replace(b"HEAVY", b'"\x1b[2J\xff'))
    run("gcc", "-O2", "-g", copy, "-o", tmp_path / "hot")
    planted = Planted(tmp_path / "hot", tmp_path).add(min(instructions(tmp_path / "hot", "hot_loops")))
    result = planted.annotate()
    assert '/* "\\x1b[2J\\xff */\n' in result.stdout and not result.stderr
    assert planted.functions()[0]["lines"][0]["text"].startswith("\tSLOW_LOOP")
    os.utime(copy, (0, copy.stat().st_mtime + 100))
    assert "may not be what was compiled" in planted.annotate().stderr
    copy.parent.rename(tmp_path / "new")
    assert "cannot read the source file" in planted.annotate().stderr
    assert "SLOW_LOOP" in planted.annotate("--prefix", tmp_path / "new", "--prefix-strip", "99").stdout


def test_code_that_is_not_at_hand_hides_nothing_else(hot):
    planted, addresses = hot
    planted.recording.mmap("/no/such/library.so", 0x1000, 0x1000)
    planted.add(0x1800 - planted.bias, 9)
    assert "is not on this machine" in planted.annotate(status=1).stderr
    result = planted.add(addresses[0]).annotate()
    assert result.stdout.startswith("hot_loops in") and "cannot annotate [library.so] (90.00%)" in result.stderr


def test_a_stripped_function_goes_by_its_offset(program, tmp_path):
    address = min(instructions(program("hot_lines.c"), "hot_loops"))
    run("strip", program("hot_lines.c"), "-o", tmp_path / "bare")
    function, = Planted(tmp_path / "bare", tmp_path).add(address).functions(f"bare+{address:#x}")
    assert min(by_address(function)) == address and not function["lines"]


def test_the_kernel_is_read_from_vmlinux(tmp_path):
    image = tmp_path / "vmlinux"
    run("gcc", "-O2", "-g", *BARE, "-mcmodel=kernel", "-fno-pie", "-Wl,-Ttext=0xffffffff81000000", SOURCE, "-o", image)
    address, slide, kernel = min(instructions(image, "hot_loops")), 0x2000000, 1
    planted = Planted(image, tmp_path)
    start = 0xffffffff81000000 + slide
    name = b"[kernel.kallsyms]_text\0"
    planted.recording.side_band(1, planted.recording.pack("iI3Q", -1, 0, start, 1 << 20, start) + name, kernel)
    planted.recording.sample(ip=address + slide, misc=kernel)
    assert "--vmlinux" in planted.annotate(status=1).stderr
    function, = planted.functions("-k", image)
    assert by_address(function)[address]["events"][0]["samples"] == 1
    assert function["lines"][0]["line"] == line_of("HEAVY")


def test_a_module_is_read_from_its_file_and_its_calls_get_no_false_names(tmp_path):
    module, start, kernel = tmp_path / "hot.ko", 0xffffffffc0000000, 1
    run("gcc", "-O2", "-g", "-r", "-nostdlib", "-Wl,--build-id", SOURCE, "-o", module)
    expected = instructions(module, "hot_loops")
    planted = Planted(compile_program("hot_lines.c", tmp_path / "unused"), tmp_path)
    planted.recording.mmap(str(module), start, 1 << 12, pid=0xffffffff, misc=kernel)
    planted.recording.sample(ip=start + min(expected), misc=kernel)
    rows = by_address(planted.functions("hot_loops")[0])
    assert list(rows) == list(expected) and rows[min(expected)]["events"][0]["samples"] == 1
    calls = [row for row in rows.values() if row.get("flow") == "call"]
    assert calls and not any("target_name" in row for row in calls)


@pytest.mark.release_only
def test_the_running_kernel_is_read_from_its_memory(tmp_path):
    guest = Guest("amd64-6.12", tmp_path)
    guest.add_library("libcapstone.so.4")
    results = guest.run(record="skid record -F 199 -- dd if=/dev/urandom of=/dev/null bs=1M count=20; chmod a+r *",
                        root="skid annotate --json --top 8", other=without_root("skid annotate -f chacha_permute"))
    functions = [each for each in json.loads(results["root"].stdout)["functions"] if "kernel" in each["binary"]]
    assert len(functions) >= 3
    for function in functions:
        rows = function["instructions"]
        assert sum(row["events"][0]["samples"] for row in rows) == function["events"][0]["samples"]
    assert any(row.get("target_name") == "chacha_permute" for each in functions for row in each["instructions"])
    assert results["other"].status == 1 and "as root" in results["other"].stderr


def test_a_pipe_and_a_cut_file(hot):
    planted, addresses = hot
    whole = planted.add(addresses[0], 100).annotate().stdout
    assert skid("annotate", "--symfs", "/", input=planted.recording.pipe(), text=False).stdout.decode() == whole
    cut = skid("annotate", "--symfs", "/", input=planted.recording.pipe()[:-20], text=False, status=None)
    assert b": 99 samples" in cut.stdout and cut.stderr
