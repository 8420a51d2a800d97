"""Recordings whose stacks are known to the sample. Functions are kernel symbols, which a recording itself names."""
from collections import Counter

from synthetic import CALLCHAIN, CONTEXT_KERNEL, KERNEL, USUAL, Event, Recording

MS = 1000000
BASE = 0xffffffffc0000000
# Each is as recorded and as it must be shown.
HOSTILE = {
    b"</script><img src=x onerror=document.title='hit'>": "</script><img src=x onerror=document.title='hit'>",
    b"<!--<script>]]>&amp;\"'\\": "<!--<script>]]>&amp;\"'\\",
    b"a;b\nc\x1b[31m\xff\xc3": "a;b\\x0ac\\x1b[31m\\xff\\xc3",
    "宽\u2028%s%n".encode(): "宽\u2028%s%n",
}


def write_stacks(path, samples, event="cpu-clock", commands=(b"app", b"helper"), config=0):
    """`samples` are (stack, time, period) or (stack, time, period, thread), with outermost frames first.
    Thread N has the Nth of `commands`."""
    recording = Recording(Event(name=event, sample_type=USUAL | CALLCHAIN, config=config))
    for thread, command in enumerate(commands, 1):
        recording.side_band(3, recording.pack("II", thread, thread) + command + b"\0", pid=thread)
    addresses = {}
    for stack, *_ in samples:
        for name in stack:
            if name not in addresses:
                addresses[name] = BASE + 64 * len(addresses)
                text = name if isinstance(name, bytes) else name.encode()
                recording.side_band(17, recording.pack("QIHH", addresses[name], 64, 2, 0) + text + b"\0")
    for stack, time, period, *thread in samples:
        chain = [addresses[name] + 8 for name in reversed(stack)]
        recording.sample(ip=chain[0], pid=thread[0] if thread else 1, time=time, period=period, misc=KERNEL,
                         chain=[CONTEXT_KERNEL, *chain])
    path.write_bytes(recording.file())
    return path


def in_turn(*parts, period=MS):
    """Samples one after another, from parts that are ("outer;inner", count) or that with a thread."""
    stacks = [(text.split(";"), thread) for text, count, *thread in parts for _ in range(count)]
    return [(stack, 10**9 + index * period, period, *thread) for index, (stack, thread) in enumerate(stacks)]


def small(path):
    """A second: parse for 60% of it, then render for 30%, then another thread."""
    return write_stacks(path, in_turn(("main;parse;lex", 400), ("main;parse", 200), ("main;render;draw;draw", 200),
                                      ("main;render;lex", 100), ("serve;send", 100, 2)))


def waiting(path, db=600):
    """A wall-clock recording: 100 ms running, then `db` ms blocked, then 300 ms waiting for a CPU."""
    samples = in_turn(("main;compute", 100))
    samples += [(["main", "wait_db", "[blocked]"], 10**9 + (99 + db) * MS, db * MS),
                (["main", "yield", "[waiting to run]"], 10**9 + (399 + db) * MS, 300 * MS)]
    return write_stacks(path, samples, event="wall-clock")


def hostile(path):
    return write_stacks(path, [(["main", name], 10**9 + index, MS) for index, name in enumerate(HOSTILE)],
                        event="</title><b>", commands=[b"<i>'\"\n\xfe"])


def random_samples(rng, count, functions, depth, threads=2):
    names = [f"f{number}" for number in range(functions)]
    return [(rng.choices(names, k=rng.randint(1, depth)), 10**9 + rng.randrange(10**9), rng.randint(1, 10**6),
             rng.randint(1, threads)) for _ in range(count)]


def own_and_total(samples):
    """Periods by function."""
    own, total = Counter(), Counter()
    for stack, _, period, *_ in samples:
        own[stack[-1]] += period
        total.update(dict.fromkeys(stack, period))
    return own, total
