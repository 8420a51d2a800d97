"""Real programs to profile. Each function gives a command that runs for a few seconds."""
from pathlib import Path

from harness import PYTHON, ROOT, SOURCES, WORK, Command, made, need, run


def clang() -> Command:
    return [need("clang++"), "-std=c++17", "-O2", "-c", SOURCES / "big.cc", "-o", WORK / "big.o"]


def python(rounds: int = 40) -> Command:
    return [PYTHON, ROOT / "tools" / "demo_workload.py", rounds]


def rustc() -> Command:
    return [need("rustc"), "--edition", "2021", "-O", SOURCES / "big.rs", "-o", WORK / "big-rs"]


def write_project(folder: Path, files: int) -> None:
    folder.mkdir(exist_ok=True)
    for number in range(files):
        (folder / f"f{number}.c").write_text(
            "#include <stdio.h>\n#include <stdlib.h>\n" +
            "".join(f"int f{number}_{i}(int n) {{ int s = {i}; while (n--) s += rand() % (n + 1); "
                    'return printf("%d", s); }\n' for i in range(10)))
    (folder / "Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")


def make(files: int = 100) -> Command:
    folder = made(f"project-{files}", lambda path: write_project(path, files))
    return ["make", "-s", "-B", "-j4", "-C", folder, "CC=gcc", "CFLAGS=-O2"]


def templates(seconds: int) -> Command:
    """big.cc itself, built with debug information and run."""
    program = made("templates", lambda path: run(["g++", "-std=c++17", "-O2", "-g", "-pthread", "-DWITH_MAIN",
                                                  SOURCES / "big.cc", "-o", path]))
    return [program, seconds]


def interrupted() -> Path:
    """A program that times its own interruptions, as its standard input asks."""
    return made("interrupted", lambda path: run(["gcc", "-O0", "-g", SOURCES / "interrupted.c", "-o", path]))
