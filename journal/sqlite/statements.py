"""The schema and its statements. Every write is one statement, and so one commit and one hop to the thread."""

from functools import lru_cache

from journal.store import FINISHED, MOVED, RunRow

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"dura")

ROW = ", ".join(RunRow._fields)

SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS frames (
    run TEXT NOT NULL, position INTEGER NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (run, position)
);
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, workflow TEXT NOT NULL, status TEXT NOT NULL, owner TEXT NOT NULL,
    created REAL NOT NULL, updated REAL NOT NULL, calls INTEGER NOT NULL, tokens INTEGER NOT NULL,
    usd REAL NOT NULL, agents INTEGER NOT NULL, questions INTEGER NOT NULL, root TEXT NOT NULL,
    queue TEXT NOT NULL, priority INTEGER NOT NULL, due REAL, letters_read INTEGER NOT NULL, base INTEGER NOT NULL,
    length INTEGER NOT NULL, letters INTEGER NOT NULL, ready INTEGER NOT NULL, crashes INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS runs_by_time ON runs (updated);
CREATE INDEX IF NOT EXISTS runs_held ON runs (owner, queue) WHERE owner != '';
CREATE INDEX IF NOT EXISTS runs_ready ON runs (queue, priority DESC, updated) WHERE ready;
CREATE INDEX IF NOT EXISTS runs_due ON runs (due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS runs_asking ON runs (updated) WHERE questions > 0;
CREATE INDEX IF NOT EXISTS runs_by_root ON runs (root) WHERE root != '';
CREATE TABLE IF NOT EXISTS inbox (
    run TEXT NOT NULL, number INTEGER NOT NULL, key TEXT, data BLOB NOT NULL, PRIMARY KEY (run, number)
);
CREATE UNIQUE INDEX IF NOT EXISTS inbox_keys ON inbox (run, key) WHERE key IS NOT NULL;
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS quotas (name TEXT PRIMARY KEY, version INTEGER NOT NULL, state BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS moved (
    run TEXT PRIMARY KEY, destination TEXT NOT NULL, status TEXT NOT NULL, due REAL, questions INTEGER NOT NULL,
    arrived INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS letter_posted AFTER INSERT ON inbox BEGIN
    UPDATE runs SET letters = new.number, ready = ready OR (owner = '' AND status = 'waiting') WHERE id = new.run;
END;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

_SUMMARY = RunRow._fields[1:]
_APPENDED = ("run", "position", "checksum", "data", *_SUMMARY, "length", "progressed")
APPEND_WIDTH = len(_APPENDED)
_IS_READY = (
    "new.owner = '' AND (new.status IN ('queued', 'interrupted') OR new.status = 'waiting' AND {unread})"
)

_SYNCING = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
LOG_BYTES = 4 * 2**20

# A row of this view is a frame, with the run's row if it has a status; or, with no position, a letter,
# whose key is in `checksum`, and whose number is in `length` unless it takes the next.
# What a row lacks of the rest is 0, since Python is five times slower to bind None.
SESSION = f"""
{_SYNCING}
PRAGMA temp_store = MEMORY;
PRAGMA wal_autocheckpoint = 0;
PRAGMA journal_size_limit = {LOG_BYTES};
CREATE TEMP TRIGGER run_removed AFTER DELETE ON runs BEGIN
    DELETE FROM frames WHERE run = old.id;
    DELETE FROM inbox WHERE run = old.id;
END;
CREATE TEMP VIEW appends ({", ".join(_APPENDED)}) AS SELECT {", ".join("0" * APPEND_WIDTH)};
CREATE TEMP TRIGGER append_frame INSTEAD OF INSERT ON appends WHEN new.position IS NOT NULL BEGIN
    INSERT INTO frames VALUES (new.run, new.position, new.checksum, new.data);
END;
CREATE TEMP TRIGGER append_row INSTEAD OF INSERT ON appends WHEN new.status != 0 BEGIN
    INSERT INTO runs
        VALUES (new.run, {", ".join(f"new.{name}" for name in _SUMMARY)}, new.length, new.letters_read,
            {_IS_READY.format(unread="false")}, 0)
        ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = new.{name}" for name in _SUMMARY)},
            length = new.length, ready = {_IS_READY.format(unread="letters > new.letters_read")},
            crashes = iif(new.progressed, 0, crashes);
END;
CREATE TEMP TRIGGER append_letter INSTEAD OF INSERT ON appends WHEN new.position IS NULL BEGIN
    INSERT INTO inbox SELECT new.run, number, new.checksum, new.data
        FROM (SELECT iif(new.length, new.length, (SELECT letters + 1 FROM runs WHERE id = new.run)) AS number)
        WHERE number IS NOT NULL;
END;
"""

# For more rows than one statement has parameters.
STAGE = f"DROP TABLE IF EXISTS temp.staged; CREATE TEMP TABLE staged ({', '.join(_APPENDED)})"
APPEND_STAGED = "INSERT INTO appends SELECT * FROM staged ORDER BY rowid"
UNSTAGE = "DROP TABLE temp.staged"


@lru_cache(maxsize=256)
def insert(table: str, width: int, rows: int) -> str:
    return f"INSERT INTO {table} VALUES {_values(width, rows)}"


@lru_cache(maxsize=256)
def insert_first(table: str, width: int, rows: int) -> str:
    """The last parameter says how many of the rows count."""
    return f"INSERT INTO {table} SELECT * FROM (VALUES {_values(width, rows)}) LIMIT ?"


def _values(width: int, rows: int) -> str:
    return ", ".join([f"({', '.join('?' * width)})"] * rows)


IDENTIFY = """
SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema), journal_mode
FROM pragma_application_id, pragma_user_version, pragma_journal_mode
"""
# The row, then the unread letters, then the frames.
HAS_MOVED = -3
LOAD = f"""
WITH asked (id) AS (SELECT value FROM json_each(?1))
SELECT id, iif(status = '{MOVED}', {HAS_MOVED}, -2), CAST(length AS INTEGER), CAST(base AS INTEGER)
FROM asked CROSS JOIN runs USING (id)
UNION ALL SELECT id, -1, number, data
FROM asked CROSS JOIN runs USING (id) CROSS JOIN inbox ON run = id AND number > letters_read
UNION ALL SELECT id, position, checksum, CAST(data AS BLOB)
FROM asked LEFT JOIN runs USING (id) CROSS JOIN frames ON run = id AND position >= iif(?2, 0, coalesce(base, 0))
"""
TAIL = """
SELECT position, checksum, CAST(data AS BLOB) FROM frames WHERE run = ? AND position >= ? ORDER BY position
"""
ONE_ROW = f"SELECT {ROW} FROM runs WHERE id = ?"
REMOVE = """
DELETE FROM runs WHERE id IN (
    SELECT runs.id FROM json_each(?) AS listed JOIN runs ON runs.id = listed.key
    WHERE updated < json_extract(listed.value, '$[0]') + 1e-6 AND owner = json_extract(listed.value, '$[1]')
) RETURNING id
"""
FREE_PAGES = "PRAGMA freelist_count"
PAGES_A_STEP = 4096
SHRINK = f"PRAGMA incremental_vacuum({PAGES_A_STEP})"
FOLD_LOG = f"{_SYNCING} PRAGMA wal_checkpoint(PASSIVE)"
EMPTY_LOG = "PRAGMA wal_checkpoint(TRUNCATE)"

POST = f"""
INSERT OR IGNORE INTO inbox SELECT id, letters + 1, ?2, ?3 FROM runs WHERE id = ?1 AND status NOT IN {FINISHED}
RETURNING number
"""
HAS_KEY = "SELECT 1 FROM inbox WHERE run = ? AND key = ?"
LETTERS = "SELECT number, data FROM inbox WHERE run = ? AND number > ? ORDER BY number"
INBOX = "SELECT number, data, key FROM inbox WHERE run = ? ORDER BY number"
UNREAD = "SELECT id, letters FROM runs WHERE owner = ? AND owner != '' AND letters > letters_read"

CLAIM = """
UPDATE runs SET ready = 0, due = NULL, owner = ?1, status = 'running' WHERE id IN (
    SELECT id FROM runs INDEXED BY runs_ready
    WHERE ready AND queue = ?3 AND workflow IN (SELECT value FROM json_each(?2)) ORDER BY priority DESC, updated
    LIMIT iif(?5 IS NULL, ?4, max(0, min(?4, ?5 - (
        SELECT count(*) FROM runs INDEXED BY runs_held WHERE owner != '' AND queue = ?3
    ))))
) RETURNING priority, updated, id, workflow, crashes
"""
NEXT_DUE = "SELECT min(due) FROM runs WHERE due IS NOT NULL"
WAKE_DUE = "UPDATE runs SET ready = 1, due = NULL WHERE due <= ?"
OWNERS = "SELECT DISTINCT owner FROM runs WHERE owner != ''"
RECOVER = """
UPDATE runs SET ready = 1, owner = '', crashes = crashes + (status = 'running'), status = 'interrupted'
WHERE owner = ? AND owner != ''
"""
SET_STATUS = "UPDATE runs SET status = ?3 WHERE id = ?1 AND owner = ?2"
RELEASE = "UPDATE runs SET owner = '', status = ?3, due = ?4 WHERE id = ?1 AND owner = ?2"

MARK = "SELECT value FROM marks WHERE name = ?"
MARKS = "SELECT name, value FROM marks"
RAISE_MARK = "INSERT INTO marks VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2 WHERE value < ?2"

QUOTA = "SELECT version, state FROM quotas WHERE name = ?"
SWAP_QUOTA = """
INSERT INTO quotas VALUES (?1, ?2 + 1, ?3) ON CONFLICT (name) DO UPDATE SET version = ?2 + 1, state = ?3
WHERE version = ?2 RETURNING 1
"""
