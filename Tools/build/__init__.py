"""The driver behind ./configure and make.

Each stage reads the one before it:

    unpatched.py  fetches CPython and unpacks it      build/3.13/base
    hooks.py      applies patches/, a commit each     build/3.13/hooks
    source.py     adds our files and generated ones   build/3.13/source
    builder.py    runs CPython's configure and make   build/3.13/TARGET-*

commands.py holds one function for each make target.
"""
