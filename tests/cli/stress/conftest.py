"""Load and fault cases, for `make stress`. Each states its figure, and these are listed at the end."""
import pytest

FIGURES = []


@pytest.fixture
def figure(request):
    return lambda text: FIGURES.append(f"{request.node.name}: {text}")


def pytest_terminal_summary(terminalreporter):
    for line in FIGURES:
        terminalreporter.write_line(line)
