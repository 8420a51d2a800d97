"""Names: the right ones or none, wherever they come from and wherever the recording goes."""
import itertools
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

import synthetic
from harness import (NOBODY, ROOT, SKID, compile_go, compile_program, need, needs_root, peer, run, skid,
                     skid_without_root)
from recording import containing, record, stacks_of, total

sys.path.insert(0, str(ROOT / "bench"))
import source_lines  # noqa: E402

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="has x86-64 code or flags")
# A binary is copied when the recorder first meets a sample in it, which on a loaded machine may be much later.
UNTIL_SAMPLES_ARE_WRITTEN = ('for i in $(seq 200); do grep -qsaF "$PWD/a" perf.data* && break; sleep 0.05; done; '
                             "sleep 0.1")


def build(folder, *flags, name="a", **options):
    return compile_program("named.c", folder / name, *flags, **options)


def report(folder, *options, **more):
    return skid("report", "--stdio", "--no-children", "-g", "none", "-n", "--sort", "sym", *options, cwd=folder, **more)


def rows(text):
    counts = Counter()
    for count, name in re.findall(r"^ +[\d.]+% +(\d+) +\[.\] (.*?)(?: +- +-)? *$", text, re.M):
        counts[name] += int(count)
    return counts


def functions(folder, *options, **more):
    return rows(report(folder, "--no-inline", *options, **more).stdout)


def perf_record(folder, *arguments, **options):
    return run(peer("perf"), "record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-o", "perf.data", *arguments,
               cwd=folder, **options)


def split_debug_file(binary):
    debug = binary.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", binary, debug)
    run("strip", binary)
    return debug


@pytest.mark.threads
def test_a_recording_stands_alone(tmp_path):
    binary = build(tmp_path)
    record(tmp_path, binary)
    script = ("script", "-F", "ip,sym,symoff,srcline", "--dsos", "a")
    before = skid(*script, cwd=tmp_path).stdout
    assert "inlined_step" in before and "named.c:" in before
    build(tmp_path, "-DHOT=never_ran")
    assert skid(*script, cwd=tmp_path).stdout == before


def test_convert_stores_names_and_without_them_another_build_is_refused(tmp_path):
    perf_record(tmp_path, build(tmp_path))
    skid("convert", "-i", "perf.data", "-o", "named.data", cwd=tmp_path)
    build(tmp_path, "-DHOT=never_ran")
    assert functions(tmp_path, "-i", "named.data")["hot_function"] > 50
    result = report(tmp_path)
    assert "never_ran" not in result.stdout and "another build" in result.stderr


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("change", ["mv b a", "cp b a", "rm a", ": > a"])
def test_a_binary_that_changes_during_the_recording(tmp_path, build_id, change):
    build(tmp_path, f"-Wl,--build-id={build_id}")
    build(tmp_path, f"-Wl,--build-id={build_id}", "-DHOT=never_ran_fn", name="b")
    record(tmp_path, "sh", "-c", f"./a 0.4; {UNTIL_SAMPLES_ARE_WRITTEN}; {change}")
    found = functions(tmp_path)
    assert found["hot_function"] > 200 and not found["never_ran_fn"]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_two_programs_in_one_inode_are_never_confused(tmp_path, build_id):
    build(tmp_path, f"-Wl,--build-id={build_id}")
    build(tmp_path, f"-Wl,--build-id={build_id}", "-DHOT=its_successor", name="b")
    record(tmp_path, "sh", "-c", f"./a 0.3; {UNTIL_SAMPLES_ARE_WRITTEN}; cp b a; ./a 0.2")
    result = skid("script", "-G", "-F", "pid,ip,sym", cwd=tmp_path)
    named = Counter(re.findall(r"(\d+) +\w+ (hot_function|its_successor)$", result.stdout, re.M))
    if build_id == "none":
        assert not named and "changed" in result.stderr
    else:
        assert [name for _, name in named] == ["hot_function", "its_successor"] and min(named.values()) > 50


