"""Decompression for `perf record -z`, by the library that perf uses."""

import ctypes
import weakref

from ..model.errors import Error


class _Buffer(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
        ("position", ctypes.c_size_t),
    ]


class Decompressor:
    def __init__(self) -> None:
        try:
            self._library = library = ctypes.CDLL("libzstd.so.1")
        except OSError:
            raise Error(
                "the recording is compressed and libzstd is not installed: "
                "install it, or record without -z"
            ) from None
        library.ZSTD_createDStream.restype = ctypes.c_void_p
        library.ZSTD_decompressStream.restype = ctypes.c_ssize_t
        self._stream = ctypes.c_void_p(library.ZSTD_createDStream())
        weakref.finalize(self, library.ZSTD_freeDStream, self._stream)
        self._room = ctypes.create_string_buffer(1 << 20)

    def decompress(self, data: bytes) -> bytes:
        """Return what the next piece of the stream holds."""
        source = _Buffer(data, len(data))
        room = ctypes.cast(self._room, ctypes.c_char_p)
        pieces = []
        while True:
            target = _Buffer(room, len(self._room))
            status = self._library.ZSTD_decompressStream(
                self._stream, ctypes.byref(target), ctypes.byref(source)
            )
            if status < 0:
                raise ValueError("compressed data does not decompress")
            pieces.append(ctypes.string_at(self._room, target.position))
            if source.position == source.size and (
                target.position < target.size
            ):
                return b"".join(pieces)
