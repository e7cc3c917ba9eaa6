"""`strcr runs`."""

import json
import shlex
from argparse import ArgumentParser, Namespace

from strcr.run_list import list_runs
from strcr.run_names import run_folders
from strcr.storage import describe_bytes, runs_folder
from strcr.training.run import Run
from strcr.training.tensorboard_log import TensorBoardLog
from strcr.training.upkeep import is_running, name_run, open_for_removal, open_run, remove_runs

RIGHT_ALIGNED = ("accuracy", "time", "size")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    parser.set_defaults(task=_list)
    tasks = parser.add_subparsers(metavar="TASK", help="without one, the runs are listed")
    name = tasks.add_parser("name", help="give a run a name, which every command then takes")
    name.add_argument("run", metavar="RUN")
    name.add_argument("name", metavar="NAME", help="an empty one removes the name")
    name.set_defaults(task=_name)
    remove = tasks.add_parser("remove", help="delete runs that are not running")
    remove.add_argument("runs", nargs="+", metavar="RUN")
    remove.set_defaults(task=_remove)
    tensorboard = tasks.add_parser("tensorboard", help="write the logs of runs for TensorBoard")
    tensorboard.add_argument("runs", nargs="*", metavar="RUN", help="default: all")
    tensorboard.set_defaults(task=_tensorboard)


def run(arguments: Namespace) -> int:
    arguments.task(arguments)
    return 0


def _list(arguments: Namespace) -> None:
    entries = list_runs()
    if arguments.json:
        print(json.dumps([entry._asdict() for entry in entries], indent=1))
        return
    if rows := [{title: _one_line(cell) for title, cell in entry.in_words().items()} for entry in entries]:
        widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]}
        for row in [{title: title for title in widths}, *rows]:
            cells = (f"{row[t]:{'>' if t in RIGHT_ALIGNED else '<'}{width}}" for t, width in widths.items())
            print("  ".join(cells).rstrip())
    size = describe_bytes(sum(entry.bytes for entry in entries))
    print(f"Runs in {runs_folder()}: {len(entries):,}, which take {size}.")


def _one_line(cell: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in cell)


def _name(arguments: Namespace) -> None:
    name_run(named := open_run(arguments.run), arguments.name)
    print(f"{named.folder} is now {named.name}.")


def _remove(arguments: Namespace) -> None:
    runs = list(dict.fromkeys(map(open_for_removal, arguments.runs)))
    remove_runs(runs)
    print(*(f"Removed {each.folder}." for each in runs), sep="\n")


def _tensorboard(arguments: Namespace) -> None:
    runs = list(map(open_run, arguments.runs) if arguments.runs else map(Run, run_folders()))
    for each in runs:
        if each.intact_log() and not (is_running(each) and each.config.tensorboard):  # that writes its own
            TensorBoardLog(each).close()
    folder = runs[0].folder if len(runs) == 1 else runs_folder()
    print(f"To see the logs: tensorboard --logdir {shlex.quote(str(folder))}")
