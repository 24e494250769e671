"""The ``qcnn-noise`` command. Nothing heavy is imported until the arguments have been read."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from qiskit_qcnn_noise import studies
from qiskit_qcnn_noise.studies.reproduction.catalog import EXPERIMENTS
from qiskit_qcnn_noise.utils.version import VERSION


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _experiment(name: str) -> str:
    if name not in EXPERIMENTS:
        raise argparse.ArgumentTypeError(f"there is no experiment {name!r}")
    return name


def _workers(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="qcnn-noise", description="Train quantum neural networks under noise.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    listing = "".join(f"\n  {name:21}{entry.title}" for name, entry in EXPERIMENTS.items())
    reproduce = parser.add_subparsers(required=True, dest="command").add_parser(
        "reproduce",
        help="rerun the experiments of the QCNN and DeepQMLP papers",
        description="Rerun the papers' experiments and set our numbers beside theirs.\n"
        "Run it again to go on where it stopped.",
        epilog=f"experiments:{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = reproduce.add_argument
    add("names", nargs="*", type=_experiment, metavar="EXPERIMENT", help="default: all of them")
    add("--quick", action="store_true", help="run a small cut that needs no network")
    add("--mnist", type=Path, metavar="DIR", help="MNIST's four IDX files (default: download)")
    add("--out", type=Path, default="results", metavar="DIR", help="default: ./%(default)s")
    add("--jobs", type=_workers, default=-1, metavar="N", help="processes (default: one a core)")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        studies.reproduce(
            options.names,
            quick=options.quick,
            mnist=options.mnist,
            out=options.out,
            n_jobs=options.jobs,
        )
    except KeyboardInterrupt:
        print("\nqcnn-noise: stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    except (studies.ReproductionError, OSError) as error:
        print(f"qcnn-noise: error: {error}", file=sys.stderr)
        return 1
    return 0