def test_attaching_to_a_deleted_binary(tmp_path):
    with subprocess.Popen([build(tmp_path), "0.7"]) as process:
        (tmp_path / "a").unlink()
        record(tmp_path, "-p", process.pid)
    assert functions(tmp_path)["hot_function"] > 50


@needs_root
def test_a_short_lived_process_in_another_mount_namespace(tmp_path):
    build(tmp_path)
    (tmp_path / "inside").mkdir()
    record(tmp_path, "unshare", "-m", "sh", "-c", "mount -t tmpfs none inside && cp a inside && exec inside/a 0.05")
    assert functions(tmp_path)["hot_function"] > 20


@pytest.mark.parametrize("source", ["link", "link without build id", "embedded"])
def test_stripped_binaries_with_symbols_elsewhere(tmp_path, source):
    binary = build(tmp_path, *(["-Wl,--build-id=none"] if "without" in source else []))
    debug = split_debug_file(binary)
    if source == "embedded":
        run("xz", debug)
        run("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", binary)
    else:
        run("objcopy", f"--add-gnu-debuglink={debug}", binary)
    record(tmp_path, binary)
    assert functions(tmp_path)["hot_function"] > 50


def test_wholly_stripped_code_is_one_row_a_function(tmp_path):
    record(tmp_path, build(tmp_path, "-s"))
    result = report(tmp_path, "--dsos", "a")
    found = rows(result.stdout)
    assert len(found) <= 4 and max(found.values()) > 50
    assert "stripped" in result.stderr and "DEBUGINFOD_URLS" in result.stderr


def test_symbols_that_come_after_the_recording_name_stripped_code(tmp_path):
    binary = build(tmp_path)
    whole = binary.read_bytes()
    run("strip", binary)
    record(tmp_path, binary)
    assert not functions(tmp_path)["hot_function"]
    binary.write_bytes(whole)
    assert functions(tmp_path)["hot_function"] > 50


@needs_root
@pytest.mark.parametrize("folder, is_named", [("/usr/libexec", True), ("/mnt", False)])
def test_a_later_link_to_a_packaged_binary_does_not_count_as_a_change(tmp_path, folder, is_named):
    build(tmp_path)
    script = (f'mount -t tmpfs none {folder} && cp a {folder} && "$0" record -q -B --no-bpf-event -o perf.data '
              f'{folder}/a && sleep 1.1 && ln {folder}/a {folder}/link && "$1" report --stdio')
    shown = run("unshare", "-m", "sh", "-c", script, peer("perf"), SKID, cwd=tmp_path).stdout
    assert ("hot_function" in shown) == is_named


def test_a_hint_lists_the_package_of_each_stripped_binary(tmp_path):
    record(tmp_path, "/usr/bin/python3", "-c",
           "import json\nfor _ in range(200): json.loads(json.dumps([*range(9999)]))")
    notes = report(tmp_path).stderr
    if not re.search(r"no names in _json\S+, python3\S+\n", notes) or not shutil.which("dpkg"):
        pytest.skip("Python and its json module are not both stripped Debian packages here")
    assert re.search(r"install libpython3\.\d+-dbg python3\.\d+-dbg,", notes)


def test_debuginfod_names_a_stripped_binary(tmp_path):
    served = tmp_path / "served"
    served.mkdir()
    binary = build(tmp_path)
    split_debug_file(binary).rename(served / "a.debug")
    record(tmp_path, binary)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen([need("debuginfod"), "-d", ":memory:", "-p", str(port), "-F", served],
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for attempt in range(100):  # Until it has scanned its folder.
            env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
                   "DEBUGINFOD_CACHE_PATH": str(tmp_path / str(attempt))}
            if functions(tmp_path, env=env)["hot_function"]:
                break
            time.sleep(0.1)
        assert functions(tmp_path, env=env)["hot_function"] > 50
        assert not functions(tmp_path)["hot_function"]
    finally:
        server.kill()
        server.wait()


