"""The names in a persistent entry's stacks, as processes, files and ids come and go."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SKID, need, needs_root, run, skid
from persisting import CALL, add

pytestmark = [needs_root, pytest.mark.usefixtures("pins")]
FRAME_POINTERS = ("-fno-omit-frame-pointer", "-O0")


@pytest.fixture
def namesakes(program):
    """Builds alpha and beta, which have their code at the same addresses, into the current folder."""
    def build(*flags, suffix=""):
        for name in ("alpha", "beta"):
            shutil.copy(program("namesakes.c", *FRAME_POINTERS, f"-DNAME={name}", *flags), name + suffix)
    build("-no-pie")
    build("-shared", "-fPIC", suffix=".so")


def callers(*tool):
    """The function that each call is shown to come from, once that is seen to be the one that made it."""
    skid("persist", "dump", "calls")
    found, text = [], run(*tool or [SKID], "script", "-i", "perf.data", "-F", "trace,ip,sym").stdout
    for sample in text.strip().split("\n\n"):
        name = re.search(r" (alpha|beta)$", sample, re.M)
        assert not name or name[1][0] == chr(int(re.search(r"count[:=] ?(\w+)", sample)[1], 0)), sample
        found.append(name and name[1])
    return found


def test_exited_processes_keep_their_names_and_stacks(caller, program, tmp_path):
    copy = shutil.copy(program("known_stack.c", *FRAME_POINTERS), tmp_path / "gone")
    add("cpu", caller, "-e", "cpu-clock", "-F", "999", "-g")
    caller.say(f"{copy} 0.3 1")
    assert "by frame pointer" in skid("persist", "dump", "cpu").stderr
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", copy).stdout)[1]
    assert f"{build_id} {copy}" in skid("buildid-list", "-i", "perf.data").stdout
    for tool in (SKID, need("perf")):
        stacks = [" ".join(stack.split()) for stack in run(tool, "script", "-i", "perf.data", "-F", "comm,ip,sym",
                                                           "--no-inline").stdout.split("\n\n")]
        named = [stack for stack in stacks if re.match(r"gone .* leaf \w+ middle \w+ outer", stack)]
        assert len(named) > 0.7 * len(stacks) > 10

    # The file is now another build, which must lend no names. The first is found by its id.
    cached = Path.home() / ".debug/.build-id" / build_id[:2] / build_id[2:] / "elf"
    cached.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(copy, cached)
    shutil.copy(program("recursion.c"), copy)
    skid("persist", "dump", "cpu")
    assert " middle" in skid("script", "-i", "perf.data").stdout
    cached.unlink()
    skid("persist", "dump", "cpu")
    assert not re.search(rf" (?!\[unknown\])\S+ \({copy}\)", skid("script", "-i", "perf.data").stdout)


def test_code_that_takes_the_place_of_other_code(caller, namesakes):
    add("calls", caller, "-e", CALL, "-g")
    caller.say("./alpha " + "call exec=./beta call exec=./alpha " * 50)
    caller.say("./alpha " + "load=./alpha.so load=./beta.so " * 50)
    assert callers() == callers(need("perf")) == ["alpha", "beta"] * 100


def test_an_id_that_is_a_thread_and_then_a_process(namesakes):
    script = f"""{SKID} persist add calls -p 1 -e {CALL} -g
                 ./alpha next=500 thread next=500 child=./beta call
                 ./alpha next=600 child=./beta next=600 thread next=600 child=./alpha call"""
    folder = os.open(os.environ["BPFFS_PATH"], os.O_RDONLY)
    run("unshare", "-pf", "--mount-proc", "sh", "-ec", script, pass_fds=[folder],
        env={"BPFFS_PATH": f"/proc/self/fd/{folder}"})
    os.close(folder)
    # perf would look for the files in the mount namespace of whichever process has such an id here.
    theirs = callers("unshare", "-pf", "--mount-proc", need("perf"))
    assert callers() == theirs == ["alpha", "beta", "alpha", "beta", "alpha", "alpha", "alpha"]


def test_a_file_that_is_renamed_is_named_under_its_new_name(caller, namesakes):
    add("calls", caller, "-e", CALL, "-g")
    caller.say("./alpha call; mv alpha installed; ./installed call")
    assert callers()[1] == "alpha"


OVERLAY = "mkdir lower work upper merged && mv alpha lower && mount -t overlay none merged " \
          "-o lowerdir=lower,upperdir=upper,workdir=work"


@pytest.mark.parametrize("before, path, after", [
    ("true", "alpha", "mv beta alpha"),
    ("mkdir own && mount -t tmpfs none own && mv alpha own", "own/alpha", "true"),
    (OVERLAY, "merged/alpha", "true"),
], ids=["upgraded", "container", "overlay"])
def test_a_running_process_lends_the_file_that_no_path_here_leads_to(namesakes, before, path, after):
    if before == OVERLAY and "overlay" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no overlay file system loaded")
    with subprocess.Popen(["unshare", "-m", "sh", "-c", f"{before} && exec ./{path} wait call wait"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline()
        add("calls", process, "-e", CALL, "-g")
        print(file=process.stdin, flush=True)
        assert process.stdout.readline()
        run("sh", "-c", after)
        assert callers() == ["alpha"]
    assert f" alpha ({Path.cwd() / path})" in skid("script", "-i", "perf.data", "-F", "ip,sym,dso").stdout
