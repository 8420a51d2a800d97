"""Reading every form of perf.data, sound and damaged, from files that synthetic.py writes."""
import os
import random
import resource
import select
import struct
import subprocess
from pathlib import Path

import pytest

import synthetic as s
from harness import NOBODY, SKID, needs_root, peer, run, skid

FIELDS = "comm,tid,time,period,ip,dso"


def script(data, folder, fields=FIELDS, *options, **more):
    (folder / "in.data").write_bytes(data)
    return skid("script", "-i", folder / "in.data", "--ns", "-F", fields, *options, **more)


def rows(result):
    return [line.split() for line in result.stdout.splitlines() if line.strip()]


def counted(count, **options):
    recording = s.Recording(**options)
    for number in range(1, count + 1):
        recording.sample(time=number, period=number)
    return recording


def periods(result):
    return [int(row[0]) for row in rows(result)]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("seed", range(12))
def test_what_is_written_is_read_in_any_form(seed, order, tmp_path):
    rng = random.Random(seed)
    recording, samples = s.random_recording(rng, order)
    if seed % 3:
        recording.compress(kind=79 + 2 * (seed % 3))
    data = recording.pipe() if seed % 2 else recording.file()
    assert rows(script(data, tmp_path, FIELDS, "-G")) == [
        ["worker", "1", f"0.{sample['time']:09}:", str(sample["period"]), f"{sample['ip']:x}", "(/nowhere/libwork.so)"]
        for sample in samples]

    # Converting decodes and encodes every field, so it must give back the bytes of the little-endian twin.
    skid("convert", "-i", tmp_path / "in.data", "-o", tmp_path / "out.data")
    twin, _ = s.random_recording(random.Random(seed), "<")
    converted = (tmp_path / "out.data").read_bytes()
    assert all(record in converted for record in twin.records)


@pytest.mark.threads
@pytest.mark.parametrize("form", ["file", "pipe"])
def test_standard_input(form):
    result = skid("script", "-i", "-", "-F", "period", input=getattr(counted(20000), form)(), text=False)
    assert periods(result) == list(range(1, 20001))


@pytest.mark.parametrize("order", "<>")
def test_old_magic_and_attr_size(order, tmp_path):
    data = counted(3, order=order, attr_size=64).file(magic=b"PERFFILE")
    assert periods(script(data, tmp_path, "period")) == [1, 2, 3]


@pytest.mark.threads
@pytest.mark.parametrize("compressed", [False, True])
def test_a_late_record_changes_no_sample_of_a_released_round(compressed, tmp_path):
    """The first round is released by the end of the second, and is still being counted when the late name comes."""
    recording = s.Recording()
    recording.comm("early")
    for moment in range(1, 30001):
        recording.sample(time=moment)
    recording.round()
    recording.sample(time=40000)
    recording.round()
    recording.comm("late", time=20000)
    (tmp_path / "in.data").write_bytes((recording.compress(piece=9000) if compressed else recording).file())
    table = rows(skid("report", "-i", tmp_path / "in.data", "--stdio", "-q", "-n", "-s", "comm"))
    assert [row[1:] for row in table] == [["30000", "early"], ["1", "late"]]


def test_threads_folder_is_merged_by_time(tmp_path):
    recording = counted(100)
    for part in range(2):
        (tmp_path / f"data.{part}").write_bytes(b"".join(recording.records[part::2]))
    recording.records = []
    recording.comm("worker")
    (tmp_path / "data").write_bytes(recording.file())
    assert periods(skid("script", "-i", tmp_path, "-F", "period")) == list(range(1, 101))
    (tmp_path / "data.0").unlink()
    result = skid("script", "-i", tmp_path, "-F", "period")
    assert periods(result) == list(range(2, 101, 2)) and "missing" in result.stderr


def test_the_first_file_of_a_threads_folder_points_to_the_rest(tmp_path):
    run(peer("perf"), "record", "-q", "--no-bpf-event", "--threads", "-o", tmp_path / "folder", "true")
    assert "name the folder" in skid("script", "-i", tmp_path / "folder/data").stderr
    assert "name the folder" not in skid("script", "-i", tmp_path / "folder").stderr


@pytest.mark.parametrize("order", "<>")
def test_leader_sampling_gives_each_counter_its_advance(order, tmp_path):
    events = [s.Event(name, id, s.USUAL | s.ID | s.READ, read_format=s.FORMAT_GROUP | s.FORMAT_ID)
              for id, name in ((1, "first"), (2, "second"))]
    recording = s.Recording(*events, order=order)
    for moment, values in enumerate([(10, 5), (30, 5), (60, 12)], 1):
        recording.sample(time=moment, counters=tuple(zip(values, (1, 2))))
    assert rows(script(recording.file(), tmp_path, "period,event")) == [
        ["10", "first:"], ["5", "second:"], ["20", "first:"], ["30", "first:"], ["7", "second:"]]


