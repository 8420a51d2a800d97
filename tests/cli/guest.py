"""Runs skid in a QEMU guest: for older kernels, system-wide modes, sysctls, and arm64 with its emulated PMU."""
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import ROOT, SKID, compile_program, run

ARM64_SKID = ROOT / "build" / "arm64" / "skid"
ARM64_SYSROOT = ROOT / "build" / "arm64-sysroot"
SEPARATOR = "=====step"


@dataclass
class Step:
    output: str  # Standard output and error together.
    status: int


def install(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


def install_libraries(binary, root, sysroot, triplet):
    """Copies the loader and the libraries that `binary` needs from `sysroot`."""
    headers = run("readelf", "-dlW", binary).stdout
    for loader in re.findall(r"program interpreter: /(.*)\]", headers):
        install(sysroot / loader, root / loader)
    for name in re.findall(r"Shared library: \[(.*)\]", headers):
        destination = root / "lib" / triplet / name
        if not destination.exists():
            install(next(path for folder in ("usr/lib", "lib") if (path := sysroot / folder / triplet / name).exists()),
                    destination)
            install_libraries(destination, root, sysroot, triplet)


def run_in_guest(guest, folder, steps, programs=(), binaries=(), qemu="", icount=True, timeout=400):
    """
    Boots `guest` (arm64, amd64-6.1 or amd64-6.12) once, and runs the shell commands of the dict `steps` in order, in
    one shell, as root, in /tmp. Gives a Step for each name. skid is on the PATH, as are `programs` (sources in
    tests/programs, each alone or in a tuple with its flags) and ready-made `binaries`. `as_nobody COMMAND` drops root.
    What the caller has put under `folder`/root appears in the guest's root.
    """
    is_arm = guest == "arm64"
    if not shutil.which("qemu-system-aarch64" if is_arm else "qemu-system-x86_64"):
        pytest.skip("QEMU is not installed")
    if is_arm and not ARM64_SKID.exists():
        pytest.skip("there is no arm64 build: run `make arm64`")
    triplet = "aarch64-linux-gnu" if is_arm else "x86_64-linux-gnu"
    root = folder / "root"
    bin_folder = root / "usr" / "bin"
    for binary in (ARM64_SKID if is_arm else SKID, *binaries):
        install(binary, bin_folder / Path(binary).name)
    for program in programs:
        source, *flags = program if isinstance(program, tuple) else (program,)
        compile_program(source, bin_folder / Path(source).stem, *flags, compiler=f"{triplet}-gcc")
    for binary in bin_folder.iterdir():
        install_libraries(binary, root, ARM64_SYSROOT if is_arm else Path("/"), triplet)
    (root / "etc").mkdir(exist_ok=True)
    (root / "etc" / "passwd").write_text("root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n")
    (root / "etc" / "group").write_text("root:x:0:\nnogroup:x:65534:\n")

    script = 'cd /tmp; as_nobody() { su nobody -c "PATH=$PATH; $*"; }\n' + "".join(
        f"{{ {command}\n}} 2>&1; echo {SEPARATOR} $?\n" for command in steps.values())
    env = {"GUEST_QEMU": qemu, "GUEST_ICOUNT": str(int(icount)), "GUEST_TIMEOUT": str(timeout)}
    output = run(ROOT / "tests" / "rig" / "guest-run", guest, root, script, env=env, timeout=timeout + 700).stdout
    parts = re.split(rf"{SEPARATOR} (\d+)\n", output)
    assert len(parts) == 2 * len(steps) + 1, output
    return {name: Step(parts[2 * i], int(parts[2 * i + 1])) for i, name in enumerate(steps)}
