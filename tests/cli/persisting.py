"""What the tests of persistent entries on this kernel share: a private place for pins, and a process to watch."""
import subprocess
from pathlib import Path

import pytest

from harness import need, skid

CALL = "syscalls:sys_enter_pwrite64"


class Caller:
    """A running numbered_calls."""

    def __init__(self, *command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = self.process.pid
        self.say("0 0")

    def begin(self, line):
        print(line, file=self.process.stdin, flush=True)

    def say(self, line):
        self.begin(line)
        assert self.process.stdout.readline()

    def end(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def caller(program):
    started = Caller(program("numbered_calls.c"))
    yield started
    started.end()


@pytest.fixture
def pins(monkeypatch, tmp_path):
    """A BPF file system that ends with the test, and takes all entries with it."""
    script = "mount -t bpf bpf /sys/fs/bpf && echo ready && exec cat"
    with subprocess.Popen([need("unshare"), "-m", "sh", "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline() or not Path("/sys/kernel/btf/vmlinux").exists():
            pytest.skip("needs a private BPF file system, and a kernel with BTF")
        root = Path(f"/proc/{holder.pid}/root/sys/fs/bpf")
        monkeypatch.setenv("BPFFS_PATH", str(root))
        monkeypatch.chdir(tmp_path)
        yield root / "skid"


def add(name, caller, *arguments, **options):
    return skid("persist", "add", name, "-p", caller.pid, *(arguments or ("-e", CALL)), **options)
