"""Values and exceptions as canonical bytes, and back, without pickle."""

from journal.codec.display import to_plain
from journal.codec.errors import ActivityError, ShapeError, UnstorableError
from journal.codec.failures import Failure, decode_error, encode_error
from journal.codec.plain import pack_plain
from journal.codec.reader import classes_in, copy, decode
from journal.codec.wire import HEAD, MAX_DEPTH, MAX_VALUE_BYTES, identity
from journal.codec.writer import encode

__all__ = [
    "HEAD",
    "MAX_DEPTH",
    "MAX_VALUE_BYTES",
    "ActivityError",
    "Failure",
    "ShapeError",
    "UnstorableError",
    "classes_in",
    "copy",
    "decode",
    "decode_error",
    "encode",
    "encode_error",
    "identity",
    "pack_plain",
    "to_plain",
]
