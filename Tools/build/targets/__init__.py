"""Building for, and running on, a target other than the host's own.

toolchain.py    the compiler and configure options of each target
sysroot.py      Debian's arm64 packages, unpacked
musl.py         musl, and the libraries that Debian lacks for it
guest.py        an emulated aarch64 machine
"""
