"""
usage: write_manual.py commands SKID FOLDER
       write_manual.py library HEADER VERSION FILE

Writes the man pages: one for each command, from skid's own tables, and libskid(3), from the comments of its header.
"""
import re
import shutil
import subprocess
import sys
from pathlib import Path


def write_commands(skid: str, folder: Path) -> None:
    def ask(*words: str) -> str:
        return subprocess.run([skid, "help", *words], check=True, stdout=subprocess.PIPE, text=True).stdout

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for command in ["", *ask("--all").splitlines()]:
        (folder / ("-".join(["skid", *command.split()]) + ".1")).write_text(ask("--roff", *command.split()))


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").expandtabs(4)
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)


def prose(comment: str) -> str:
    """A comment's paragraphs, with each @parameter in italics."""
    lines = [re.sub(r"^/?\*+/? ?| ?\*/$", "", line.strip()) for line in comment.splitlines()]
    text = re.sub(r"@(\w+)", r"\\fI\1\\fR", escaped("\n".join(lines).strip()))
    return text.replace("\n\n", "\n.PP\n")


def library_page(header: str, version: str) -> str:
    opening, body = header.split("*/", 1)
    title, introduction = prose(opening).split("\n.PP\n", 1)
    page = [f'.TH LIBSKID 3 "" "skid {version}" "skid manual"', ".nh", ".ad l", ".SH NAME",
            title.replace(":", r" \-", 1),
            ".SH SYNOPSIS", ".nf", ".B #include <skid.h>", escaped("cc app.c $(pkg-config --cflags --libs libskid)"),
            ".fi", ".SH DESCRIPTION", introduction]
    section = r"/\* --- (?P<section>[^\n]*) --- \*/"
    item = r"(?P<comment>/\*\*.*?\*/)\n(?P<code>[^;{]*(\{.*?\n\})?;)"
    for match in re.finditer(f"{section}|{item}", body, re.S):
        if match["section"]:
            page.append(f'.SH "{match["section"].upper()}"')
        else:
            code = re.sub(r",\n\s+", ", ", match["code"]) if match["code"].endswith(");") else None
            page += [".TP", rf"\fB{escaped(code)}\fR"] if code else [".PP", ".nf", escaped(match["code"]), ".fi", ".IP"]
            page.append(prose(match["comment"]))
    page += ['.SH "SEE ALSO"', ".BR skid (1)", ".PP", "library.md and three examples are installed in share/doc/skid."]
    return re.sub(r'^(\.SH .*)\n\.PP$', r"\1", "\n".join(page), flags=re.M) + "\n"


if __name__ == "__main__":
    if sys.argv[1:2] == ["commands"] and len(sys.argv) == 4:
        write_commands(sys.argv[2], Path(sys.argv[3]))
    elif sys.argv[1:2] == ["library"] and len(sys.argv) == 5:
        Path(sys.argv[4]).write_text(library_page(Path(sys.argv[2]).read_text(), sys.argv[3]))
    else:
        sys.exit(__doc__)
