"""usage: demo_workload.py [ROUNDS]

Keeps CPython busy with ordinary library work, for `make demo` and `make bench` to profile.
"""
import ast
import difflib
import json
import re
import sys
import zlib
from collections import Counter
from pathlib import Path


def one_round(source: str) -> int:
    tree = ast.dump(ast.parse(source))
    words = Counter(re.findall(r"\w+", source))
    records = [{"word": word, "count": count, "letters": sorted(word)} for word, count in words.items()]
    restored = json.loads(json.dumps(records))
    lines = source.splitlines()[:400]
    changes = list(difflib.unified_diff(lines, sorted(lines, key=len)))
    return len(zlib.compress(tree.encode())) + len(restored) + len(changes)


def main() -> None:
    source = Path(difflib.__file__).read_text()
    for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 40):
        one_round(source)


if __name__ == "__main__":
    main()
