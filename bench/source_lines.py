"""Compares skid's functions, lines and inline chains with llvm-symbolizer's. Run it as: source_lines.py DRIVER FILE"""
import collections
import os
import random
import subprocess
import sys
from pathlib import Path

Chain = list[tuple[str, str]]
PEER = ["llvm-symbolizer", "--no-demangle", "--inlines", "--obj"]


def random_addresses(binary: Path, count: int) -> str:
    """Seeded addresses in the file's .text, one a line."""
    sections = subprocess.run(["readelf", "-SW", binary], capture_output=True, text=True, check=True).stdout.split()
    start, size = (int(sections[sections.index(".text") + column], 16) for column in (2, 4))
    generator = random.Random(1)
    return "".join(f"{start + generator.randrange(size):#x}\n" for _ in range(count))


def chains(command: list[str], addresses: str, has_columns: bool) -> list[Chain]:
    output = subprocess.run(command, input=addresses, capture_output=True, text=True, check=True).stdout
    blocks = [block.split("\n") for block in output.strip().split("\n\n")]
    return [[(name, place.rpartition(":")[0] if has_columns else place) for name, place in zip(lines[::2], lines[1::2])]
            for lines in blocks]


def difference(ours: Chain, theirs: Chain) -> str:
    """Names the way in which two answers differ."""
    if ours == theirs:
        return "equal"
    if [name for name, _ in ours[:-1]] != [name for name, _ in theirs[:-1]]:
        return "other chain"
    for (_, our_place), (_, their_place) in zip(ours, theirs):
        if our_place == "??:0" and their_place.endswith(":0"):
            continue  # With no line, llvm-symbolizer takes a file name from the symbol table.
        # It also puts a relative working folder before itself.
        if not os.path.normpath(their_place).endswith(os.path.normpath(our_place).lstrip("./")):
            return "other line"
    return "equal" if ours[-1][0] == theirs[-1][0] else "other symbol"


def compare(driver: Path, binary: Path, count: int) -> dict[str, list[tuple[str, Chain, Chain]]]:
    addresses = random_addresses(binary, count)
    ours = chains([str(driver), str(binary)], addresses, has_columns=False)
    theirs = chains([*PEER, str(binary)], addresses, has_columns=True)
    kinds = collections.defaultdict(list)
    for address, our_chain, their_chain in zip(addresses.split(), ours, theirs, strict=True):
        kinds[difference(our_chain, their_chain)].append((address, our_chain, their_chain))
    return kinds


if __name__ == "__main__":
    for kind, cases in compare(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), 10000).items():
        print(kind, len(cases), *([] if kind == "equal" else cases[:3]), sep="\n  ")
