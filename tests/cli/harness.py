"""Runs skid and its peers as a user would."""
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
SKID = (ROOT / os.environ.get("SKID", "build/skid")).resolve()
PEERS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "skid-peers"
SANITIZER_STATUS = 99
NOBODY = 65534

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def run(*command, status=0, env=None, timeout=120, text=True, **options):
    """Runs a command and checks its exit status, unless `status` is None."""
    sanitizers = {f"{name}_OPTIONS": f"exitcode={SANITIZER_STATUS}" for name in ("ASAN", "UBSAN", "TSAN")}
    options.setdefault("stdout", subprocess.PIPE)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], stderr=subprocess.PIPE, timeout=timeout,
                            errors="backslashreplace" if text else None,
                            env={**os.environ, **sanitizers, **(env or {})}, **options)
    assert result.returncode != SANITIZER_STATUS, result.stderr
    assert status is None or result.returncode == status, f"{command} gave {result.returncode}: {result.stderr}"
    return result


def skid(*arguments, **options):
    return run(SKID, *arguments, **options)


def skid_without_root(*arguments, cwd, **options):
    """Runs skid with no privilege, in `cwd`, which must come from the `public_path` fixture."""
    if os.geteuid() != 0:
        return skid(*arguments, cwd=cwd, **options)
    copy = cwd / "skid"
    if not copy.exists():
        shutil.copy(SKID, copy)
    env = {"HOME": str(cwd), "XDG_CACHE_HOME": str(cwd / "cache"), **options.pop("env", {})}
    return run(copy, *arguments, cwd=cwd, user=NOBODY, group=NOBODY, extra_groups=[], env=env, **options)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def need(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def peer(name):
    """The path of a program that tools/peers prepares ("perf" is 6.12); skips the test if it is absent."""
    if not (PEERS / name).exists():
        pytest.skip(f"{name} is not prepared: run tools/peers")
    return PEERS / name


def corpus(name=""):
    """The path of a public recording, or of their folder; skips the test without SKID_CORPUS."""
    if "SKID_CORPUS" not in os.environ:
        pytest.skip("SKID_CORPUS is not set")
    return Path(os.environ["SKID_CORPUS"]) / "files" / name


def compile_go(folder, source, linker_flags):
    """Builds the text `source` as `folder`/a."""
    (folder / "a.go").write_text(source)
    run(need("go"), "build", "-ldflags", linker_flags, "a.go", cwd=folder, env={"GOTOOLCHAIN": "local"})


def compile_program(source, output, *flags, compiler=None):
    """Builds tests/programs/`source` with plain -O2 -g."""
    compiler = compiler or ("g++" if source.endswith(".cc") else "gcc")
    run(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", PROGRAMS / source, "-o", output, *flags)
    return output
