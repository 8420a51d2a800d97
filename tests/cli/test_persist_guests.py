"""Persistent entries in guests: older kernels, a PMU, the system-wide targets, and an injected machine check."""
import json
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

from guest import Guest, without_root
from harness import ROOT

pytestmark = pytest.mark.release_only
CALL = "syscalls:sys_enter_pwrite64"
SHOW = "skid persist dump {} -q -o - | skid script"
EXECS = "call exec=/usr/bin/beta call exec=/usr/bin/alpha "
MACHINE_CHECK = b"mce 1 1 0x9c0000000000009f 0 0x12345000 0x8c\n"

COMMON = dict(
    arm=f"skid persist add calls -e {CALL} && skid persist add small -e {CALL} --size 16K --filter 'comm ~ \"numb*\"'",
    fire="echo 0 600 | numbered_calls",
    first=SHOW.format("calls"),
    second=SHOW.format("calls"),
    newest=SHOW.format("small"),
    listed="skid persist list --json",
    cgroup=f"""mount -t cgroup2 none /sys/fs/cgroup && echo +cpu >/sys/fs/cgroup/cgroup.subtree_control &&
               mkdir -p /sys/fs/cgroup/box/inner &&
               skid persist add box -e {CALL} -G box && echo 7 1 | numbered_calls >/dev/null &&
               sh -c 'echo $$ >/sys/fs/cgroup/box/inner/cgroup.procs; echo 8 1 | numbered_calls >/dev/null' &&
               {SHOW.format("box")}""",
    sampled=f"""skid persist add faults -e page-faults -c 1 -G box && known_stack 0 &&
                sh -c 'echo $$ >/sys/fs/cgroup/box/inner/cgroup.procs; exec numbered_calls' &&
                {SHOW.format("faults")} -F comm""",
    replaced=f"""skid persist add stacks -e {CALL} -g && alpha {EXECS * 10} &&
                 {SHOW.format("stacks")} -F ip,sym""",
    family=f"""sh -c 'skid persist add family -p $$ -e {CALL} --filter "pos > 3" && echo 0 4 | numbered_calls; true' &&
               echo 9 1 | numbered_calls && {SHOW.format("family")}""",
    profile=f"skid persist add cpu -a -F 199 -g && known_stack 0.6 && {SHOW.format('cpu')} -F comm,event,ip,sym",
    denied=without_root("skid persist list"),
    remove="skid persist remove calls small box cpu && ! ls /sys/fs/bpf/skid/calls",
)


def numbers(result):
    return [int(count, 16) for count in re.findall(r"count: (\w+)", result.stdout)]


def prepare(kind, folder, cpus):
    guest = Guest(kind, folder, cpus)
    guest.add_program("numbered_calls.c")
    guest.add_program("known_stack.c", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer", "-O0")
    for name in ("alpha", "beta"):
        guest.add_program("namesakes.c", "-fno-omit-frame-pointer", "-O0", "-no-pie", f"-DNAME={name}", name=name)
    return guest


def check_common(results, event):
    for name, result in results.items():
        assert result.status == (name == "denied"), (name, result)
    assert "mounted the BPF file system" in results["arm"].stderr + results.get("boot", results["arm"]).stderr
    assert numbers(results["first"]) == list(range(600)) and results["second"].stdout == results["first"].stdout
    small = next(entry for entry in json.loads(results["listed"].stdout) if entry["name"] == "small")
    assert 0 < small["overwritten"] == 600 - small["held"]
    assert numbers(results["newest"]) == list(range(small["overwritten"], 600))
    assert numbers(results["cgroup"]) == [8]
    assert {"numbered_calls"} <= set(results["sampled"].stdout.split()) <= {"numbered_calls", "sh"}
    assert re.findall(r" (alpha|beta)$", results["replaced"].stdout, re.M) == ["alpha", "beta"] * 10
    assert numbers(results["family"]) == [2, 3]
    stacks = [" ".join(stack.split()) for stack in results["profile"].stdout.split("\n\n")]
    assert sum(bool(re.match(rf"known_stack {event}: .*middle \w+ outer \w+ main", stack)) for stack in stacks) > 10
    assert "need root" in results["denied"].stderr


@pytest.mark.parametrize("kind", ["amd64-6.1", "amd64-6.12"])
def test_older_kernels_and_a_machine_check(kind, tmp_path):
    guest = prepare(kind, tmp_path, 2)
    shutil.copy(ROOT / "data/persist.conf", guest.root / "etc")
    for name in ("monitor.in", "monitor.out", "ready.in", "ready.out"):
        os.mkfifo(tmp_path / name)

    def inject():
        with open(tmp_path / "ready.out") as ready:
            if ready.readline():
                Path(tmp_path / "monitor.in").write_bytes(MACHINE_CHECK)

    threading.Thread(target=inject, daemon=True).start()
    qemu = (f"-smp 2 -monitor pipe:{tmp_path}/monitor -chardev pipe,id=ready,path={tmp_path}/ready "
            "-device isa-debugcon,chardev=ready,iobase=233")
    results = guest.run(
        env={"GUEST_QEMU": qemu},
        # The unit may run before tracefs is mounted.
        boot="umount /sys/kernel/tracing && skid persist load /etc/persist.conf", **COMMON,
        # The guest asks for the error through a port that the firmware leaves alone, once no skid is running.
        inject="""echo 1 >/sys/devices/system/machinecheck/machinecheck0/check_interval
                  echo | dd of=/dev/port bs=1 seek=233 2>/dev/null
                  for i in $(seq 100); do dmesg | grep -q 'Machine check events logged' && exit; sleep 0.3; done
                  exit 1""",
        decoded=SHOW.format("mce"), names="skid persist list")
    check_common(results, "cpu-clock")
    assert re.search(r"mce:mce_record: CPU: 1,.* => corrected error on CPU 1, bank 1: .*, address 0x12345000; "
                     r"status VAL EN MISCV ADDRV\n", results["decoded"].stdout), results["decoded"]
    assert re.search(r"^mce .* 1 +0 .*\nras .*ras:aer_event", results["names"].stdout, re.M)


def test_a_hardware_pmu_on_arm64(tmp_path):
    check_common(prepare("arm64", tmp_path, 1).run(**COMMON), "cycles")
