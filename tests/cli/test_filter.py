"""Sample filters: in the kernel, in the recorder and on files."""
import operator
import os
import random
import re
import struct
from collections import defaultdict

import pytest

from guest import Guest, without_root
from harness import SKID, corpus, needs_root, peer, run, skid, skid_without_root
from recording import containing, record, stacks_of, total

BASE, PAGE = 0x200000000, 4096
SOME_PAGES = f"addr >= {BASE + 10 * PAGE:#x}, addr < {BASE + 50 * PAGE:#x}, !(addr & 0x1000)"
EXPECTED = [BASE + page * PAGE for page in range(10, 50, 2)]
NOTHING_KNOWN = 0x1e05080021


def counts(text):
    return {word: int(re.search(rf"{word}:? +(\d+)", text).group(1)) for word in ("kept", "filtered", "lost")}


def addresses(folder, *options):
    """By event, in order."""
    found = defaultdict(list)
    for line in skid("script", "-f", "-G", "-F", "event,addr", *options, cwd=folder).stdout.splitlines():
        event, address = line.split()
        found[event.rstrip(":")].append(int(address, 16))
    return found


@pytest.fixture(params=[pytest.param("kernel", marks=needs_root), "recorder"])
def recorder(request, public_path):
    """Records with or without root, and checks that the filters ran where they should."""
    def make(*arguments):
        tool = skid if request.param == "kernel" else skid_without_root
        account = tool("record", "--all-user", *arguments, cwd=public_path).stderr
        assert ("filtering in the recorder" in account) == (request.param == "recorder"), account
        assert ("(in the kernel)" in account) == (request.param == "kernel"), account
        return account
    return make


@pytest.mark.threads
def test_known_pages_give_exactly_the_expected_samples(recorder, public_path, program):
    account = recorder("-c", 1, "-e", "page-faults/name=some/", "--filter", SOME_PAGES, "-e", "page-faults/name=all/",
                       "--filter", "addr >= 0", program("touch_pages.c"))
    found = addresses(public_path)
    assert found["some"] == EXPECTED
    assert counts(account) == {"kept": 20 + len(found["all"]), "filtered": len(found["all"]) - 20, "lost": 0}
    assert counts(skid("report", "-f", "--stats", cwd=public_path).stdout) == counts(account)


def test_kept_samples_have_stacks(recorder, public_path, program):
    """The burst of faults fits the ring, however late the recorder runs."""
    recorder("-c", 1, "--call-graph", "dwarf,4096", "-e", "page-faults", "--filter", SOME_PAGES,
             program("touch_pages.c"), 64)
    assert total(containing(containing(stacks_of(public_path), "touch"), "_start")) == 20


def test_perf_sees_filtered_samples_as_its_own(recorder, public_path, program):
    account = recorder("-c", 1, "-e", "page-faults", "--filter", SOME_PAGES, program("touch_pages.c"))
    stats = run(peer("perf"), "report", "-f", "--stats", cwd=public_path).stdout
    assert re.search(rf"LOST_SAMPLES \(BPF\) events: +{counts(account)['filtered']}\b", stats), stats


def test_uid_and_gid(recorder, public_path, program):
    recorder("-c", 1, "-d", "-e", "page-faults/name=root/", "--filter", "uid == 0, gid == 0",
             "-e", "page-faults/name=other/", "--filter", "uid != 0", program("touch_pages.c"))
    made_by_root = (public_path / "perf.data").stat().st_uid == 0
    assert list(addresses(public_path)) == ["root" if made_by_root else "other"]


OPERATORS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
             ">=": operator.ge, "&": operator.and_}
# What a page fault has, apart from its address.
FIXED = [("mem_lvl == na", True), ("MEM_LVL == L1", False), ("mem_op != load", True), ("mem_snoop == fwd", False),
         ("weight > 0", False), ("period == 1", True), ("pid > 0", True), ("mem_remote == remote", False),
         ("ip < 0x800000000000", True), ("time == 0", False), ("cpu <= 8192", True), ("id > 0", True),
         ("code_pgsz > 0x40000000", False), ("ins_lat == 0", True), ("mem_dtlb == any_hit", False), ("txn & 1", False)]