def test_a_silent_debuginfod_server_is_given_up_on(tmp_path):
    record(tmp_path, build(tmp_path, "-s"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}", "DEBUGINFOD_MAXTIME": "1",
               "no_proxy": "127.0.0.1", "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        assert "ran out of time" in report(tmp_path, env=env, timeout=30).stderr


@on_x86
@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld", "-fuse-ld=mold",
                                   "-no-pie -Wl,-z,now", "-static"])
def test_plt_stubs(tmp_path, flags):
    """A timer seldom stops on a stub's one instruction, so this names what the function calls."""
    binary = build(tmp_path, "-DTHROUGH_PLT", *flags.split())
    targets = re.findall(r"call +(\w+)", run("objdump", "--disassemble=hot_function", binary).stdout)
    names = run(SKID.parent / "symbolize", binary, input="".join(f"{target}\n" for target in targets)).stdout.split()
    assert "strlen@plt" in names and ("clock_gettime@plt" in names or flags == "-static")


@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go(tmp_path, flags):
    compile_go(tmp_path, "package main\nvar n int\n//go:noinline\n"
                         "func hot() { for i := 0; i < 3e8; i++ { n += i } }\nfunc main() { hot() }\n", flags)
    record(tmp_path, "./a")
    assert functions(tmp_path)["main.hot"] > 20


@pytest.mark.parametrize("compiler, flags, afterwards", [
    ("g++", "-gdwarf-4", ""), ("g++", "-gdwarf-5 -gz -ffunction-sections -Wl,--gc-sections", ""),
    ("clang++", "-gdwarf-5 -ffunction-sections", ""), ("g++", "-gdwarf64", ""),
    ("g++", "-gdwarf-5", "objcopy --compress-debug-sections=zstd a"), ("g++", "-gdwarf-5", "cp a b; dwz -m common a b"),
    ("clang++", "-gdwarf-5 -gsplit-dwarf", ""), ("clang++", "-gdwarf-4 -gsplit-dwarf", "llvm-dwp -e a -o a.dwp; rm *o"),
    ("clang++", "-gdwarf-5 -gsplit-dwarf", "llvm-dwp -e a -o a.dwp; rm *o"),
])
def test_inline_chains_equal_llvm_symbolizers(tmp_path, compiler, flags, afterwards):
    need("llvm-symbolizer")
    run(compiler, "-O2", "-g", *flags.split(), "-c", ROOT / "tests/programs/string_map.cc", "-o", "a.o", cwd=tmp_path)
    run(compiler, *flags.split(), "a.o", "-o", "a", cwd=tmp_path)
    binary, driver = tmp_path / "a", SKID.parent / "symbolize"
    kinds = source_lines.compare(driver, binary, 300)
    assert not kinds["other chain"] and not kinds["other line"]
    assert sum(len(ours) > 2 for _, ours, _ in kinds["equal"]) > 50
    addresses = source_lines.random_addresses(binary, 300)
    before = run(driver, binary, input=addresses).stdout
    run("sh", "-ec", afterwards, cwd=tmp_path)
    assert run(driver, binary, input=addresses).stdout == before


@needs_root
def test_kernel_names_equal_perfs_and_are_not_leaked(public_path, program):
    perf_record(public_path, program("kernel_heavy.c"))
    theirs = rows(run(peer("perf"), "report", "--stdio", "-n", "--sort", "sym", "--dsos", "[kernel.kallsyms]",
                      cwd=public_path).stdout)
    for _ in ("cold", "cached"):
        assert theirs and functions(public_path, "--dsos", "[kernel.kallsyms]") == theirs
    assert (Path.home() / ".cache/skid").stat().st_mode & 0o777 == 0o700

    if not run("tail", "-1", "/proc/kallsyms", user=NOBODY, group=NOBODY).stdout.startswith("0000"):
        pytest.skip("kallsyms shows its addresses to all users here")
    os.chown(public_path / "perf.data", NOBODY, NOBODY)
    result = skid_without_root("report", "--stdio", cwd=public_path)
    assert "hides its addresses" in result.stderr and theirs.most_common(1)[0][0] not in result.stdout