def test_deferred_callchains_join_their_samples(tmp_path):
    recording = s.Recording(s.Event(sample_type=s.USUAL | s.CALLCHAIN, flags=s.SAMPLE_ID_ALL | s.DEFER_CALLCHAIN))
    for moment, cookie in ((1, 77), (2, 77), (4, 78)):
        recording.sample(time=moment, chain=(s.CONTEXT_KERNEL, 0xa0 + moment, s.CONTEXT_DEFERRED, cookie))
    recording.side_band(22, recording.words(77, 2, 0xb1, 0xb2), time=3)
    expected = [["a1"], ["b1"], ["b2"], ["a2"], ["b1"], ["b2"], ["a4"]]
    assert rows(script(recording.file(), tmp_path, "ip")) == expected
    skid("convert", "-i", tmp_path / "in.data", "-o", tmp_path / "out.data")
    assert rows(run("/usr/bin/perf", "script", "-i", tmp_path / "out.data", "-F", "ip")) == expected


def test_guest_addresses_are_not_the_hosts(tmp_path):
    recording = s.Recording()
    recording.mmap("/host.so", 0x1000, 0x1000)
    recording.mmap("/guest.so", 0x1000, 0x1000, misc=s.GUEST_USER)
    recording.sample(time=1)
    recording.sample(time=2, misc=s.GUEST_USER)
    assert rows(script(recording.file(), tmp_path, "ip,dso")) == [["1000", "(/host.so)"], ["1000", "([unknown])"]]


def test_unknown_records_features_and_traces_are_skipped_with_notes(tmp_path):
    recording = counted(1)
    recording.add(120, bytes(8))
    recording.add(70, recording.words(1))
    recording.add(71, recording.words(64, 0, 0, 0, 0))
    recording.records.append(b"\xff" * 64)
    recording.sample(time=2, period=2)
    recording.features[77] = b"later"
    result = script(recording.file(), tmp_path, "period")
    assert periods(result) == [1, 2]
    assert all(text in result.stderr for text in ("type 120", "77", "64 bytes of Intel PT"))


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_cut_file_gives_what_it_holds_and_convert_repairs_it(form, tmp_path):
    recording = counted(100)
    data = getattr(recording, form)()
    result = script(data[:data.index(recording.records[50]) + 20], tmp_path, "period")
    assert periods(result) == list(range(1, 51)) and "cut short" in result.stderr
    skid("convert", "-i", tmp_path / "in.data", "-o", tmp_path / "out.data")
    assert periods(run(peer("perf"), "script", "-i", tmp_path / "out.data", "-F", "period")) == list(range(1, 51))


@pytest.mark.parametrize("header", [(9, 0, 0), (0, 0, 40), (9, 0, 16), (0x41414141, 0, 40)])
def test_corrupt_record_is_located(header, tmp_path):
    recording = counted(10)
    offset = recording.file().index(recording.records[5])
    recording.records[5] = struct.pack("IHH", *header) + recording.records[5][8:]
    result = script(recording.file(), tmp_path, "period", status=1)
    assert periods(result) == [1, 2, 3, 4, 5] and hex(offset) in result.stderr


def test_a_whole_file_whose_compressor_kept_the_last_bytes(tmp_path):
    recording = counted(5)
    recording.records[-1] = recording.records[-1][:-8]
    result = script(recording.compress().file(), tmp_path, "period")
    assert periods(result) == [1, 2, 3, 4] and "cut short" in result.stderr


@pytest.mark.release_only
@pytest.mark.parametrize("size", [8, 65528])
def test_decompression_bomb_is_refused_in_little_memory(size, tmp_path):
    recording = counted(1)
    recording.records = [recording.encode(21, bytes(size - 8 if size > 8 else 24))] * (2**22 // (size + 24))
    recording.compress(piece=60000).records *= 4000
    (tmp_path / "in.data").write_bytes(recording.file())
    result = skid("report", "-i", tmp_path / "in.data", status=1,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)))
    assert "expand" in result.stderr


def test_padding_does_not_pay_for_a_bomb(tmp_path):
    recording = counted(1)
    recording.records = [recording.encode(21, bytes(65520))] * 64
    recording.compress(piece=60000).records *= 1000
    skippable_frame = struct.pack("<II", 0x184D2A50, 60000) + bytes(60000)
    recording.records[:0] = [recording.encode(81, skippable_frame)] * 20
    (tmp_path / "in.data").write_bytes(recording.file())
    assert "expand" in skid("report", "-i", tmp_path / "in.data", status=1).stderr


@pytest.mark.parametrize("data,message", [(b"", "empty"), (b"\x1f\x8b" + bytes(30), "gzip"), (b"x" * 200, "PERFILE2"),
                                          (b"PERFILE2h", "cut short")])
def test_other_files_are_named(data, message, tmp_path):
    assert message in script(data, tmp_path, status=1).stderr