def random_filter(generator, depth=0):
    """Gives the text and a function of the address. Parentheses are left out wherever precedence allows."""
    if depth == 3 or generator.random() < 0.25:
        if generator.random() < 0.3:
            text, value = generator.choice(FIXED)
            return text, lambda address: value, 3
        name = generator.choice(list(OPERATORS))
        operand = PAGE << generator.randrange(8) if name == "&" else BASE + generator.randrange(256) * PAGE
        space = generator.choice(["", " ", "\r\n\t"])
        return f"addr{space}{name}{space}{operand:#x}", lambda address: bool(OPERATORS[name](address, operand)), 3
    if generator.random() < 0.2:
        text, test, _ = random_filter(generator, depth + 1)
        return f"!({text})", lambda address: not test(address), 3
    level = generator.randrange(3)
    parts = [random_filter(generator, depth + 1) for _ in range(generator.randint(2, 3))]
    text = [", ", " || ", " && "][level].join(f"({text})" if inner < level else text for text, _, inner in parts)
    return text, lambda address: (any if level == 1 else all)(test(address) for _, test, _ in parts), level


def test_random_filters_agree_everywhere(recorder, public_path, program):
    generator = random.Random(6)
    filters = [random_filter(generator)[:2] for _ in range(40)]
    options = [word for number, (text, _) in enumerate(filters)
               for word in ("-e", f"page-faults/name=e{number}/", "--filter", text)]
    every_field = "addr >= 0 || " + " || ".join(text for text, _ in FIXED)
    recorder("-dc1", "-e", "page-faults/name=all/", "--filter", every_field, *options, program("touch_pages.c"))
    live = addresses(public_path)
    assert len(live["all"]) > 256
    for number, (text, test) in enumerate(filters):
        expected = [address for address in live["all"] if test(address)]
        assert live[f"e{number}"] == expected, text
        assert addresses(public_path, "--filter", text)["all"] == expected, text


def source(operation=2, legacy=0, number=0, remote=0, hops=0, snoop=1, snoopx=0, tlb=1):
    return operation | legacy << 5 | snoop << 19 | tlb << 26 | number << 33 | remote << 37 | snoopx << 38 | hops << 43


HIT, MISS, L1, L2, L3, RAM, REMOTE_RAM, REMOTE_CACHE = 2, 4, 8, 0x20, 0x40, 0x80, 0x100, 0x400
SOURCES = {
    "legacy l1": source(legacy=L1 | HIT),
    "legacy l1, number na": source(legacy=L1 | HIT, number=15),
    "number l1": source(number=1, tlb=0x0a),
    "both l1": source(legacy=L1 | HIT, number=1, tlb=0x0c),
    "store l1": source(operation=4, legacy=L1 | HIT),
    "legacy l1 miss": source(legacy=L1 | MISS),
    "both l1 miss": source(legacy=L1 | MISS, number=1),
    "legacy l3": source(legacy=L3 | HIT, snoop=16),
    "legacy ram": source(legacy=RAM | HIT),
    "legacy remote ram": source(legacy=REMOTE_RAM | HIT),
    "number remote ram": source(number=13, remote=1, hops=2),
    "legacy other core": source(legacy=L3 | REMOTE_CACHE | HIT, snoopx=1),
    "nothing": NOTHING_KNOWN,
}


