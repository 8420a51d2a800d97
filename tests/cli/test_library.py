"""libskid, through an installed copy. The programs' own assertions fail a test too."""
import json
import os
import re

import pytest

from harness import NOBODY, PROGRAMS, ROOT, need, needs_root, run, skid

FUNCTIONS_ONLY, NO_DEMANGLE = 1, 2
FAILED = 3


def scenarios_of(installed, source):
    driver = installed.build(PROGRAMS / source, "-D_GNU_SOURCE", "-pthread")

    def scenario(*arguments, **options):
        result = run(driver, *arguments, **options)
        assert not result.stderr, "the library prints nothing"
        return result.stdout

    return scenario


@pytest.fixture(scope="module")
def user(installed):
    return scenarios_of(installed, "library_user.c")


@pytest.fixture(scope="module")
def misuser(installed):
    return scenarios_of(installed, "library_misuse.c")


@pytest.fixture(params=["as is", "without root"])
def anyone(request, public_path):
    """Options for run()."""
    if request.param == "as is":
        return {"cwd": public_path}
    if os.geteuid() != 0:
        pytest.skip("the other case ran without root")
    return {"cwd": public_path, "user": NOBODY, "group": NOBODY, "extra_groups": [], "env": {"HOME": str(public_path)}}


def example(installed, name):
    return installed.build(ROOT / "examples" / name)


def folded(text):
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in text.splitlines())}


def test_only_the_header_is_exported(installed):
    header = re.sub(r"/\*.*?\*/", "", (installed.prefix / "include/skid.h").read_text(), flags=re.S)
    library = installed.libraries / "libskid.so"
    symbols = run("nm", "-D", "--defined-only", "-j", library).stdout.split()
    assert set(symbols) == {f"{name}@@SKID_0.1" for name in re.findall(r"\b(skid_\w+)\(", header)} | {"SKID_0.1"}
    imported = {name.split("@")[0] for name in run("nm", "-D", "--undefined-only", "-j", library).stdout.split()}
    assert "malloc" in imported and not imported & {"exit", "abort", "stdout", "stderr", "printf", "puts", "perror"}
    assert "soname: [libskid.so.0]" in run("readelf", "-d", library).stdout
    assert "libskid" not in run("readelf", "-d", installed.prefix / "bin/skid").stdout


@pytest.mark.release_only
@pytest.mark.parametrize("compiler, language, standard", [
    ("gcc", "c", "c99"), ("clang", "c", "c17"), ("g++", "c++", "c++11"), ("clang++", "c++", "c++20")])
def test_the_header_stands_alone(installed, compiler, language, standard):
    run(need(compiler), "-x", language, f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror",
        "-fsyntax-only", *installed.pkg_config("--cflags"), "-", input="#include <skid.h>\n")


def test_example_counts_a_region(installed, anyone):
    lines = run(example(installed, "count.c"), **anyone).stdout.splitlines()
    faults, clock = (line.split() for line in lines)
    assert faults[1].startswith("page-faults") and clock[1] == "msec" and float(clock[0]) > 0
    assert 1000 <= float(faults[0]) <= (5000 if installed.sanitizer else 1003)  # Their shadow memory faults too.


@pytest.mark.threads
def test_example_profiles_itself(installed, anyone):
    stacks = folded(run(example(installed, "profile.cc"), "own.data", **anyone).stdout)
    whole = sum(count for stack, count in stacks.items() if re.match(r"profile;_start;.*;main;spin\(double\)", stack))
    assert whole >= 100 and whole >= 0.9 * sum(stacks.values())


