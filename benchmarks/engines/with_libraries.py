"""The floor for a cold start: our libraries are imported and write one row, with none of our code."""

import asyncio
import hashlib  # noqa: F401
import sys

import msgspec  # noqa: F401
import with_sqlite

if __name__ == "__main__":
    asyncio.run(with_sqlite.main(int(sys.argv[2])))
