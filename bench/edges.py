"""A program's taken branches, three ways: as skid recorded them, as callgrind counts them, and as objdump reads them.

Addresses are link-time ones. Only edges within the .text of one binary are compared, since under callgrind the C
library picks other string functions.
"""
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import Sequence

Edge = tuple[int, int]
CALLGRIND = ["valgrind", "-q", "--tool=callgrind", "--collect-jumps=yes", "--dump-instr=yes", "--dump-line=no",
             "--compress-pos=no", "--compress-strings=no", "--skip-plt=no"]


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, check=True, errors="replace").stdout


class Code:
    """The .text of a binary."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        _, _, size, start, _, offset, _ = next(words for words in map(str.split, output_of(
            "objdump", "-h", path).splitlines()) if words[1:2] == [".text"])
        self.span = range(int(start, 16), int(start, 16) + int(size, 16))
        self.bias = int(start, 16) - int(offset, 16)
        listing = re.findall(r"^ *([0-9a-f]+):\t(?:(?:notrack|bnd|repz|addr32) )?(\S+) *(\S*)",
                             output_of("objdump", "-d", "-j", ".text", "--no-show-raw-insn", path), re.M)
        self.instructions = {int(address, 16): (name, operand) for address, name, operand in listing}
        addresses = list(self.instructions)
        self.following = dict(zip(addresses, addresses[1:]))
        self.after_calls = {after for address, after in self.following.items()
                            if self.instructions[address][0] == "call"}

    def holds(self, edge: Edge) -> bool:
        return edge[0] in self.span and edge[1] in self.span

    def is_return(self, address: int) -> bool:
        return self.instructions.get(address, ("",))[0] == "ret"

    def allows(self, edge: Edge) -> bool:
        name, operand = self.instructions.get(edge[0], ("", ""))
        if name == "ret":
            return edge[1] in self.after_calls
        if name != "call" and not name.startswith("j"):
            return False
        return edge[1] in self.instructions if operand.startswith("*") else int(operand, 16) == edge[1]

    def falls_through(self, start: int, end: int) -> bool:
        """Whether execution can get from `start` to `end` without taking a branch."""
        while start < end and self.instructions.get(start, ("ret",))[0] not in ("jmp", "call", "ret"):
            start = self.following[start]
        return start == end


def recorded_bursts(skid: Path, recording: Path, code: Code) -> list[list[Edge]]:
    """Each sample's branches, earliest first. An address in another binary is 0."""
    def address(offset: str, binary: str) -> int:
        return int(offset, 16) + code.bias if binary == str(code.path) else 0

    entry = re.compile(r"0x(\w+) ?\(([^)]*)\)/0x(\w+) ?\(([^)]*)\)")
    return [[(address(source, source_binary), address(target, target_binary))
             for source, source_binary, target, target_binary in reversed(entry.findall(line))]
            for line in output_of(skid, "script", "-f", "-i", recording, "-F", "ip,dso,brstackoff").splitlines()]


def impossible(bursts: Sequence[list[Edge]], code: Code) -> list[Edge]:
    """The branches, and the straight runs between them, that the disassembly rules out."""
    branches = {edge for burst in bursts for edge in burst if code.holds(edge)}
    runs = {(first[1], second[0]) for burst in bursts for first, second in zip(burst, burst[1:])}
    return [edge for edge in branches if not code.allows(edge)] + \
        [run for run in runs if code.holds(run) and not code.falls_through(*run)]


def profile(bursts: Sequence[list[Edge]], code: Code) -> Counter[Edge]:
    """Jumps and calls. Callgrind does not count returns."""
    counts = Counter(edge for burst in bursts for edge in burst)
    return Counter({edge: n for edge, n in counts.items() if code.holds(edge) and not code.is_return(edge[0])})


def exact_profile(callgrind_file: Path, code: Code) -> Counter[Edge]:
    counts: Counter[Edge] = Counter()
    binary, called_binary = "", ""
    lines = iter(callgrind_file.read_text(errors="replace").splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if key == "ob":
            binary = value
        elif key == "cob":
            called_binary = value
        elif key in ("jump", "jcnd", "calls"):
            taken, target = value.split()[:2]
            edge = (int(next(lines).split()[0], 16), int(target, 16))
            # A repeated string instruction counts there as a jump to itself.
            if binary == str(code.path) and called_binary in ("", binary) and code.holds(edge) and edge[0] != edge[1]:
                counts[edge] += int(taken.split("/")[0])
            called_binary = ""
    return +counts


def overlap(ours: Counter[Edge], exact: Counter[Edge]) -> float:
    """The percentage of weight that the two have in common, once each sums to 100."""
    our_total, exact_total = ours.total(), exact.total()
    return 100 * sum(min(count / our_total, exact[edge] / exact_total) for edge, count in ours.items())
