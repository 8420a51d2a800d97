"""usage: name_seeds.py FOLDER

Writes what fuzz_elf and fuzz_names start from, in subfolders.
"""
import struct
import subprocess
import sys
from pathlib import Path

SOURCE = """int puts(const char *);
static inline void inner(int n) { while (n--) puts("a"); }
void outer(int n) { inner(n); if (n > 9) inner(n / 2); }"""

elf, names = (Path(sys.argv[1]) / name for name in ("elf", "names"))
for folder in (elf, names):
    folder.mkdir(parents=True, exist_ok=True)
for number, command in enumerate(["gcc -gdwarf-5", "gcc -gdwarf-4", "gcc -g -gz", "clang -gdwarf-5", "gcc -g -m32"]):
    subprocess.run([*command.split(), "-O2", "-ffunction-sections", "-fPIC", "-shared", "-nostdlib",
                    "-Wl,-z,noseparate-code,-z,norelro", "-xc", "-", "-o", elf / str(number)],
                   input=SOURCE, text=True, check=True)
subprocess.run(["gcc", "-g", "-O2", "-c", "-xc", "-", "-o", elf / "module"], input=SOURCE, text=True, check=True)
GO = """.section .gopclntab,"a"; .long 0xfffffff1, 0x08010000; .quad 1, 0, 0x1000, 72, 0, 0, 74, 80
.asciz "f"; .byte 0, 2, 4, 16, 20, 0; .long 0, 12, 24, 0, 0, 0, 0, 1; .skip 24
"""
subprocess.run(["gcc", "-c", "-xassembler", "-", "-o", elf / "go"], input=GO, text=True, check=True)
(names / "map").write_text("1000 20 old\n0x1010 0x20 new one\n")
(names / "kallsyms").write_text("1000 T _text\n1010 t f\n2000 t g\t[m]\n")
FRAMES = bytes.fromhex("14000000 00000000 017a5200 01781001 1b0c0708 90010000"
                       "14000000 1c000000 d0ffffff 0e000000 00440e20 490e0800")
(names / "dump").write_bytes(struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 1, 0)
                             + struct.pack("<2I4Q", 4, 88, 5, 48, 0, 0) + FRAMES
                             + struct.pack("<2IQ2I4Q", 0, 58, 5, 1, 1, 16, 16, 8, 1) + b"f\0"
                             + struct.pack("<2IQ2I5Q", 1, 64, 6, 1, 1, 20, 16, 20, 8, 1))
(names / "part").write_bytes(b"\1f\0\1key\0\0" + bytes([1, 0, 99, 1, 1, 5, 1, 1, 1, 7, 1, 16, 8, 1, 0, 1, 1]))
COLUMNS = [b"key\0f\0", [1, 0, 1, 2, 1], [0], [99], [1], [1, 0], [5, 2], [0, 1], [1, 1], [0, 3], [3, 0], [7], [2],
           [16], [8], [3], [0], [2, 1]]
(names / "columns").write_bytes(b"".join(bytes([len(column), *column]) for column in COLUMNS))
(names / "log").write_text("<hotspot_log time_ms='9'>\n<nmethod size='64' address='0x1000' insts_offset='8' "
                           "method='A &lt;init&gt; ([ILa/B;)V' stamp='0.020'/>\n1008 10 void A.f()\n")
