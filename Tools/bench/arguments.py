"""Checked types for command-line arguments."""

import argparse
import os
import shutil
from pathlib import Path


def interpreter(name: str) -> Path:
    if not (found := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not an executable file")
    return Path(found).absolute()


def output_file(name: str) -> Path:
    """Refuse a bad path now, not after minutes of measuring."""
    path = Path(name)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write the file {name}")
    return path