def test_example_writes_a_profile(installed, anyone):
    run(example(installed, "allocations.c"), "bytes.data", **anyone)
    path = anyone["cwd"] / "bytes.data"
    samples = [json.loads(line) for line in skid("script", "--json", "-f", "-i", path).stdout.splitlines()]
    assert len(samples) == 10030 and {(sample["event"], sample["comm"]) for sample in samples} == {
        ("bytes", "allocations")}
    for report in skid("report", "--stdio", "--children", "-g", "none", "-s", "sym", "-f", "-i", path), \
            run(need("perf"), "report", "--stdio", "--children", "-g", "none", "-s", "sym", "-f", "-i", path):
        assert re.search(r"75\.00%.*few_large", report.stdout) and re.search(r"25\.00%.*many_small", report.stdout)
        assert not report.stderr


def test_parsing(user):
    assert user("parse", "{cs,page-faults}:u,task-clock").splitlines() == [
        "cs:u 1 3 1", "page-faults:u 1 2 1", "task-clock 1 1 0"]
    assert "page-faults" in user("parse", "page-fualts", status=FAILED)
    assert "no attr alone" in user("parse", "duration_time", status=FAILED)


@pytest.mark.parametrize("events", ["page-faults", "{page-faults,task-clock}"])
def test_regions_add_up_until_they_are_read(user, anyone, events):
    both, nothing, other_thread = map(int, user("regions", events, **anyone).split())
    assert 300 <= both <= 310 and nothing == 0 and other_thread < 2500
    assert int(user("regions", events, "process", **anyone).split()[2]) >= 5000


@pytest.mark.threads
def test_recording_a_command(user, program, anyone):
    command = f"{program('known_stack.c')} 0.2; exit 7"
    samples, complete, status = map(int, user("record", "a.data", "cpu-clock", "sh", "-c", command, **anyone).split())
    stacks = skid("script", "--json", "-f", "-i", anyone["cwd"] / "a.data").stdout.splitlines()
    assert status == 7 and samples == len(stacks) and complete >= 0.9 * samples
    assert sum(bool(re.search('"leaf".*"middle".*"outer".*"_start"', stack)) for stack in stacks) >= 50


def test_failures_to_record_are_errors(user, program, tmp_path):
    assert "cannot run 'no-such-program'" in user("record", "a.data", "cs", "no-such-program", cwd=tmp_path,
                                                  status=FAILED)
    assert "No such file" in user("record", "no/a.data", "cs", "true", cwd=tmp_path, status=FAILED)
    assert not list(tmp_path.iterdir())
    assert "File too large" in user("small_files", "a.data", "page-faults/period=1,call-graph=dwarf/", "sh", "-c",
                                    "for i in 1 2 3 4 5 6 7 8; do ls /usr/bin; done >/dev/null", cwd=tmp_path,
                                    status=FAILED), "and no SIGXFSZ"


@pytest.mark.threads
def test_the_caller_is_left_as_it_was(user, anyone):
    assert int(user("record_self", "a.data", **anyone).split()[0]) >= 30
    text = skid("script", "-F", "comm,ip,sym", "-f", "-i", anyone["cwd"] / "a.data").stdout
    assert text.count(" other_thread") >= 30 and not re.search(r"^\s*skid\s*$|run_drainer", text, re.M)
    assert user("record_ignoring_children", "a.data", "cpu-clock", "false", **anyone).split()[2] == "-1"
    assert "soft limit on open files is 16" in user("few_descriptors", ",".join(["faults"] * 20), status=FAILED,
                                                    **anyone)


