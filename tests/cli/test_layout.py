"""The rules that docs/architecture.md gives for the source."""
import re
from collections import Counter

from harness import ROOT

SOURCES = sorted(path for path in (ROOT / "src").rglob("*.[ch]"))


def test_a_module_includes_only_earlier_ones():
    listed = re.search(r"foreach module : \[(.*?)\]", (ROOT / "src/meson.build").read_text(), re.S).group(1)
    order = re.findall(r"'(\w+)'", listed) + ["cli"]
    assert {path.parent.name for path in SOURCES} == set(order)
    for path in SOURCES:
        for module in re.findall(r'^#include "(\w+)/', path.read_text(), re.M):
            assert order.index(module) <= order.index(path.parent.name), f"{path} includes {module}"


def test_only_the_cli_prints_or_exits():
    for path in SOURCES:
        if path.parent.name != "cli":
            assert not re.search(r"(?<![\w.>])(printf|puts|perror|exit|abort)\(|\bstd(out|err)\b[,)]",
                                 re.sub(r'/\*.*?\*/|"(\\.|[^"\\\n])*"', "", path.read_text(), flags=re.S)), path


def test_a_type_has_one_meaning():
    names = Counter(re.findall(r"^(?:struct|enum) (skid_\w+) \{", "".join(path.read_text() for path in SOURCES), re.M))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
