"""Runs skid and test programs in a QEMU guest, as root. Mark such tests release_only, and batch checks into one boot.

    guest = Guest("arm64", tmp_path)
    guest.add_program("spin.c")
    results = guest.run(count="skid stat spin", denied=without_root("skid stat -a true"))
    assert results["count"].status == 0
"""
import functools
import platform
import re
import shlex
import shutil
from collections import namedtuple
from pathlib import Path

import pytest

from harness import NOBODY, ROOT, SKID, compile_program, run

Result = namedtuple("Result", "status stdout stderr")
MARK = "@@guest@@"


def without_root(command):
    return f"su nobody -c {shlex.quote(command)}"


@functools.cache
def arm64_sysroot():
    """Also brings build/arm64/skid up to date."""
    return Path(run(ROOT / "tests/guest/build-arm64", timeout=1800).stdout.strip())


class Guest:
    """`kind` is "arm64" (which has a PMU), "amd64-6.1" or "amd64-6.12". Files below `root` appear in its /."""

    def __init__(self, kind, folder, cpus=1):
        self.kind, self.cpus, self.arm = kind, cpus, kind == "arm64"
        if platform.machine() != "x86_64":
            pytest.skip("the guests are built on an x86-64 host")
        for tool in ["cpio", "qemu-system-aarch64" if self.arm else "qemu-system-x86_64"]:
            if not shutil.which(tool):
                pytest.skip(f"{tool} is not installed")
        self.sysroot = arm64_sysroot() if self.arm else Path("/")
        self.root = folder / f"guest-{kind}"
        for name in ("usr/bin", "etc"):
            (self.root / name).mkdir(parents=True)
        (self.root / "etc/passwd").write_text(f"root:x:0:0::/tmp:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::/tmp:/bin/sh\n")
        (self.root / "etc/group").write_text(f"root:x:0:\nnogroup:x:{NOBODY}:\n")
        self.add_binary(ROOT / "build/arm64/skid" if self.arm else SKID)

    def add_library(self, name):
        """Copies a shared library, such as one that is loaded with dlopen(), and those that it needs."""
        triple = "aarch64-linux-gnu" if self.arm else "x86_64-linux-gnu"
        copy = self.root / "usr/lib" / triple / name
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            places = [self.sysroot / folder / triple / name for folder in ("usr/lib", "lib")]
            shutil.copy(next(place for place in places if place.exists()), copy)
            self._add_needs(copy)
        return copy

    def _add_needs(self, path):
        headers = run("readelf", "-ldW", path).stdout
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", headers):
            self.add_library(name)
        for loader in re.findall(r"interpreter: /(.*)\]", headers):
            (self.root / loader).parent.mkdir(exist_ok=True)
            shutil.copy(self.add_library(Path(loader).name), self.root / loader)

    def add_binary(self, path, name=None):
        self._add_needs(shutil.copy(path, self.root / "usr/bin" / (name or path.name)))

    def add_program(self, source, *flags, name=None):
        """Builds a C file of tests/programs into the guest's PATH."""
        output = self.root / "usr/bin" / (name or Path(source).stem)
        compile_program(source, output, *flags, compiler="aarch64-linux-gnu-gcc" if self.arm else None)
        self._add_needs(output)
        return output

    def run(self, timeout=600, env=None, **commands):
        """Boots once and runs each shell command in turn, in /tmp. Gives a Result for each keyword."""
        script = ["cd /tmp"]
        for command in commands.values():
            script += [f"(\n{command}\n) >/.out 2>/.err", f"echo {MARK}$?", f"echo {MARK}; cat /.out",
                       f"echo {MARK}; cat /.err"]
        settings = {"GUEST_TIMEOUT": str(timeout), "GUEST_QEMU": f"-smp {self.cpus}", **(env or {})}
        output = run(ROOT / "tests/guest/run", self.kind, self.root, "\n".join(script), env=settings,
                     timeout=timeout + 700).stdout
        parts = output.split(MARK)[1:]
        assert len(parts) == 3 * len(commands), output
        return {name: Result(int(parts[3 * i]), parts[3 * i + 1][1:], parts[3 * i + 2][1:])
                for i, name in enumerate(commands)}
