"""Installs redis-server, which batches need, from conda-forge into this Python environment."""

import argparse

from lookaway.system.programs import CONDA_PACKAGES, REDIS, install_programs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    others = [name for name in CONDA_PACKAGES if name != REDIS]
    parser.add_argument(
        "--also",
        nargs="+",
        default=[],
        choices=others,
        metavar="PROGRAM",
        help=f"programs that the tests and benchmarks use: {', '.join(others)}",
    )


def run(args: argparse.Namespace) -> None:
    install_programs([REDIS, *args.also])
