"""The commands that read no recording: start-up time, beside the faster perf."""
from harness import SKID, Table, best, case, faster_perf, seconds


@case
def events_stat_and_list(table: Table) -> None:
    for ours, theirs in ("stat true",) * 2, ("list",) * 2, ("version",) * 2, ("explain cpu-clock", "stat -vv true"):
        table.ratio(f"`{ours}`", best([SKID, *ours.split()], runs=50).wall, *faster_perf(theirs.split(), runs=50), 2)
    table.figure("`doctor`", seconds(best([SKID, "doctor"]).wall))
