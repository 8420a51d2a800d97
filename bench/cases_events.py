"""Events and counting: start-up time, beside the faster perf."""
from harness import PERF, SKID, Table, best, case, need


@case
def events_stat_and_list(table: Table) -> None:
    for words in (["stat", "true"], ["list"]):
        ours = best([SKID, *words], runs=50).wall
        theirs, name = min((best([need(perf), *words], runs=50).wall, name)
                           for perf, name in ((str(PERF), "perf 6.12"), ("/usr/bin/perf", "perf 6.1")))
        table.ratio(f"`{' '.join(words)}`", ours, name, theirs, 2)
