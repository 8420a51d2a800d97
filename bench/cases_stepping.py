"""Branch records without hardware: whether they are true, what they cost, and what a compiler gains from them."""
import math
import random
import shlex
import statistics
from pathlib import Path

import edges
from harness import PYTHON, SKID, SOURCES, WORK, Command, Table, Unavailable, case, made, need, run, seconds

RECORDING = WORK / "stepped.data"
RECORD: Command = [SKID, "record", "-b", "-e", "cpu-clock:u", "-o", RECORDING, "--"]
SAME_HASHES = {"PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0"}
DUKTAPE = Path("/usr/share/duktape")
LLVM = Path("/usr/lib/llvm-19/bin")

PYTHON_WORK = """
counts = {}
for i in range(500000):
    key = "k%d" % (i * 7919 % 5003)
    counts[key] = counts.get(key, 0) + len(key.upper().split("1"))
    if i % 10000 == 0:
        sorted(counts.items())
"""
PERL_WORK = r"""
for $i (1..300000) { $k = "k" . $i * 7919 % 5003; $h{$k} += () = $k =~ /[1-4]/g; @s = sort keys %h unless $i % 20000 }
"""
AWK_WORK = 'BEGIN { for (i = 0; i < 400000; i++) a[i * 7919 % 100003 "x"] += length(i); for (k in a) n += k ~ /1.*2/ }'
SQL_WORK = """
create table t(a primary key, b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 100000)
insert into t select i * 7919 % 100003, 'v' || (i % 977) from n;
select count(*), max(x.b) from t x join t y on y.a = x.a + 1 group by x.b;
"""


def write_words(path: Path, count: int = 700000) -> None:
    chooser = random.Random(1)
    words = ["".join(chooser.choices("etaoinshrdlucmfw", k=chooser.randint(2, 9))) for _ in range(5000)]
    path.write_text(" ".join(chooser.choices(words, [1 / rank for rank in range(1, 5001)], k=count)))


def programs() -> list[tuple[str, Path, Command]]:
    """A name, the binary that does the work, and a run that is short enough for callgrind."""
    return [("gzip", need("gzip"), ["gzip", "-c", made("words.txt", write_words)]),
            ("CPython", PYTHON, [PYTHON, "-S", "-c", PYTHON_WORK]),
            ("Perl", need("perl"), ["perl", "-e", PERL_WORK]),
            ("SQLite", Path("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0"), [need("sqlite3"), ":memory:", SQL_WORK]),
            ("mawk", need("mawk"), ["mawk", AWK_WORK]),
            ("bzip2", Path("/usr/lib/x86_64-linux-gnu/libbz2.so.1"),
             [need("bzip2"), "-c", made("fewer-words.txt", lambda path: write_words(path, 150000))])]


def repeated(command: Command, duration: float) -> Command:
    times = math.ceil(duration / run(command, env=SAME_HASHES).cpu)
    return ["sh", "-c", f"for i in $(seq {times}); do {shlex.join(map(str, command))}; done"]


@case
def stepping_accuracy(table: Table) -> None:
    need("valgrind")
    for name, binary, command in programs():
        code = edges.Code(binary)
        counts = made(f"callgrind-{name}", lambda path: run(
            [*edges.CALLGRIND, f"--callgrind-out-file={path}", *command], env=SAME_HASHES))
        exact = edges.exact_profile(counts, code)
        run([*RECORD, *repeated(command, 10)], env=SAME_HASHES)
        bursts = edges.recorded_bursts(SKID, RECORDING, code)
        ours, wrong = edges.profile(bursts, code), edges.impossible(bursts, code)
        unseen = sum(count for edge, count in ours.items() if edge not in exact)
        table.figure(f"stepped edges that the code rules out, {name}", f"{len(wrong)} of {len(ours)}",
                     f"{unseen} of {ours.total()} records not in callgrind's run", target="0", met=not wrong)
        share = edges.overlap(ours, exact)
        table.figure(f"overlap with exact edge counts after 10 s, {name}", f"{share:.1f}%", target="85%",
                     met=share >= 85)


@case
def stepping_slowdown(table: Table) -> None:
    """By the program's own clock, which leaves out the recorder's start and end."""
    def times(prefix: Command, command: Command) -> tuple[float, float]:
        """On the clock, and the share of that which was spent off the CPU."""
        timed = run([*prefix, "bash", "-c", 'TIMEFORMAT="took %R %U %S"; time "$@"', "-", *command], env=SAME_HASHES)
        wall, user, system = map(float, timed.stderr.split("took ")[1].split()[:3])
        return wall, 1 - (user + system) / wall

    for name, _, once in programs():
        command = repeated(once, 0.6)
        pairs = [(times([], command), times(RECORD, command)) for _ in range(31)]
        percent = 100 * (statistics.median(recorded[0] / alone[0] for alone, recorded in pairs) - 1)
        waited = statistics.median(recorded[1] for _, recorded in pairs)
        table.figure(f"slowdown under record -b, {name}", f"{percent:.1f}%", result=f"waits {waited:.1%} of the time",
                     target="10%", met=percent <= 10)


def build_duktape(output: Path, *flags: str) -> None:
    run([need(LLVM / "clang"), "-O2", "-gline-tables-only", "-fdebug-info-for-profiling", "-Wl,--emit-relocs", *flags,
         f"-I{DUKTAPE}", DUKTAPE / "duktape.c", SOURCES / "run_js.c", "-lm", "-o", output])


@case
def stepping_pgo(table: Table) -> None:
    """The steps of docs/pgo.md."""
    if not (DUKTAPE / "duktape.c").exists():
        raise Unavailable("duktape-dev is not installed")
    plain, guided, bolted = made("js", build_duktape), WORK / "js-pgo", WORK / "js-bolt"
    text, profile, layout = WORK / "js.script", WORK / "js.prof", WORK / "js.fdata"
    run([*RECORD[:-1], "-F", 499, "--", *repeated([plain, SOURCES / "train.js"], 10)])
    run([SKID, "script", "-i", RECORDING, "-F", "ip,brstack", "--show-mmap-events"], stdout=text)
    run([need(LLVM / "llvm-profgen"), f"--binary={plain}", f"--perfscript={text}", f"--output={profile}"])
    build_duktape(guided, f"-fprofile-sample-use={profile}")
    run([need(LLVM / "perf2bolt"), "-p", RECORDING, "-o", layout, plain])
    run([LLVM / "llvm-bolt", plain, "-o", bolted, f"-data={layout}", "-reorder-blocks=ext-tsp",
         "-reorder-functions=cdsort", "-split-functions"])

    builds = (plain, guided, bolted)
    if len({edges.output_of(build, SOURCES / "measure.js") for build in builds}) != 1:
        raise RuntimeError("the builds of Duktape disagree")
    rounds = [[run([build, SOURCES / "measure.js"]).cpu for build in builds] for _ in range(31)]
    before, *after = [statistics.median(times[index] for times in rounds) for index in range(len(builds))]
    for how, time in zip(("clang -fprofile-sample-use", "BOLT"), after):
        table.figure(f"Duktape from a stepped profile, by {how}", seconds(time), f"-O2 {seconds(before)}",
                     f"{before / time:.2f}x")
