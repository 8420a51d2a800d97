"""A real terminal for the tests: an interactive shell in a tmux server of their own."""
import os
import re
import shlex
import tempfile
import time
from pathlib import Path

from harness import SANITIZER_STATUS, SKID, need, run

PATIENCE = 30


def wait_until(condition, explain=str):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return value


class Terminal:
    def __init__(self, width=120, height=40):
        self.folder = tempfile.TemporaryDirectory(prefix="skid-tmux-")  # Short enough for a socket.
        self.path = Path(self.folder.name)
        (self.path / "conf").write_text("set -g default-terminal screen-256color\nset -g status off\n")
        self.command = [need("tmux"), "-u", "-f", self.path / "conf", "-S", self.path / "socket"]
        self.tmux("new-session", "-d", "-x", width, "-y", height, "env", "-u", "NO_COLOR", "-u", "COLUMNS", "PS1=$ ",
                  "LC_ALL=C.UTF-8", f"ASAN_OPTIONS=exitcode={SANITIZER_STATUS}:handle_segv=0",
                  "bash", "--norc", "--noediting", "+o", "history")
        self.shell = int(self.ask("pane_pid"))
        self.wait(r"\$")
        self.modes = self.read_modes()

    def close(self):
        self.tmux("kill-server")
        self.folder.cleanup()

    def tmux(self, *words):
        return run(*self.command, *words, env={"LC_ALL": "C.UTF-8"}).stdout

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def read_modes(self):
        return (run("stty", "-g", "-F", self.ask("pane_tty")).stdout,
                *map(self.ask, ("alternate_on", "cursor_flag", "keypad_cursor_flag")))

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            if key == "Escape":
                time.sleep(0.1)  # Or the next key could be taken for the rest of a sequence.

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def start(self, *arguments, before="", wait="quit"):
        """Runs skid, and gives the screen once it shows `wait`."""
        script = self.path / "start"
        script.write_text(f"echo $$ > {self.path}/pid; ulimit -c 0; exec env {before} "
                          f"{shlex.join(map(str, (SKID, *arguments)))}")
        self.type(f"clear; sh {script}\n")
        return self.wait(wait)

    @property
    def pid(self):
        return int((self.path / "pid").read_text())

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait(self, pattern, absent=None):
        """Gives the screen once it matches, has stopped changing, and lacks `absent`."""
        def matching():
            text = self.screen()
            return (re.search(pattern, text, re.M) and not (absent and re.search(absent, text, re.M))
                    and text == self.screen() and text)
        return wait_until(matching, lambda: f"no {pattern!r} without {absent!r} in:\n{self.screen()}")

    def status(self):
        """Waits for the shell to be back with the terminal as it was, and gives the last command's status."""
        def foreground():
            return int(Path(f"/proc/{self.shell}/stat").read_text().rsplit(")", 1)[1].split()[5])
        wait_until(lambda: foreground() == os.getpgid(self.shell), self.screen)
        wait_until(lambda: self.read_modes() == self.modes, lambda: f"{self.read_modes()} is not {self.modes}")
        mark = time.monotonic_ns()
        self.type(f"echo {mark}=$?\n")
        return int(re.search(rf"{mark}=(\d+)", self.wait(rf"{mark}=\d+"))[1])
