"""docs/format.md says what the code does, and is enough to read the stored journal."""

import re
import shutil
import zlib
from hashlib import sha256
from typing import get_args

import pytest
from msgspec import msgpack, structs

from journal import records
from journal.codec.standard import STANDARD
from tests.faults.kit import sql
from tests.stored.make import PRESENT
from tests.support import ROOT

PAGE = (ROOT / "docs/format.md").read_text()
RECORDS = {
    int(tag): (name, re.findall(r"^\| `(\w+)`( =)?", text, re.MULTILINE))
    for tag, name, text in re.findall(r"^### (\d+) (\w+)\n(.*?)(?=^#)", PAGE, re.MULTILINE | re.DOTALL)
}


@pytest.fixture(autouse=True)
def _stored():
    shutil.copy(PRESENT / "journal.db", "journal.db")


def fields_of(cls):
    return [(field.name, "" if field.required else " =") for field in structs.fields(cls)]


def test_it_has_every_record_field_extension_and_column():
    kinds = get_args(records.Record)
    assert {cls.__struct_config__.tag: (cls.__name__, fields_of(cls)) for cls in kinds} == RECORDS
    for cls in records.Usage, records.Limits, records.Carried, records.Script, records.Failure:
        [row] = re.findall(rf"^\| {cls.__name__} \|(.*)", PAGE, re.MULTILINE)
        assert re.findall(r"`(\w+)`( =)?", row) == fields_of(cls)
    codes = re.findall(r"\d+", " ".join(re.findall(r"^\| ([\d, ]+) \|", PAGE, re.MULTILINE)))
    assert list(map(int, codes)) == [*range(8), *STANDARD]
    names = (
        "SELECT name FROM sqlite_schema WHERE type = 'table' UNION SELECT name FROM pragma_table_info('runs')"
    )
    assert [name for (name,) in sql(names, path="journal.db") if f"`{name}" not in PAGE] == []


def test_a_reader_that_follows_it_finds_the_checksums_and_the_keys():
    read = []
    frames = "SELECT position, checksum, data FROM frames WHERE run = 'values' ORDER BY position"
    for position, checksum, data in sql(frames, path="journal.db"):
        assert (position, checksum) == (len(read), zlib.crc32(f"values:{position}".encode() + data))
        for tag, *fields in msgpack.decode(data):
            read.append(dict(zip((name for name, _ in RECORDS[tag][1]), fields, strict=False)))

    def keyed(stored):
        data = stored if isinstance(stored, bytes) else zlib.decompress(read[stored]["data"])
        if data[0] == 0xC1:
            data = data[:1] + data[5 + int.from_bytes(data[1:5]) :]
        return data if len(data) < 16 * 1024 else b"\xc1\xff" + sha256(data).digest()[:16]

    starts = [record for record in read if "content" in record]
    assert len(starts) == 8
    for start in starts:
        site = read[start["site"]]
        parts = [msgpack.encode([site["kind"], site["name"], b""]), *map(keyed, start["arguments"])]
        assert sha256(b"".join(parts)).digest()[:16] == start["content"]
    assert msgpack.decode(msgpack.decode(read[-1]["result"]).data) == [True, 18000]