@pytest.mark.parametrize("order", "<>")
def test_sort_by_cgroup_namespace(order, tmp_path):
    recording = s.Recording(s.Event("one", 1, s.USUAL), order=order)
    recording.sample(time=1, period=1)
    recording.side_band(16, recording.pack("II", 1, 1) + recording.words(7, *[9] * 12, 3, 0xeffffffb), time=2)
    recording.sample(time=3, period=3)
    (tmp_path / "in.data").write_bytes(recording.file())
    table = rows(skid("report", "-i", tmp_path / "in.data", "--stdio", "-q", "-s", "cgroup_id"))
    assert table == [["75.00%", "3/0xeffffffb"], ["25.00%", "0/0x0"]]


@pytest.mark.parametrize("order", "<>")
def test_evlist_buildid_list_and_header(order, tmp_path):
    recording = s.Recording(s.Event("one\x1b", 1, s.USUAL | s.ID), s.Event("two", 2, s.USUAL | s.ID), order=order)
    recording.features[s.GROUP_DESC] = recording.pack("I", 1) + recording.string("both") + recording.pack("II", 0, 2)
    recording.features[2] = recording.encode(0, recording.pack("i", -1) + s.padded(b"\xab" * 20, 24) + b"/x\0\0", 2)
    recording.sample()
    assert "# hostname : elsewhere\n" in script(recording.file(), tmp_path, FIELDS, "--header-only").stdout
    read = ("-i", tmp_path / "in.data")
    assert skid("evlist", "-g", *read).stdout == "both{one\\x1b,two}\n"
    assert "sample_type: IP|TID|TIME|ID|PERIOD, sample_id_all: 1," in skid("evlist", "-v", *read).stdout
    assert skid("buildid-list", *read).stdout == "ab" * 20 + " /x\n"


def test_percent_of_time_needs_no_stored_times(tmp_path):
    assert periods(script(counted(101).pipe(), tmp_path, "period", "--time", "50%/2")) == list(range(51, 102))


def test_a_live_pipe_is_printed_as_it_comes():
    recording = counted(3)
    recording.round()
    recording.round()
    with subprocess.Popen([SKID, "script", "-i", "-", "-F", "period"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as reader:
        reader.stdin.write(recording.pipe() + b"\x09\0")
        reader.stdin.flush()
        assert select.select([reader.stdout], [], [], 60)[0]
        assert int(reader.stdout.readline()) == 1


def test_output_through_links_and_devices(tmp_path):
    (tmp_path / "in.data").write_bytes(counted(2).file())
    convert = ("convert", "-i", tmp_path / "in.data", "-o")
    skid(*convert, "/dev/null")
    assert Path("/dev/null").is_char_device()
    (tmp_path / "link").symlink_to("target")
    for _ in range(2):
        skid(*convert, tmp_path / "link")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.data", "link", "target", "target.old"]
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").stat().st_mode & 0o777 == 0o600
    assert "folder" in skid(*convert, tmp_path, status=1).stderr


@needs_root
def test_another_users_link_is_not_followed(tmp_path):
    (tmp_path / "in.data").write_bytes(counted(2).file())
    (tmp_path / "precious").write_text("keep")
    (tmp_path / "link").symlink_to("precious")
    os.lchown(tmp_path / "link", NOBODY, NOBODY)
    assert "another user" in skid("convert", "-i", tmp_path / "in.data", "-o", tmp_path / "link", status=1).stderr
    assert (tmp_path / "precious").read_text() == "keep"


def test_convert_unwinds_perfs_stack_copies(tmp_path):
    run(peer("perf"), "record", "--no-bpf-event", "-N", "-e", "cpu-clock:u", "--call-graph", "dwarf", "-o",
        tmp_path / "in.data", "--", "/usr/bin/python3", "-c", "sum(range(5000000))")
    skid("convert", "-i", tmp_path / "in.data", "-o", tmp_path / "out.data")
    assert (tmp_path / "out.data").stat().st_size < (tmp_path / "in.data").stat().st_size / 10
    stacks = run("/usr/bin/perf", "script", "-i", tmp_path / "out.data", "--no-inline", "-F", "ip,sym").stdout
    assert stacks.count("Py_BytesMain") > 0.8 * stacks.count("\n\n") > 0


def test_convert_selects_samples_and_keeps_their_names(tmp_path):
    recording = s.Recording()
    recording.comm("early", time=1)
    for second in range(2, 6):
        recording.sample(time=second * 10**9, period=second)
    (tmp_path / "in.data").write_bytes(recording.file())
    skid("convert", "-i", tmp_path / "in.data", "-o", tmp_path / "out.data", "--time", "2.5,4.5")
    assert rows(skid("script", "-i", tmp_path / "out.data", "-F", "comm,period")) == [["early", "3"], ["early", "4"]]


def test_overview_of_very_many_events(tmp_path):
    recording = s.Recording(*(s.Event(f"e{number}", number + 1, s.USUAL | s.ID) for number in range(300)))
    for event in recording.events:
        recording.comm(f"only-{event.name}", pid=event.id)
        recording.sample(event, pid=event.id)
    (tmp_path / "in.data").write_bytes(recording.file())
    lines = [row for row in rows(skid("report", "-i", tmp_path / "in.data")) if row[0] == "Commands"]
    assert lines == [["Commands", f"only-{event.name}", "100.0%"] for event in recording.events]