@pytest.fixture(scope="module")
def recording(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "perf.data"
    skid("record", "-F", "5000", "-o", path, "--", program("inlined_calls.cc"))
    return path


def samples_of(text):
    return [line.split("\t") for line in text.splitlines() if not line.startswith("note: ")]


@pytest.mark.threads
def test_reading_agrees_with_script(user, recording):
    expected = []
    for line in skid("script", "--json", "-F", "+srcline", "-i", recording).stdout.splitlines():
        sample = json.loads(line)
        frames = [f"{frame.get('sym', '?')}{'*' * frame.get('inlined', 0)}|{frame.get('srcline', '0').split(':')[-1]}"
                  for frame in sample["callchain"]]
        expected.append([sample["comm"], str(sample["tid"]), str(sample["time"]), str(sample["period"]), *frames])
    assert any("*|" in frame for sample in expected for frame in sample)
    for threads in 1, 4:
        assert samples_of(user("read_file", recording, threads, 0, 0)) == expected
    assert samples_of(user("read_file", recording, 4, 0, 5)) == expected[:5]


def test_reading_options(user, recording):
    plain = user("read_file", recording, 0, FUNCTIONS_ONLY | NO_DEMANGLE, 0)
    assert "\t_Z" in plain and not re.search(r"\*\||\|[1-9]", plain)
    assert not samples_of(user("read_file", recording, 0, 0, 0, "pid == 1"))
    assert "lacks" in user("read_file", recording, 0, 1 << 20, 0, status=FAILED)


def test_reading_bad_files(user, recording, tmp_path):
    assert user("read_file", tmp_path / "absent", 0, 0, 0, status=FAILED).endswith(": 2\n")
    assert "error: " in user("read_file", __file__, 0, 0, 0, status=FAILED)
    whole = recording.read_bytes()
    (tmp_path / "cut").write_bytes(whole[:len(whole) // 2])
    text = user("read_file", tmp_path / "cut", 0, 0, 0, status=None)
    assert len(samples_of(text)) > 10 and re.search("^(note|error): ", text, re.M)


def test_written_names_follow_reloads_and_outlive_the_binaries(user, tmp_path):
    plugins = []
    for name in "first", "second":
        run("gcc", "-shared", "-xc", "-", "-o", tmp_path / f"{name}.so", input=f"void {name}(void) {{}}")
        plugins += [tmp_path / f"{name}.so", name]
    user("write_plugins", tmp_path / "a.data", *plugins * 2)
    words = "script", "-G", "-F", "ip,sym", "-i", tmp_path / "a.data"
    assert run(need("perf"), *words).stdout.split()[1::2] == ["first", "second"] * 2
    for plugin in plugins[::2]:
        plugin.unlink()
    assert skid(*words).stdout.split()[1::2] == ["first", "second"] * 2


def test_structs_may_be_older_or_newer(installed, user, tmp_path):
    assert user("sizes", tmp_path / "a.data").split() == installed.pkg_config("--modversion")
    assert not list(tmp_path.iterdir()), "an unfinished file leaves no trace"


def test_wrong_arguments_are_errors(misuser, anyone):
    assert misuser("wrong_arguments", "a.data", **anyone) == ""


def test_the_callers_locale_changes_no_count(misuser, tmp_path):
    if not os.path.exists("/usr/share/i18n/locales/de_DE"):
        pytest.skip("locales is not installed")
    run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma")
    pmu = tmp_path / "bus/event_source/devices/toy"
    for name, text in {"type": "1", "format/event": "config:0-63", "events/faults": "event=2",
                       "events/faults.scale": "2.5e-1"}.items():
        (pmu / name).parent.mkdir(parents=True, exist_ok=True)
        (pmu / name).write_text(text + "\n")
    count = misuser("in_own_locale", "comma", "toy/faults/u",
                    env={"LOCPATH": str(tmp_path), "SYSFS_PATH": str(tmp_path)})
    assert re.fullmatch(r"25\d,\d\n", count), "a quarter of the faults, printed in the caller's own locale"


@pytest.mark.threads
@needs_root  # For the locked memory of three sessions.
def test_handles_are_independent(misuser, tmp_path):
    assert misuser("side_by_side", "a.data", "b.data", "c.data", cwd=tmp_path).split() == ["5000"] * 3


@pytest.mark.threads
def test_children_outlive_a_session(misuser, anyone):
    assert int(misuser("with_a_child", "a.data", **anyone)) >= 10
    assert misuser("stop_early", "b.data", **anyone) == "-1\n"