@pytest.mark.parametrize("text, names", [
    ("mem_op == load, mem_lvl == l1", ["legacy l1", "legacy l1, number na", "number l1", "both l1"]),
    ("mem_lvl & l1, mem_op & store", ["store l1"]),
    ("mem_lvl == na", ["legacy l1 miss", "both l1 miss", "nothing"]),
    ("mem_lvl == ram", ["legacy ram", "legacy remote ram", "number remote ram"]),
    ("mem_remote == remote, mem_hops == hops1", ["legacy remote ram", "number remote ram"]),
    ("mem_lvl == any_cache, mem_hops == hops0, mem_remote != remote", ["legacy other core"]),
    ("mem_snoop == fwd", ["legacy other core"]),
    ("mem_snoop == hitm", ["legacy l3"]),
    ("mem_dtlb == any_hit", ["number l1"]),
    ("mem_dtlb & l1_miss", ["both l1"]),
])
def test_every_encoding_of_a_data_source(tmp_path, program, text, names):
    """Plants the words in a real recording, one for each page."""
    record(tmp_path, "-d", "-c", 1, "-e", "page-faults/name=e/", "--filter",
           f"addr >= {BASE}, addr < {BASE + len(SOURCES) * PAGE}", program("touch_pages.c"))
    pieces = (tmp_path / "perf.data").read_bytes().split(struct.pack("<Q", NOTHING_KNOWN))
    assert len(pieces) == len(SOURCES) + 1
    words = [struct.pack("<Q", word) for word in SOURCES.values()] + [b""]
    (tmp_path / "perf.data").write_bytes(b"".join(piece + word for piece, word in zip(pieces, words)))
    kept = addresses(tmp_path, "--filter", text)["e"]
    assert [list(SOURCES)[(address - BASE) // PAGE] for address in kept] == names


@pytest.mark.parametrize("text, wanted", [
    ("mem_lvl == l1", lambda line, weight: "LVL L1 hit" in line),
    ("mem_lvl == lfb || mem_lvl == l3", lambda line, weight: re.search("LVL (LFB|L3).* hit", line)),
    ("mem_op == load, weight > 80", lambda line, weight: "OP LOAD" in line and weight > 80),
])
def test_real_pebs_samples(text, wanted):
    path = corpus("quipper--pebs-load-latency-weight-struct.data")
    lines = run(peer("perf"), "script", "-f", "-i", path, "--ns", "-F", "time,data_src,weight").stdout.splitlines()
    expected = [line.split()[0] for line in lines if wanted(line, int(line.split()[-1]))]
    assert 0 < len(expected) < len(lines)
    assert skid("script", "-f", "-i", path, "--ns", "-F", "time", "--filter", text).stdout.split() == expected


def test_names_are_terms_when_reading(tmp_path, program):
    record(tmp_path, "-d", "-c", 1, "-e", "page-faults/name=e/", "sh", "-c", f"{program('touch_pages.c')} 100; :")
    for text in ("sym == touch", "comm == touch_pages, dso == 'touch_pages', sym == tou?h",
                 "!(sym != \"touch\") && dso != *libc*"):
        assert addresses(tmp_path, "--filter", text)["e"] == [BASE + page * PAGE for page in range(100)]
    assert skid("export", "-f", "folded", "--filter", "sym == touch", cwd=tmp_path).stdout.endswith("touch 100\n")
    assert counts(skid("report", "--stats", "--filter", "sym == touch", cwd=tmp_path).stdout)["kept"] == 100
    assert "sym never matched 'tuoch'" in skid("report", "--filter", "sym == tuoch", cwd=tmp_path).stderr
    assert "record with -W" in skid("report", "--filter", "weight > 3", cwd=tmp_path, status=1).stderr
    assert "skid record" in skid("script", "--filter", "uid == 0", cwd=tmp_path, status=1).stderr


@pytest.mark.parametrize("text, words", [
    ("addr > 0, mem_op == load, mem_lvl == l1", ["'mem_op == load' dropped", "always na", "never filled mem_op"]),
    ("tid > 0 && (addr < 5 || pid == 0)", ["'addr < 5 || pid == 0' dropped", "addr ranged from 0x", "pid was always"]),
])
def test_a_filter_that_drops_everything_says_why(recorder, program, text, words):
    account = recorder("-c", 1, "-e", "page-faults", "--filter", text, program("touch_pages.c"))
    assert counts(account)["kept"] == counts(account)["lost"] == 0
    assert all(word in account for word in words), account


@pytest.mark.parametrize("text, word, message", [
    ("adr > 5", "adr", "did you mean 'addr'"),
    ("addr > 5, mem_lvl == load", "load", "one of l1 l2"),
    ("mem_lvl == 16", "16", "never above 15"),
    ("addr = 5", "=", "one of =="),
    ("addr > 5 pid > 1", "pid", "or its end"),
    ("cgroup < 3", "<", "only == and !="),
    ("cgroup == /no/such/group", "/no/such/group", "cgroup"),
    ("sym == main", "sym", "report or script"),
    ("addr > 99999999999999999999", "99999999999999999999", "not a value"),
])
def test_an_error_points_at_the_word(tmp_path, text, word, message):
    lines = record(tmp_path, "-e", "page-faults", "--filter", text, "true", status=1).splitlines()
    marks = lines[2]
    assert lines[1][marks.index("^"):marks.rindex("^") + 1] == word
    assert message in "\n".join(lines) and not os.listdir(tmp_path)


@pytest.mark.parametrize("text, message", [(" || ".join(["ip > 1"] * 65), "at most 64"), ("(" * 5000, "at most 32")])
def test_limits(tmp_path, text, message):
    assert message in record(tmp_path, "-e", "page-faults", "--filter", text, "true", status=1)


@needs_root
def test_the_longest_filter_loads(tmp_path, program):
    text = " || ".join(f"(addr == {BASE + page * PAGE} && mem_lvl == na)" for page in range(32))
    account = record(tmp_path, "-c", 1, "-e", "page-faults", "--filter", text, program("touch_pages.c"))
    assert counts(account)["kept"] == 32 and "(in the kernel)" in account


@needs_root
def test_other_users_of_the_event_see_everything(tmp_path, program):
    record(tmp_path, "-d", "-c", 1, "-e", "page-faults/name=e/", "--", SKID, "record", "-o", "inner.data", "-c", 1,
           "-e", "page-faults", "--filter", "addr == 1", program("touch_pages.c"))
    assert {BASE + page * PAGE for page in range(256)} <= set(addresses(tmp_path)["e"])


@needs_root
def test_a_tracepoint_takes_the_kernels_field_filter(tmp_path):
    record(tmp_path, "-e", "syscalls:sys_enter_write", "--filter", "count == 3",
           "sh", "-c", "echo a; echo ab; echo abc")
    assert re.findall(r"count: (\w+)", skid("script", cwd=tmp_path).stdout) == ["0x00000003"]


@pytest.mark.release_only
@pytest.mark.parametrize("kernel", ["amd64-6.1", "amd64-6.12"])
def test_older_kernels(tmp_path, kernel):
    guest = Guest(kernel, tmp_path)
    guest.add_program("touch_pages.c")
    pages = f"skid record -o $USER.data -c 1 -e page-faults --filter '{SOME_PAGES}' touch_pages && " \
            "skid script -i $USER.data -F addr"
    mine = f"addr >= {BASE}, addr < {BASE + 256 * PAGE}"
    results = guest.run(
        root=f"USER=root; {pages}",
        nobody="sysctl -qw kernel.perf_event_paranoid=2; " + without_root(f"USER=nobody; {pages}"),
        owner=f"skid record -a -c 1 -e page-faults --filter 'uid == 65534, {mine}' -- "
              f"sh -c \"touch_pages; su nobody -c 'sleep 1; touch_pages 100; sleep 1'\"",
        cgroup="mkdir /cg; mount -t cgroup2 none /cg; echo +cpu >/cg/cgroup.subtree_control; mkdir /cg/web; "
               f"skid record -a -c 1 -e page-faults --filter 'cgroup == /web, {mine}' -- "
               "sh -c 'touch_pages; echo $$ >/cg/web/cgroup.procs; touch_pages 70'",
        by_name="skid script --filter 'cgroup == /web' -F addr | wc -l")
    for user in ("root", "nobody"):
        assert [int(word, 16) for word in results[user].stdout.split()] == EXPECTED, results[user]
    assert ("(in the kernel)" if kernel == "amd64-6.12" else "filtering in the recorder") in results["root"].stderr
    assert counts(results["owner"].stderr)["kept"] == 100
    assert counts(results["cgroup"].stderr)["kept"] == int(results["by_name"].stdout) == 70


def test_readers_refuse_a_second_filter_and_tell_of_one_that_dropped_all(tmp_path, program):
    record(tmp_path, "-q", "-e", "page-faults", "-c", 1, "--filter", "addr == 1", program("touch_pages.c"))
    assert "dropped all" in skid("script", cwd=tmp_path).stderr
    refusal = skid("script", "--filter", "ip > 1", "--filter", "ip > 2", cwd=tmp_path, status=2).stderr
    assert "a second filter" in refusal
