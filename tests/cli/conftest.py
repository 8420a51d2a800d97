import os
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from browser import start_chromium  # noqa: E402
from harness import compile_program, need  # noqa: E402
from installed import Installed  # noqa: E402
from persisting import caller, pins  # noqa: E402, F401


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps perf's ~/.debug and skid's cache out of the user's home, and the tests off the network."""
    os.environ.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
    os.environ["SKID_TEST_CACHE"] = os.environ.pop("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    os.environ["HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture
def public_path():
    """A scratch folder that an unprivileged user can reach and write."""
    with tempfile.TemporaryDirectory(prefix="skid-test-") as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture(scope="session")
def program():
    """program(source, *flags) builds a file of tests/programs once, where any user can run it."""
    built = {}
    with tempfile.TemporaryDirectory(prefix="skid-programs-") as folder:
        os.chmod(folder, 0o755)

        def build(source, *flags, compiler=None):
            key = (source, flags, compiler)
            if key not in built:
                home = Path(tempfile.mkdtemp(dir=folder))
                home.chmod(0o755)
                built[key] = compile_program(source, home / Path(source).stem, *flags, compiler=compiler)
            return built[key]

        yield build


@pytest.fixture(scope="session")
def installed():
    """The build under test, installed where any user can reach it."""
    with tempfile.TemporaryDirectory(prefix="skid-installed-") as folder:
        os.chmod(folder, 0o755)
        yield Installed(Path(folder))


@pytest.fixture(scope="session")
def chromium():
    need("chromium")
    need("chromedriver")
    pytest.importorskip("selenium")
    with start_chromium() as driver:
        yield driver
