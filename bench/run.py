"""usage: run.py [WORD...]

Runs the benchmarks of every cases_*.py, or those whose name contains a word, and prints a Markdown table.
"""
import importlib
import subprocess
import sys
from pathlib import Path

from harness import CASES, PERF, ROOT, Table, Unavailable


def main(words: list[str]) -> None:
    if not PERF.exists():
        subprocess.run([ROOT / "tools" / "peers"], check=True)
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        importlib.import_module(path.stem)

    table = Table()
    print("| Work | skid | Peer | Result | Target |\n|---|---|---|---|---|")
    for case in CASES:
        name = f"{case.__module__}.{case.__name__}"
        if words and not any(word in name for word in words):
            continue
        try:
            case(table)
        except Unavailable as reason:
            print(f"| {case.__name__} | skipped: {reason} | | | |")
        except RuntimeError as failure:
            table.figure(case.__name__, f"failed: {failure}", met=False)
    missed = sum(row[-1].endswith("MISSED") for row in table.rows)
    print(f"\n{len(table.rows)} figures, {missed} missed")


if __name__ == "__main__":
    main(sys.argv[1:])
