"""usage: seeds.py FOLDER

Writes the recordings that fuzz_recording starts from.
"""
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

import synthetic as s  # noqa: E402


def with_side_band(order):
    fields = s.USUAL | s.IDENTIFIER | s.READ | s.CALLCHAIN | s.CGROUP
    events = [s.Event(name, id, fields, read_format=s.FORMAT_GROUP | s.FORMAT_ID,
                      flags=s.SAMPLE_ID_ALL | s.DEFER_CALLCHAIN) for id, name in ((1, "a"), (2, "b"))]
    recording = s.Recording(*events, order=order)
    for feature in range(1, 32):
        recording.features.setdefault(feature, recording.pack("II", 1, 1) + recording.string("x") * 3)
    for kind in range(1, 23):
        recording.side_band(kind, recording.words(1, 1, 1, 1, 1, 1, 1, 1) + b"name\0", time=kind)
        recording.sample(time=kind, counters=((kind, 1), (2 * kind, 2)), chain=(s.CONTEXT_DEFERRED, 1), word=1)
    for kind in (65, 66, 67, 69, 70, 71, 78, 82, 32772, 32773, 32774):
        recording.add(kind, bytes(64))
    return recording


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(1)
    for number in range(16):
        order = "<>"[number % 2]
        recording = with_side_band(order) if number < 4 else s.random_recording(rng, order)[0]
        if number % 4 > 1:
            recording.compress(rng.choice([81, 83]), piece=1000)
        (folder / f"file-{number}").write_bytes(recording.file())
        (folder / f"pipe-{number}").write_bytes(recording.pipe())


main(Path(sys.argv[1]))
