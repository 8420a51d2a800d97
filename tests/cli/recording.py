"""Makes live recordings and reads their stacks."""
import re
from collections import Counter

from harness import skid


def record(folder, *arguments, **options):
    """Records into `folder`/perf.data. Gives the closing account."""
    return skid("record", *arguments, cwd=folder, **options).stderr


def parse_stacks(script_output):
    """Counts the samples of `script -F ip,sym` by stack: a tuple of function names, outermost first."""
    stacks = Counter()
    for sample in script_output.strip().split("\n\n"):
        frames = [line.split(None, 1)[1].split("(")[0] for line in sample.splitlines() if line.strip()]
        if frames:
            stacks[tuple(reversed(frames))] += 1
    return stacks


def stacks_of(folder, name="perf.data"):
    return parse_stacks(skid("script", "-i", folder / name, "-f", "--no-inline", "-F", "ip,sym").stdout)


def containing(stacks, function):
    return Counter({stack: count for stack, count in stacks.items() if function in stack})


def total(stacks):
    return sum(stacks.values())


def route(stack, first, last):
    """The frames from `first` to `last`."""
    return stack[stack.index(first):stack.index(last) + 1]


def samples_in(account):
    return int(re.search(r"(\d+) samples? of", account).group(1))


def lost_in(account):
    return int(re.search(r"lost (\d+)", account).group(1))


def complete_share(account):
    return float(re.search(r"([\d.]+)% complete", account).group(1))