def untidy(text):
    """The same lines, as an editor or a mail program might leave them."""
    return "\ufeff" + "".join(f"  {line.replace(' ', '  ', 1)} \r\n\r\n" for line in text.splitlines()).rstrip()


@needs_root
def test_kallsyms_from_another_boot(tmp_path, program):
    perf_record(tmp_path, program("kernel_heavy.c"))
    lines = [line.split(" ", 1) for line in Path("/proc/kallsyms").read_text().splitlines() if "[" not in line]
    moved = "".join(f"{max(int(address, 16) - 0x200000, 0):016X} {rest}\n" for address, rest in lines)
    (tmp_path / "kallsyms").write_text(untidy(moved))
    assert functions(tmp_path, "--kallsyms", "kallsyms") == functions(tmp_path)


KERNEL = 1  # A record's cpumode.


def foreign_recording(folder, module="/lib/modules/1/snd-toy.ko.xz"):
    """One sample each in a kernel, a module, a BPF program and a program, none of them this machine's."""
    recording = synthetic.Recording()
    recording.mmap("[kernel.kallsyms]_text", 0xffffffff81000000, 1 << 24, pid=0xffffffff, misc=KERNEL)
    recording.features[4] = recording.string("1")  # The release.
    recording.mmap(module, 0xffffffffc0100000, 0x4000, pid=0xffffffff, misc=KERNEL)
    recording.side_band(17, recording.pack("QIHH", 0xffffffffc0200000, 64, 1, 0) + b"bpf_prog_toy\0", KERNEL)
    recording.mmap(str(build(folder)), 0x10000, 1 << 20)
    for ip in (0xffffffff81001010, 0xffffffffc0100110, 0xffffffffc0200010):
        recording.sample(ip=ip, misc=KERNEL)
    recording.sample(ip=0x10000 + int(re.search(r"(\w+) t hot_function", run("nm", folder / "a").stdout)[1], 16))
    (folder / "perf.data").write_bytes(recording.file())


def test_another_machines_addresses_get_no_names_from_this_one(tmp_path):
    foreign_recording(tmp_path)
    result = report(tmp_path)
    assert [name for name in rows(result.stdout) if not re.match("0x|0000", name)] == ["bpf_prog_toy"]
    assert "--kallsyms" in result.stderr and "--symfs" in result.stderr


def test_another_machines_addresses_are_named_from_what_the_user_gives(tmp_path):
    foreign_recording(tmp_path)
    (tmp_path / "kallsyms").write_text("ffffffff9a000000 T _text\nffffffff9a001000 t alias\nffffffff9a001000 T core\n"
                                       "ffffffffc0900100 t play\t[snd_toy]\nffffffffc0900000 t stop\t[snd_toy]\n"
                                       "ffffffffc0800110 t decoy\t[other]\n")
    found = functions(tmp_path, "--kallsyms", "kallsyms", "--symfs", "/")
    assert set(found) == {"core", "play", "bpf_prog_toy", "hot_function"}
    assert "[snd_toy]" in skid("report", "--stdio", "--sort", "dso", cwd=tmp_path).stdout


@pytest.mark.parametrize("module", ["lib/modules/1/snd-toy.ko", "usr/lib/debug/lib/modules/1/snd-toy.ko"])
def test_a_moved_kernel_and_a_module_are_named_from_their_files(tmp_path, module):
    foreign_recording(tmp_path)
    (tmp_path / "k.s").write_text(".globl _text; _text: .skip 0x1000; core: .skip 64\n")
    (tmp_path / "m.s").write_text('stop: .skip 0x100; play: .skip 64\n'
                                  '.section .init.text,"ax"; .skip 0x108; decoy: nop\n')
    (tmp_path / "root" / module).parent.mkdir(parents=True)
    run("gcc", "-nostdlib", "-static", "-Wl,-e,_text", "k.s", "-o", "vmlinux", cwd=tmp_path)
    run("gcc", "-c", "m.s", "-o", f"root/{module}", cwd=tmp_path)
    assert {"core", "play"} < set(functions(tmp_path, "--vmlinux", "vmlinux", "--symfs", "root"))


