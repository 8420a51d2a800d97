"""Reading branch records: against perf on real recordings, and against known answers on written ones."""
import json
import platform
import random
import re
from collections import Counter

import pytest
from harness import corpus, peer, run, skid
from synthetic import BRANCH_STACK, CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER, KERNEL, USUAL, Event, Recording

REAL = ["quipper--lbr-skylake-4.14", "quipper--arm64-etm-branch-hw-index", "quipper--amd-zen4-lbrv2-spec",
        "quipper--callgraph-lbr-3.8", "quipper--lbr-3.4", "autofdo--lbr-haswell-6.8", "simpleperf--lbr",
        "autofdo--arm64-etm-kernel-branches", "autofdo--lbr-skylake-propeller-sample", "simpleperf--lbr-old"]
CALL_STACKS = "covlizer--lbr-callstack-haswell-6.12"
# In these, perf takes names from this machine's files, or puts user addresses in the kernel's mapping.
MISNAMED_BY_PERF = {"quipper--callgraph-lbr-3.8", "quipper--lbr-3.4", "autofdo--lbr-haswell-6.8", "simpleperf--lbr-old"}
ANY, ANY_CALL, STACK, HW_INDEX = 1 << 3, 1 << 4, 1 << 11, 1 << 17
MISPREDICTED, PREDICTED, IN_TX, ABORT = 1, 2, 4, 8
HAS_BRANCHES, CPU_PMU_CAPS = 15, 28
BASE = 0x400000


def both(*arguments):
    return skid(*arguments).stdout, run(peer("perf"), *arguments, "-f", "--no-itrace").stdout


def totals(text, columns=None):
    """The samples of each key in a table that was printed with -F sample,... -t '|'."""
    sums = Counter()
    for line in text.splitlines():
        if line.strip() and not line.startswith("#"):
            count, *key = (cell.strip() for cell in line.split("|"))
            sums[tuple(key[:columns])] += int(count)
    return sums


@pytest.mark.parametrize("name", [*REAL, CALL_STACKS])
def test_script_prints_branches_as_perf_does(name):
    naming = [] if name in MISNAMED_BY_PERF else ["brstacksym", "brstackoff", "ip,brstack,dso"]
    for fields in ["brstack", *naming]:
        ours, theirs = both("script", "-F", fields, "-i", corpus(f"{name}.data"))
        assert ours == theirs and "/" in ours


@pytest.mark.parametrize("name", REAL)
def test_report_sums_branches_as_perf_does(name):
    naming = [] if name in MISNAMED_BY_PERF else ["symbol_from,symbol_to,dso_from,dso_to"]
    for keys in ["mispredict,abort,in_tx", *naming]:
        ours, theirs = both("report", "--stdio", "-t", "|", "-w", "12,90,90,90,90", "-F", f"sample,{keys}", "-s", keys,
                            "-i", corpus(f"{name}.data"))
        assert totals(ours) == totals(theirs, keys.count(",") + 1) != Counter()


@pytest.mark.parametrize("name", REAL)
def test_cycles_are_those_that_perf_lists(name):
    path = corpus(f"{name}.data")
    listed = Counter(entry.split("/")[5] for entry in both("script", "-F", "brstack", "-i", path)[1].split())
    ours = totals(skid("report", "-t", "|", "-F", "sample,cycles", "-i", path).stdout)
    assert ours == {("-" if cycles == "0" else cycles,): count for cycles, count in listed.items()}


@pytest.mark.parametrize("flags", [[], ["--stitch-lbr"]])
def test_real_call_stacks_are_perfs(flags):
    ours, theirs = both("script", "-F", "ip,dso", "--no-inline", *flags, "-i", corpus(f"{CALL_STACKS}.data"))
    assert ours == theirs and ours.count("\n") > 5000


def test_branches_are_the_default_view_of_a_file_that_has_them():
    path = corpus("simpleperf--lbr.data")
    assert "Source Symbol" in skid("report", "-i", path).stdout
    assert "Source Symbol" not in skid("report", "--no-branch-stack", "--stdio", "-i", path).stdout
    assert "Source Symbol" not in skid("report", "--stdio", "-i", corpus(f"{CALL_STACKS}.data")).stdout


class Written:
    """A recording of tests/programs/known_stack.c with whatever branches a test gives it."""

    def __init__(self, binary, folder):
        self.binary, self.path = binary, folder / "perf.data"
        rows = (line.split() for line in run("nm", binary).stdout.splitlines())
        self.at = {row[2].split(".")[0]: BASE + int(row[0], 16) for row in rows if len(row) == 3}

    def write(self, samples, branch_type=ANY, sample_type=USUAL | BRANCH_STACK, depth=None):
        recording = Recording(Event("cycles", type=0, sample_type=sample_type, branch_type=branch_type))
        if sample_type & BRANCH_STACK and not branch_type & STACK:
            recording.features[HAS_BRANCHES] = b""
        if depth:
            recording.features[CPU_PMU_CAPS] = (recording.pack("I", 1) + recording.string("branches")
                                                + recording.string(str(depth)))
        recording.comm("known")
        recording.mmap(str(self.binary), BASE, 0x100000)
        for time, sample in enumerate(samples, 1):
            recording.sample(**{"ip": self.at["leaf"], "time": time, **sample})
        self.path.write_bytes(recording.file())
        return ["--symfs", "/", "-i", self.path]

    def rows(self, *flags):
        result = skid("report", "--json", "--symfs", "/", "-i", self.path, *flags)
        return json.loads(result.stdout)["events"][0]["rows"]


