"""Recording and reading on 256 CPUs, through a model of the kernel."""
from collections import Counter

import pytest

from harness import SKID, run, skid
from machines import MANY_CPUS, many_cpus
from recording import complete_share, containing, lost_in, samples_in, stacks_of

pytestmark = pytest.mark.threads
SAMPLES_A_CPU = 48


def test_every_sample_of_every_cpu_arrives_whole_and_in_order(tmp_path):
    model = SKID.parent / "tests/models/skid-many-cpus"
    if not model.exists():
        pytest.skip("this build has no skid-many-cpus; the sanitizer builds run this test")
    arguments, env = many_cpus(tmp_path, SAMPLES_A_CPU)
    account = run("sh", "-c", 'ln -s /proc/$$ "$PROCFS_PATH/$$" && exec "$@"', "-", model, *arguments, env=env,
                  cwd=tmp_path).stderr
    assert (samples_in(account), lost_in(account)) == (MANY_CPUS * SAMPLES_A_CPU, 0)
    assert complete_share(account) == 100
    listed = skid("script", "-G", "--ns", "-F", "cpu,time", cwd=tmp_path).stdout.replace(":", "").split()
    assert Counter(listed[::2]) == {f"[{cpu:03}]": SAMPLES_A_CPU for cpu in range(MANY_CPUS)}
    times = list(map(float, listed[1::2]))
    assert times == sorted(times)

    depths = Counter()
    for stack, count in containing(stacks_of(tmp_path), "produce").items():
        depths[sum(name.startswith("descend") for name in stack)] += count
    assert depths == {8 * shape + 1: MANY_CPUS * SAMPLES_A_CPU // 8 for shape in range(1, 9)}
    for command in (["report", "--stdio", "--sort", "cpu,sym"], ["script"]):
        assert len({skid(*command, "-j", threads, cwd=tmp_path).stdout for threads in (1, 7, 256)}) == 1