@pytest.mark.parametrize("compiler, flag, packer", [("gcc", "-gdwarf-4", "xz"), ("gcc", "-gz", "zstd"),
                                                    ("clang", "-gdwarf-5", "gzip")])
def test_a_compressed_module_gives_names_lines_and_inline_frames(tmp_path, compiler, flag, packer):
    foreign_recording(tmp_path, "[snd_toy]")
    (tmp_path / "m.c").write_text('__attribute__((section(".init.text"))) void decoy() { asm(".skip 0x200"); }\n'
                                  'static inline __attribute__((always_inline)) void note(void) {\n'
                                  '    asm("nop; .skip 0x200"); }\n'
                                  "void play(void) { note(); }\n")
    module = tmp_path / "root/lib/modules/1/snd-toy.ko"
    module.parent.mkdir(parents=True)
    (module.parent / "modules.dep").write_text("snd-toy2.ko: snd-toy.ko\nsnd-toy.ko.xz:\n")
    run(need(compiler), "-g", flag, "-O2", "-c", "m.c", "-o", module, cwd=tmp_path)
    run(need(packer), *["--rm"] * (packer == "zstd"), module)
    printed = skid("script", "--symfs", "root", "-F", "ip,sym,srcline", cwd=tmp_path).stdout
    assert re.search(r"c0100110 play\s+m.c:3", printed), printed


def test_names_stored_in_version_1_are_read(tmp_path):
    def numbers(*values):
        return b"".join(bytes([v & 127 | 128]) + numbers(v >> 7) if v > 127 else bytes([v]) for v in values)

    content = (numbers(4) + b"outer\0inner\0/src/a.c\0compiled\0" + numbers(2)
               + b"0 0 0 0 0 0 0  /gone\0" + numbers(0, 1, 0x100, 0x40, 1, 1, 0x110, 2, 2, 3, 7, 1, 3, 300, 0)
               + b"2 1 0 0 0 0 0  //anon\0" + numbers(0, 0, 0, 1, 0x50000, 0x20, 4, 0, 0, 0))
    (tmp_path / "content").write_bytes(content)
    run(need("zstd"), "content", cwd=tmp_path)
    packed = (tmp_path / "content.zst").read_bytes()
    part = numbers(1, len(packed)) + packed
    recording = synthetic.Recording()
    recording.mmap("/gone", 0x10000, 0x1000)
    recording.mmap("//anon", 0x50000, 0x1000)
    for ip in 0x10110, 0x50010:
        recording.sample(ip=ip)
    recording.features[250] = recording.pack("IIQQ", 1, 1, 1, len(part)) + synthetic.padded(part)
    (tmp_path / "perf.data").write_bytes(recording.file())
    printed = skid("script", "-F", "ip,sym,symoff,srcline", cwd=tmp_path).stdout
    assert printed.split()[:5] == ["10110", "outer+0x10", "a.c:7", "50010", "compiled+0x10"]


@needs_root
def test_a_damaged_cache_is_made_again(tmp_path, program):
    perf_record(tmp_path, program("kernel_heavy.c"))
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    before = functions(tmp_path, env=env)
    cached, = (tmp_path / "cache/skid").glob("*.kallsyms*")
    cached.write_bytes(cached.read_bytes().replace(b"read", b"reed"))
    assert functions(tmp_path, env=env) == before and b"_reed" not in cached.read_bytes()