@pytest.fixture
def written(program, tmp_path):
    return Written(program("known_stack.c"), tmp_path)


def test_every_key(written):
    leaf, middle = written.at["leaf"], written.at["middle"]
    call = (middle + 4, leaf, MISPREDICTED | IN_TX | 7 << 4 | 4 << 20)
    arguments = written.write([{"branches": [(leaf + 2, middle + 9, PREDICTED | ABORT | 6 << 20), call, call]}])
    keys = "symbol_from,symbol_to,dso_from,dso_to,addr_from,addr_to,mispredict,abort,in_tx,cycles,type"
    name = written.binary.name
    assert [list(row.values())[6:] for row in written.rows("-b", "-s", keys)] == [
        ["middle", "leaf", name, name, "[.] middle+0x4", "[.] leaf+0x0", "Y", ".", "T", "7", "CALL"],
        ["leaf", "middle", name, name, "[.] leaf+0x2", "[.] middle+0x9", "N", "A", ".", "-", "RET"]]
    lines = run("addr2line", "-s", "-e", written.binary, hex(call[0] - BASE), hex(call[1] - BASE)).stdout
    top = written.rows("-b", "-s", "srcline_from,srcline_to")[0]
    assert [top[key].split("/")[-1] for key in ("srcline_from", "srcline_to")] == re.findall(r"\S+:\d+", lines)
    assert "report -b" in skid("report", "--no-branch-stack", "-s", "cycles", *arguments, status=1).stderr


def test_pair_totals_of_many_random_branches(written):
    """There are more pairs than a worker's tree holds."""
    rng = random.Random(7)
    samples = [[(rng.randrange(1, 500), rng.randrange(1, 500), rng.randrange(3)) for _ in range(32)]
               for _ in range(6000)]
    arguments = written.write({"branches": branches} for branches in samples)
    table = skid("report", "-b", "-t", "|", "-F", "sample,addr_from,addr_to,mispredict", *arguments).stdout
    assert totals(table) == Counter((f"[H] {source:#018x}", f"[H] {target:#018x}", ["N/A", "Y", "N"][flags])
                                    for branches in samples for source, target, flags in branches)


def loop_samples(top, flags):
    """A loop in which the branch at +4 skips to +12 one time in four, and that at +20 always goes back."""
    turn = [(top + 20, top, flags(PREDICTED, 10))]
    skipping = [(top + 20, top, flags(PREDICTED, 3)), (top + 4, top + 12, flags(MISPREDICTED, 30))]
    return [{"branches": (turn * 3 + skipping) * 2 + turn}] * 5


def test_rates(written):
    def rates():
        return {row["addr_from"]: (row["taken_rate"], row["mispredict_rate"]) for row in written.rows("--branch-rates")}

    written.write(loop_samples(written.at["middle"], lambda prediction, cycles: prediction))
    assert rates() == {"[.] middle+0x4": ("25.0%", "100.0%"), "[.] middle+0x14": ("100.0%", "0.0%")}
    written.write(loop_samples(written.at["middle"], lambda prediction, cycles: 0))
    assert rates() == {"[.] middle+0x4": ("25.0%", "N/A"), "[.] middle+0x14": ("100.0%", "N/A")}
    written.write(loop_samples(written.at["middle"], lambda prediction, cycles: 0), ANY_CALL)
    assert set(rates().values()) == {("N/A", "N/A")}


def test_total_cycles(written):
    arguments = written.write(loop_samples(written.at["middle"], lambda prediction, cycles: cycles << 4))
    blocks = [(row["addr_from"][10:], row["addr_to"][10:], row["period"], round(row["percent"], 2))
              for row in written.rows("--total-cycles")]
    assert blocks == [("+0x0", "+0x4", 300, 44.12), ("+0x0", "+0x14", 300, 44.12), ("+0xc", "+0x14", 30, 4.41)]
    ours, theirs = both("report", "--stdio", "--total-cycles", *arguments)
    assert re.search(r"44\.12% +300 +30 ", ours) and re.search(r"44\.12% +300 +\S+% +30 ", theirs)

    written.write(loop_samples(written.at["middle"], lambda prediction, cycles: 0))
    assert "count of cycles" in skid("report", "--total-cycles", *arguments).stderr
    written.write([], ANY_CALL)
    assert "-j any" in skid("report", "--total-cycles", *arguments, status=1).stderr
    written.write([{}], sample_type=USUAL)
    assert "no branch records" in skid("report", "-b", *arguments, status=1).stderr


