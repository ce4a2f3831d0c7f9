"""The arguments of the railcheck command. --help and --version need no package to be installed."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ansible_collections.railcheck.fabric.plugins.plugin_utils._model import packages

from . import _examples, _missing_packages
from ._results import as_json

_EXIT_CODES = """exit codes of run, status, sheet, bundle and done:
  0    every node is done or planned (for status: no repair is open, and none was refused;
       for sheet and bundle: it is written)
  1    the repair of a node was refused or failed
  2    the command, the runbook or a setting is wrong, a package is missing, or the window is already running
  3    a repair is unfinished
  130  interrupted"""

_OF_EXPLAIN = "The exit code is 0 for pass and warn, and 2 for fail and incomplete."

_REVIEW = "find repeat offenders, failure rates and availability in the runs and repairs so far"
_OF_REVIEW = "The exit code is 1 if a file could not be read or written, and 2 if there is no review."


def _version() -> str:
    """A clone and a Python package both have galaxy.yml at the top of the collection."""
    galaxy = (Path(packages.__file__).parents[3] / "galaxy.yml").read_text()
    return str(re.findall(r"^version: (\S+)", galaxy, re.M)[0])


def _days(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 36500:
        raise argparse.ArgumentTypeError("give a whole number of days, from 1 to 36500")
    return int(text)


def _add_folders(command: argparse.ArgumentParser) -> None:
    command.add_argument("--output-dir", metavar="FOLDER", help="the runs' folder (default: fabric-runs)")
    command.add_argument(
        "--state-dir", metavar="FOLDER", help="the journals' folder (default: fabric-repairs)"
    )


def _add_review(review: argparse.ArgumentParser) -> None:
    _add_folders(review)
    review.add_argument("--days", type=_days, metavar="N", help="only the last N days (default: all)")
    review.add_argument(
        "--simulated", action="store_true", help="review the simulated history beside a real one"
    )
    review.add_argument("--json", action="store_true", help="print the result as JSON")


def _add_bundle(bundle: argparse.ArgumentParser) -> None:
    bundle.add_argument("node", help="its inventory name")
    bundle.add_argument(
        "runbook", nargs="?", help="says how to reach the node; without one, only stored files are read"
    )
    bundle.add_argument(
        "--repair", default="", metavar="ID", help="a repair's id or number, or none (default: the latest)"
    )
    bundle.add_argument("--output", metavar="FILE", help="the archive (default: NODE-bundle.tar.gz)")
    bundle.add_argument(
        "--bug-report", action="store_true", help="run nvidia-bug-report.sh, if the node is idle"
    )
    bundle.add_argument(
        "--confirm", action="store_true", help="consent to that script, which is not read-only"
    )
    _add_folders(bundle)
    bundle.add_argument("--json", action="store_true", help="print the result as JSON")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "railcheck",
        description="Explain logs and tools' output, review a fleet's history, or repair a runbook's nodes.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"railcheck {_version()}")
    commands = parser.add_subparsers(dest="command", required=True)

    purpose = "validate a simulated cluster with one bad optic, and write its report into fabric-runs"
    commands.add_parser("demo", help=purpose, description=purpose)
    purpose = "copy the manual's inventories, runbook, manifests and monitoring files into this folder"
    commands.add_parser("examples", help=purpose, description=purpose, epilog="No file is overwritten.")

    purpose = "find the first cause in logs, tools' output and support bundles"
    explain = commands.add_parser(
        "explain", help=purpose, description=purpose, epilog=_OF_EXPLAIN, allow_abbrev=False
    )
    explain.add_argument(
        "paths", nargs="+", metavar="PATH", help="a file, a folder, an archive, or - for standard input"
    )
    explain.add_argument("--json", action="store_true", help="print the result in the format of report.json")

    _add_review(
        commands.add_parser(
            "review", help=_REVIEW, description=_REVIEW, epilog=_OF_REVIEW, allow_abbrev=False
        )
    )

    def command(name: str, purpose: str, of_all: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        runbook = "a YAML file that lists the nodes and says when the window ends"
        if of_all:
            source = added.add_mutually_exclusive_group()
            source.add_argument("runbook", nargs="?", help=runbook)
            source.add_argument(
                "--state-dir",
                default="fabric-repairs",
                metavar="FOLDER",
                help="without a runbook, the folder of the journals (default: %(default)s)",
            )
        else:
            added.add_argument("runbook", help=runbook)
        added.add_argument("--json", action="store_true", help="print the result as JSON")
        return added

    run = command("run", "print the plans or, with --confirm, repair the nodes")
    run.add_argument("--confirm", action="store_true", help="really drain and repair the nodes")
    run.add_argument(
        "--no-wait",
        action="store_true",
        help="exit as soon as every repair is waiting, for example for a technician",
    )
    command("status", "show the repairs of the runbook's nodes, or all that are open", of_all=True)
    sheet = command("sheet", "write the open work orders as a page for a technician", of_all=True)
    sheet.add_argument(
        "--output", default="work-orders.html", metavar="FILE", help="the page (default: %(default)s)"
    )
    purpose = "write an archive about a node or its repair for the vendor"
    _add_bundle(commands.add_parser("bundle", help=purpose, description=purpose, allow_abbrev=False))
    done = command("done", "report that a work order was carried out")
    done.add_argument("order", nargs="+", help="the work order's short or long id")
    done.add_argument("--by", default="", metavar="NAME", help="who did the work")
    done.add_argument("--note", default="", metavar="TEXT", help="what they have to say about it")
    done.add_argument(
        "--instead",
        action="append",
        default=[],
        metavar="ACTION",
        help="what was really done, such as replace_cable; repeat it for each thing that was done",
    )
    done.add_argument(
        "--declined", action="store_true", help="report that the work order cannot be carried out"
    )
    return parser


def _without_ansible(given: argparse.Namespace) -> int:
    if sentence := packages.missing(*(name for name in packages.ALWAYS_NEEDED if name != "ansible")):
        print(sentence, file=sys.stderr)
        return 2
    if given.command == "review":
        from . import _review

        return _review.run(given)
    from ._explain import run

    return run(given.paths, given.json)


def main(argv: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(argv)
    if given.command == "examples":
        return _examples.copy()
    if given.command in ("explain", "review"):
        return _without_ansible(given)
    if sentence := _missing_packages():
        print(sentence, file=sys.stderr)
        if getattr(given, "json", False):
            print(as_json(2, None, sentence))
        return 2
    if given.command == "demo":
        _examples.demo()
    from ._commands import run

    return run(given)
