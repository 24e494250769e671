"""The hash of version 0.1.0, which was ``joblib.hash``: the MD5 of a value's pickle.

Its bytes are spelt out here, so that no release of Python, NumPy or joblib can change them.
"""

import hashlib
import pickle
import struct
from itertools import batched, count
from typing import Any

import numpy as np

PROTOCOLS = (4, 5)
"""An array's type was pickled by Python's default protocol, which is 5 from Python 3.14 on."""

_NUMERIC_TYPE = (
    b"\x8c\x05numpy\x94\x8c\x05dtype\x94\x93\x94\x8c%c%b\x94\x89\x88\x87\x94R\x94"
    b"(K\x03\x8c\x01%b\x94NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00t\x94b."
)
_TUPLES = (pickle.EMPTY_TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3)


def former_hash(value: Any, protocol: int = 4) -> str:
    """That of text, numbers, None and numeric arrays, alone or in lists."""
    digest, slots, names = hashlib.md5(usedforsecurity=False), count(), dict[bytes, int]()

    def kept(data: bytes) -> bytes:
        slot = next(slots)
        return data + (b"q%c" % slot if slot < 256 else b"r" + struct.pack("<I", slot))

    def named(name: bytes) -> bytes:
        if name in names:
            return b"h%c" % names[name]
        data = kept(pickle.GLOBAL + name)
        names[name] = data[-1]
        return data

    def pickled(value: Any) -> bytes:
        match value:
            case np.ndarray():
                digest.update(value.tobytes("A"))
                layout = "HASHED", value.dtype, value.shape, value.strides
                return kept(named(b"numpy\nndarray\n") + pickled(layout) + pickle.TUPLE2)
            case np.dtype():
                order, kind = value.str[:1].encode(), value.str[1:].encode()
                body = _NUMERIC_TYPE % (len(kind), kind, order)
                digest.update(b"_HASHED_DTYPE\x80%c\x95" % protocol)
                digest.update(struct.pack("<Q", len(body)) + body)
                return b""
            case np.number():
                maker = kept(named(b"joblib.hashing\n_MyHash\n") + b")\x81")
                maker += kept(pickle.EMPTY_DICT) + pickled("args")
                maker += pickled(("scalar", "numpy._core._multiarray_umath")) + b"sb"
                return kept(maker + pickled((value.dtype, value.tobytes())) + pickle.REDUCE)
            case list():
                data = kept(pickle.EMPTY_LIST)
                for part in batched(map(pickled, value), 1000, strict=False):
                    data += b"(%be" % b"".join(part) if part[1:] else part[0] + pickle.APPEND
                return data
            case tuple():
                items = b"".join(map(pickled, value))
                data = items + _TUPLES[len(value)] if len(value) < 4 else b"(%bt" % items
                return kept(data) if value else data
            case str():
                return pickle.BINUNICODE + struct.pack("<I", len(value.encode())) + value.encode()
            case bytes():
                return pickle.SHORT_BINBYTES + bytes([len(value)]) + value
            case _:
                return pickle.dumps(value, 3)[2:-1]

    digest.update(b"\x80\x03%b." % pickled(value))
    return digest.hexdigest()