def test_history_folds_loops_and_joins_the_callers(written):
    leaf, middle, outer = (written.at[name] for name in ("leaf", "middle", "outer"))
    branches = [(leaf + 9, leaf + 2, PREDICTED | 4 << 4)] * 3 + [(middle + 4, leaf, MISPREDICTED)]
    sample = {"ip": leaf + 5, "branches": branches, "chain": [CONTEXT_USER, leaf + 5, middle + 9, outer + 9]}
    arguments = written.write([sample], sample_type=USUAL | BRANCH_STACK | CALLCHAIN)
    text = skid("report", "--branch-history", "--no-children", "--no-inline", "-q", *arguments).stdout
    assert re.findall(r"(\w+) \S+:\d+ ?(\(.*)?$", text, re.M) == [
        ("leaf", ""), ("leaf", ""), ("leaf", "(cycles:4)"), ("leaf", ""), ("middle", "(predicted:0.0%)"), ("outer", "")]


def test_history_needs_no_callchain(written):
    leaf, middle = written.at["leaf"], written.at["middle"]
    arguments = written.write([{"ip": leaf + 5, "branches": [(middle + 4, leaf, MISPREDICTED)]}],
                              sample_type=USUAL | BRANCH_STACK)
    text = skid("report", "--branch-history", "--no-children", "--no-inline", "-q", *arguments).stdout
    assert re.search(r"middle \S+ \(predicted:0.0%\)", text), text


def test_call_stacks_follow_kernel_frames_and_are_stitched(written):
    """A thread calls and returns at random, over a ring of 8 entries."""
    rng, depth, stack, valid, samples, truth = random.Random(3), 8, [], 0, [], []
    for serial in range(400):
        if len(stack) < 2 or rng.random() < (0.65 if serial < 200 else 0.45):
            stack.append((0x9000 + 16 * serial, 0x20000 + 16 * serial, 0))
            valid = min(valid + 1, depth)
        elif valid > 1:
            stack.pop()
            valid -= 1
        samples.append({"ip": 2**64 - 4096 * 4, "misc": KERNEL, "hw_index": len(stack) % depth,
                        "branches": stack[::-1][:valid], "chain": [CONTEXT_KERNEL, 2**64 - 4096 * 4, CONTEXT_USER, 1]})
        truth.append([2**64 - 4096 * 4, stack[-1][1], *(call[0] for call in reversed(stack))])
    arguments = written.write(samples, STACK | HW_INDEX, USUAL | BRANCH_STACK | CALLCHAIN, depth)

    def stacks(text):
        return [[int(word, 16) for word in block.split()] for block in text.split("\n\n") if block.strip()]

    ours, theirs = both("script", "-F", "ip", *arguments)
    recorded = [whole[:2 + len(sample["branches"])] for whole, sample in zip(truth, samples)]
    assert stacks(ours) == stacks(theirs) == recorded
    ours, theirs = both("script", "-F", "ip", "--stitch-lbr", *arguments)
    assert stacks(ours) == truth and max(map(len, stacks(theirs))) > 2 * depth
    # perf gives up when the ring has wrapped between two samples.
    assert stacks(theirs) == [whole[:len(stack)] for whole, stack in zip(truth, stacks(theirs))]
    written.write(samples, STACK | HW_INDEX, USUAL | BRANCH_STACK | CALLCHAIN)
    assert "changed nothing" in skid("report", "--stitch-lbr", *arguments).stderr


def test_script_prints_any_flags_as_perf_does(written):
    rng = random.Random(5)
    branches = [(rng.getrandbits(rng.randint(1, 64)), rng.getrandbits(rng.randint(1, 64)),
                 rng.randrange(16) | rng.getrandbits(rng.randint(1, 16)) << 4 | rng.randrange(15) << 20
                 | rng.randrange(4) << 24) for _ in range(2000)]
    ours, theirs = both("script", "-F", "brstack", *written.write([{"branches": branches}]))
    assert ours == theirs and len(ours.split()) == len(branches)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is stepped")
def test_stepped_records_have_no_predictions_and_no_history(written):
    skid("record", "-e", "cpu-clock", "-b", "-F", 999, "-o", written.path, written.binary)
    top = written.rows("--branch-rates")[0]
    assert top["addr_from"].startswith("[.] leaf+") and top["mispredict_rate"] == "N/A"
    assert float(top["taken_rate"].rstrip("%")) > 99
    assert "no history" in skid("report", "--branch-history", "-i", written.path, status=1).stderr


@pytest.mark.parametrize("first, second", [("-b", "--total-cycles"), ("--total-cycles", "--branch-history"),
                                           ("--branch-history", "--branch-rates"), ("-b", "--no-branch-stack")])
def test_conflicting_views_are_refused(first: str, second: str) -> None:
    for flags in (first, second), (second, first):
        message = skid("report", *flags, status=2).stderr
        assert first in message and second in message
