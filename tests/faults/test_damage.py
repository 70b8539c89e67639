"""Files that are cut short, or whose bytes have changed."""

import errno
import os
import random
import sys

import pytest

from durable import Runtime
from journal import JournalDamaged, JournalError
from journal.sqlite.files import find_file
from tests.faults.kit import (
    INDEX,
    JOURNAL,
    LOG,
    abc,
    cli,
    crashed_in,
    files,
    flipped,
    put_back,
    sql,
    verified,
)
from tests.runtime.kit import ran, run

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the log is checked on Linux alone")


async def outcome(unfinished=()):
    """Either the right result, for which no recorded call ran, or an error before any call."""
    try:
        assert await run(abc) == list("abc")
    except JournalError as error:
        assert ran() == []
        return error
    assert ran() == list(unfinished)
    return None


def cuts(data, count):
    return [data[:length] for length in (2, 50, 100, 4096, *random.Random(1).sample(range(len(data)), count))]


async def finished():
    await run(abc)
    ran()
    return JOURNAL.read_bytes()


async def test_a_truncated_database_is_an_error():
    whole = await finished()
    for data in *cuts(whole, 6), whole[:-4096]:
        put_back({JOURNAL.name: data})
        assert await outcome()
        assert (await cli("verify")).exit_code == 1


@pytest.fixture(params=["with attributes", "without"])
def any_file_system(request, monkeypatch):
    def unsupported(*args):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if request.param == "without":
        monkeypatch.setattr(os, "setxattr", unsupported, raising=False)


@pytest.mark.parametrize("length", [0, 1])
async def test_a_journal_cut_to_nothing_is_an_error_until_it_is_deleted(any_file_system, length):
    await finished()
    os.truncate(JOURNAL, length)
    for _ in range(2):
        assert "cut to nothing" in str(await outcome())
    for command in "verify", "ls":
        assert (await cli(command)).exit_code == 1
    JOURNAL.unlink()
    find_file(str(JOURNAL), create=True)  # as far as a process came that was killed while it made the next
    assert not await outcome("abc")


async def test_a_journal_cut_to_nothing_after_a_crash_keeps_its_log():
    saved = await crashed_in("c")
    put_back(saved)
    async with Runtime():
        pass
    ran()
    os.truncate(JOURNAL, 0)
    LOG.write_bytes(saved[LOG.name])
    assert "cut to nothing" in str(await outcome())
    assert LOG.read_bytes() == saved[LOG.name]


async def test_an_empty_file_that_was_made_on_purpose_becomes_a_journal_even_where_one_was():
    JOURNAL.parent.mkdir()
    for _ in range(3):
        JOURNAL.unlink(missing_ok=True)
        JOURNAL.touch()
        assert not await outcome("abc")
    os.truncate(JOURNAL, 0)
    assert await outcome()


async def check_flips(count, seed):
    whole = await finished()
    chance, errors = random.Random(seed), 0
    in_use = [offset for offset, byte in enumerate(whole) if byte]
    for offset in chance.sample(in_use, min(count, len(in_use))):
        put_back({JOURNAL.name: flipped(whole, offset, chance.randrange(8))})
        is_sound = (await cli("verify", "--json")).exit_code == 0
        assert (await cli("ls")).exit_code in (0, 1)
        errors += bool(error := await outcome())
        assert not (is_sound and error), f"verify missed the byte at {offset}: {error}"
    return errors


async def test_a_flipped_bit_in_the_database_is_harmless_or_an_error_that_verify_foretells():
    assert await check_flips(40, seed=1) > 5


@on_linux
async def test_a_log_that_has_lost_commits_is_an_error_and_is_left_as_it_is():
    saved = await crashed_in("c")
    log, chance = saved[LOG.name], random.Random(1)
    flips = [
        flipped(log, offset) for offset in (0, 9, 17, 25, 33, 41, 49, *chance.sample(range(len(log)), 3))
    ]
    for data in None, b"", log[:-1], *cuts(log, 2), *flips:
        harmed = {name: kept for name, kept in {**saved, LOG.name: data}.items() if kept is not None}
        put_back(harmed)
        assert "has lost its latest commits: journal.db-wal is" in str(await outcome())
        assert (await cli("verify")).exit_code == 1
        assert files() == harmed


@on_linux
async def test_a_person_can_go_on_without_the_lost_commits():
    await crashed_in("c")
    LOG.write_bytes(LOG.read_bytes()[:-1])
    report = await verified()
    assert "journal.db-wal is cut short" in report.faults[0]
    assert [each.state for each in report.runs] == ["whole"]
    with pytest.raises(JournalDamaged, match=r"delete journal\.db-shm"):
        await run(abc)
    INDEX.unlink()
    assert await outcome(unfinished="bc") is None


async def test_a_commit_that_was_half_written_or_a_damaged_index_costs_nothing():
    saved = await crashed_in("c")
    log, index = saved[LOG.name], saved[INDEX.name]
    stale = index.replace(log[16:24], bytes(8))  # as a power cut may leave it
    indexes = [b"", index[:60], stale, *(flipped(index, offset) for offset in (0, 12, 17, 33, 65, 97, 140))]
    for harm in {LOG.name: log + log[32:3000]}, *({INDEX.name: each} for each in indexes):
        put_back(saved | harm)
        assert await outcome(unfinished="c") is None


@pytest.mark.parametrize("length", [0, 32, 3000])
@pytest.mark.parametrize("index", [{}, {INDEX.name: bytes(32768)}])
async def test_a_log_that_a_kill_left_without_a_commit_is_verified_and_left_as_it_is(length, index):
    log = (await crashed_in("a"))[LOG.name]
    await run(abc)
    put_back(left := {JOURNAL.name: JOURNAL.read_bytes(), LOG.name: log[:length], **index})
    assert (await verified()).is_sound
    assert files() == left


async def test_deleting_the_file_alone_after_a_crash_is_a_new_start():
    await crashed_in("c")
    JOURNAL.unlink()
    assert await outcome(unfinished="abc") is None


async def test_a_time_beyond_the_calendar_is_still_listed():
    await finished()
    sql("UPDATE runs SET updated = 1e200")
    assert "1e+200" in (await cli("ls")).stdout
