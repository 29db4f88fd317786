"""`report`: show a recording or a saved profile."""

import argparse
import os
import sys

from ..loading import load
from ..model.profile import Profile
from .console import outputs_of, present


def load_named(name: str) -> Profile:
    return load("/dev/stdin" if name == "-" else os.path.expanduser(name))


def run(options: argparse.Namespace) -> int:
    outputs = outputs_of(options)
    present(load_named(options.file), options, outputs, sys.stdout)
    return 0