def test_unpacked_debug_sections_are_cached_and_checked(tmp_path):
    run("g++", "-O2", "-g", "-gz", "-fno-eliminate-unused-debug-types", ROOT / "tests/programs/string_map.cc",
        "-o", "a", cwd=tmp_path)
    addresses = source_lines.random_addresses(tmp_path / "a", 100)

    def named():
        return run(SKID.parent / "symbolize", tmp_path / "a", input=addresses,
                   env={"XDG_CACHE_HOME": str(tmp_path / "cache")}).stdout

    limited = run("prlimit", "--fsize=1000", SKID.parent / "symbolize", tmp_path / "a", input=addresses,
                  env={"XDG_CACHE_HOME": str(tmp_path / "cache")}).stdout
    cold = named()
    assert limited == cold
    files = {path: path.read_bytes() for path in (tmp_path / "cache/skid").glob("*.section")}
    assert files and "string_map.cc" in cold and named() == cold
    for path, content in files.items():
        path.write_bytes(bytes(1000) + content[1000:])
    assert named() == cold and all(path.read_bytes() == content for path, content in files.items())


@on_x86
@pytest.mark.parametrize("kind", ["map", "dump"])
def test_jit_code_at_a_reused_address(tmp_path, program, kind):
    (tmp_path / skid("record", program("toy_jit.c"), kind, 2, cwd=tmp_path).stdout.strip()).unlink()
    leaves = skid("script", "-G", "-F", "ip,sym", cwd=tmp_path).stdout.split()
    assert [name for name, _ in itertools.groupby(w for w in leaves if w in ("first", "second"))] == ["first", "second"]
    assert all(stack[stack.index("second") - 1] == "main" for stack in containing(stacks_of(tmp_path), "second"))


@on_x86
@pytest.mark.threads
@pytest.mark.parametrize("recorder", ["skid", "perf"])
def test_jit_code_without_frame_pointers_is_unwound_by_its_dump(tmp_path, program, recorder):
    if recorder == "skid":
        record(tmp_path, program("toy_jit.c"), "frames")
    else:
        perf_record(tmp_path, "-k", "mono", "-F", "999", "--call-graph", "dwarf", program("toy_jit.c"), "frames")
    for name in "first", "second":
        stacks = containing(stacks_of(tmp_path), name)
        assert total(stacks) > 30 and all(stack[stack.index(name) - 1] == "main" for stack in stacks)


@on_x86
@needs_root
def test_perf_maps_of_perfs_recordings(tmp_path, program):
    path = Path(perf_record(tmp_path, program("toy_jit.c"), "map").stdout.strip())
    try:
        result = report(tmp_path)
        assert "reused" in result.stderr and not {"first", "second"} & set(rows(result.stdout))
        path.write_text(untidy(path.read_text().splitlines()[0]))
        assert functions(tmp_path)["first"] > 500
        os.chown(path, NOBODY, NOBODY)
        result = report(tmp_path)
        assert "another user" in result.stderr and not rows(result.stdout)["first"]
    finally:
        path.unlink()


FIBONACCI = {
    "node": ("a.js", "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }\nfib(37)"),
    "java": ("A.java", "class A { static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
                       " public static void main(String[] a) { System.out.println(fib(40)); } }"),
    "python": ("a.py", "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(31)"),
}


def record_runtime(folder, *arguments):
    """Removes the runtime's files afterwards, so that names can come only from the recording."""
    record(folder, *arguments)
    for pid in set(skid("script", "-G", "-F", "pid", cwd=folder).stdout.split()):
        for left in (f"/tmp/perf-{pid}.map", f"/tmp/perf-pid{pid}.log", f"/tmp/jit-{pid}.dump",
                     folder / f"jit-{pid}.dump"):
            Path(left).unlink(missing_ok=True)


@pytest.mark.parametrize("command", ["--jit node", "node --perf-prof", "--jit java", "--jit python3.12",
                                     "python3.13 -Xperf_jit"])
