"""sysfs trees of machines with hardware PMUs, and skid run against models of those PMUs."""
import json
import os

import pytest

from harness import SKID, run, skid

INTEL_FORMATS = dict(event="config:0-7", umask="config:8-15", edge="config:18", pc="config:19", inv="config:23",
                     cmask="config:24-31", offcore_rsp="config1:0-63", ldlat="config1:0-15", frontend="config1:0-23")
TOPDOWN = {f"topdown-{name}": f"event=0x00,umask={0x80 + index:#x}"
           for index, name in enumerate(["retiring", "bad-spec", "fe-bound", "be-bound"])}
INTEL_EVENTS = {"cpu-cycles": "event=0x3c", "instructions": "event=0xc0", "mem-stores": "event=0xd0,umask=0x82",
                "mem-loads": "event=0xcd,umask=0x1,ldlat=3"}
INTEL = dict(type=4, format=INTEL_FORMATS, events={**INTEL_EVENTS, **TOPDOWN, "slots": "event=0x00,umask=0x4"},
             caps=dict(max_precise=3, branches=32))
IMC = dict(cpumask="0", format=dict(event="config:0-7", umask="config:8-15"),
           events={"cas_read": "event=0x04,umask=0x03", "cas_read.scale": "6.103515625e-5", "cas_read.unit": "MiB"})
ARM = dict(type=8, cpus="0-1", format=dict(event="config:0-15", long="config1:0", threshold="config1:5-16"),
           events=dict(inst_retired="event=0x0008", l1d_cache="event=0x0004"))
MACHINES = {
    "intel": dict(cpu=INTEL, uncore_imc_0=dict(IMC, type=14), uncore_imc_1=dict(IMC, type=15)),
    "hybrid": dict(cpu_core=dict(INTEL, cpus="0"), cpu_atom=dict(INTEL, type=10, cpus="1", events=INTEL_EVENTS)),
    "amd": dict(cpu=dict(type=4, caps=dict(max_precise=0), events={"cpu-cycles": "event=0x76"},
                         format=dict(event="config:0-7,32-35", umask="config:8-15", edge="config:18",
                                     inv="config:23", cmask="config:24-31")),
                ibs_op=dict(type=11, format=dict(cnt_ctl="config:19", l3missonly="config:16")),
                ibs_fetch=dict(type=12, format=dict(rand_en="config:57"))),
    "arm": dict(armv8_pmuv3_0=ARM),
    "apple": dict(apple_firestorm_pmu=ARM),
    "unknown": dict(novel_core=ARM),
    "alpha": dict(cpu=dict(type=4, events={"cycles": "event=1", "bcache-misses": "event=3"},
                           format=dict(event="config:0-7", profileme="config:8", randomize="config:9",
                                       retired="config1:0", mispredict="config1:1", trapped="config1:2"))),
}


def write_tree(path, content):
    if isinstance(content, dict):
        path.mkdir(parents=True, exist_ok=True)
        for name, inner in content.items():
            write_tree(path / name, inner)
    else:
        path.write_text(f"{content}\n")


def machine(folder, name, **more_pmus):
    """The environment in which skid, skid-model and perf see that machine. "strict_intel" has intel's tree."""
    common = dict(software=dict(type=1), tracepoint=dict(type=2), breakpoint=dict(type=5))
    root = folder / f"sys-{name}"
    write_tree(root / "bus/event_source/devices", {**common, **MACHINES[name.split("_")[-1]], **more_pmus})
    write_tree(root / "devices/system/cpu", {name: "0-1" for name in ("online", "possible", "present")})
    return dict(SYSFS_PATH=str(root), PMU_MODEL=name, PMU_MODEL_LOG=str(root / "log"), PERF_CPUID="none-0-0-0")


def explain(text, env=None, *options):
    return json.loads(skid("explain", "--json", *options, "-e", text, env=env).stdout)


def modelled(*arguments, **options):
    program = SKID.parent / "tests/models/skid-model"
    if not program.exists():
        pytest.skip("this build has no skid-model; the sanitizer build runs this test")
    return run(program, *arguments, **options)


def counts(text):
    """The fields of each line of `stat -x';'`, by event."""
    return {fields[2]: fields for fields in (line.split(";") for line in text.splitlines()) if len(fields) > 5}


MANY_CPUS = 256


def many_cpus(folder, samples_a_cpu):
    """The arguments and environment for skid-many-cpus. Its /proc is empty: link its own process into that."""
    write_tree(folder / "sys", {"bus/event_source/devices": dict(software=dict(type=1)),
                                "devices/system/cpu": dict(online=f"0-{MANY_CPUS - 1}")})
    (folder / "proc").mkdir()
    os.mkfifo(folder / "done")
    env = dict(SYSFS_PATH=str(folder / "sys"), PROCFS_PATH=str(folder / "proc"), MODEL_SAMPLES=str(samples_a_cpu),
               MODEL_DONE=str(folder / "done"))
    return ["record", "-a", "-e", "cpu-clock:u", "-m", "1M", "--call-graph", "dwarf,32768", "cat",
            env["MODEL_DONE"]], env
