"""Time strcr beside its baseline: python -m benchmarks [JOB...] [--json FILE]. Prints a Markdown table."""

import argparse
import json
import os
import platform
import re
import tempfile
from pathlib import Path

from benchmarks.jobs import HARDWARE, augment, commands, read, render, step, stream
from benchmarks.scale import scale, workbench
from strcr.commands.options import new_file
from strcr.training.run import library_versions

JOBS = {job.__name__: job for job in (step, read, augment, stream, render, commands, scale, workbench)}


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return named[1] if named else platform.processor()


def figure(seconds: float | None, crops: int | None) -> str:
    if seconds is None:
        return ""
    if crops and crops > 1:
        return f"{crops / seconds:,.0f} crops/s"
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)} (default: all)")
    parser.add_argument("--json", type=new_file, metavar="FILE", help="also save the figures")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - JOBS.keys():
        parser.error(f"no job {unknown.pop()}; choose from {', '.join(JOBS)}")
    machine = {"processor": processor(), "hardware": str(HARDWARE), "versions": library_versions()}
    print(f"{machine['processor']}; {HARDWARE}; torch {machine['versions']['torch']}\n")
    print("| work | baseline | strcr | ratio |\n|---|---|---|---|")
    rows = []
    with tempfile.TemporaryDirectory() as home:
        os.environ["STRCR_HOME"] = home
        for row in (row for job in arguments.jobs or JOBS for row in JOBS[job]()):
            ratio = f"{row.baseline_seconds / row.seconds:.1f}" if row.baseline_seconds else ""
            theirs, ours = (figure(time, row.crops) for time in (row.baseline_seconds, row.seconds))
            ours += f", {row.megabytes:,} MB" if row.megabytes else ""
            print(f"| {row.work} | {theirs} | {ours} | {ratio} |", flush=True)
            rows.append(row._asdict())
            if arguments.json:  # after each row, so that a run cut short leaves what it has
                arguments.json.write_text(json.dumps(machine | {"rows": rows}, indent=1))


main()