def test_runtimes(tmp_path, command):
    runtime = re.search("node|java|python", command)[0]
    find = peer if runtime == "python" else need
    words = [find(word) if word.startswith(runtime) else word for word in command.split()]
    name, source = FIBONACCI[runtime]
    (tmp_path / name).write_text(source)
    record_runtime(tmp_path, *words, name)
    stacks = Counter({stack: count for stack, count in stacks_of(tmp_path).items() if "fib" in " ".join(stack)})
    assert total(stacks) > 30 and total(containing(stacks, "[truncated]")) < total(stacks) / 10


def test_java_code_that_was_freed_keeps_its_own_name(tmp_path):
    run(need("javac"), "-d", tmp_path, ROOT / "tests/programs/Churn.java")
    record_runtime(tmp_path, "--jit", need("java"), "-XX:ReservedCodeCacheSize=4m", "-XX:SweeperThreshold=0.01",
                   "-Xbatch", "Churn")
    samples = skid("script", "-G", "-F", "comm,ip,sym", cwd=tmp_path).stdout
    pairs = re.findall(r"^ *(T\d+) +\w+ (?:long|void) Churn\$(T\d+)/0x\w+\.(?:work\(long\)|run\(\))$", samples, re.M)
    assert all(thread == owner for thread, owner in pairs) and len(set(pairs)) > 20


def test_javas_map_without_its_log_is_said_to_be_unsure(tmp_path):
    (tmp_path / "A.java").write_text(FIBONACCI["java"][1])
    record_runtime(tmp_path, need("java"), "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "A.java")
    result = report(tmp_path)
    assert "A.fib" in result.stdout and "may be wrong" in result.stderr and "LogCompilation" in result.stderr


@pytest.mark.parametrize("flag", ["-Xperf", "-Xperf_jit"])
def test_both_sides_of_a_fork_in_python(tmp_path, flag):
    source = "".join(f"def {name}():\n    for _ in range(9 ** 7): pass\n" for name in ("before", "parent", "child"))
    record_runtime(tmp_path, peer("python3.13"), flag, "-c",
                   f"import os\n{source}before()\nif os.fork(): parent(); os.wait()\nelse: child()")
    stacks = stacks_of(tmp_path)
    assert all(total(containing(stacks, f"py::{name}:<string>")) > 10 for name in ("before", "parent", "child"))


@on_x86
def test_stacks_pass_through_v8s_builtins(tmp_path):
    """Sorting runs in builtins that have a frame, and comparing strings in one that has none."""
    record_runtime(tmp_path, "--jit", need("node"), "-e", """
        const words = Array.from({length: 5000}, (_, i) => "word" + i * 7919 % 1000);
        function order(a, b) { return a < b ? -1 : 1 }
        function outer() { for (let i = 0; i < 300; i++) words.slice().sort(order) }
        outer()""")
    stacks = containing(stacks_of(tmp_path), "Builtins_ArrayTimSort")
    if not stacks:
        pytest.skip("this Node has no symbols for its builtins")
    assert total(containing(stacks, "[truncated]")) < total(stacks) / 20
    comparing = Counter({stack: count for stack, count in stacks.items() if stack[-1] == "Builtins_StringLessThan"})
    called_by_order = sum(count for stack, count in comparing.items() if "order" in stack[-2])
    assert called_by_order > 0.8 * total(comparing) > 10


def test_people_see_free_under_its_usual_name(tmp_path):
    (tmp_path / "a.c").write_text("#include <stdlib.h>\nint main() { for (int i = 2e7; i--;) free(malloc(9)); }\n")
    run("gcc", "-fno-builtin", "a.c", cwd=tmp_path)
    record(tmp_path, "./a.out")
    assert functions(tmp_path)["free"] > 3 and functions(tmp_path, "-S", "free")["free"] > 3


def test_a_runtime_without_its_flag_gets_a_hint(tmp_path):
    record(tmp_path, need("node"), "-e", FIBONACCI["node"][1])
    assert "--perf-basic-prof" in report(tmp_path).stderr
