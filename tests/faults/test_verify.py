import json
import random
import re
import zlib
from contextlib import suppress
from pathlib import Path

import asyncpg
import pytest
from msgspec.structs import replace

import durable
from durable import receive, spawn, workflow
from durable.cli.commands import verify as command
from journal import Append
from journal.records import Blob, End
from tests.faults.kit import JOURNAL, abc, cli, crashed_in, files, sql, verified
from tests.runtime.kit import begun, hold, mend, opened, ran, records, run, start, step


@pytest.fixture
def change(journal, request, schema):
    async def execute(statement):
        if "://" not in journal:
            return sql(statement, path=journal)
        db = await asyncpg.connect(request.getfixturevalue("cluster").url(None))
        try:
            return await db.execute(f"SET search_path = {schema}; {statement}")
        finally:
            await db.close()

    return execute


async def states(code, *options):
    result = await cli("verify", "--json", *options)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["sound"]) == (code, code == 0)
    assert all(bool(each["remedy"]) == (each["state"] != "whole") for each in report["runs"])
    return {each["id"]: f"{each['state']} {each['why']}".strip() for each in report["runs"]}


async def left_waiting(fn, id):
    with suppress(durable.RunPaused):
        await durable.run(fn, id=id, wait=False)


@workflow
async def listens():
    return await receive("word")


@workflow
async def middle():
    return await (await spawn(listens))


@workflow
async def top():
    return await (await spawn(middle))


async def test_each_kind_of_harm_is_told_of_its_own_run(journal, change):
    for id in "whole", "flipped", "gap", "tail", "emptied", "unlisted", "misnamed":
        await durable.run(abc, id=id)
    for id in "unread", "garbled", "robbed":
        await left_waiting(listens, id)
        assert (await cli("send", id, "word", "1")).exit_code == 0
    assert set((await states(0)).values()) == {"whole"}
    position = "position = (SELECT {} FROM frames WHERE run = 'whole' AND position > 0)".format
    for statement in (
        "UPDATE frames SET checksum = checksum + 1 WHERE run = 'flipped' AND position = 0",
        f"DELETE FROM frames WHERE run = 'gap' AND {position('min(position)')}",
        f"DELETE FROM frames WHERE run = 'tail' AND {position('max(position)')}",
        "DELETE FROM frames WHERE run = 'emptied'",
        "DELETE FROM runs WHERE id = 'unlisted'",
        "UPDATE runs SET status = 'failed' WHERE id = 'misnamed'",
        "UPDATE inbox SET data = substr(data, 2) WHERE run = 'garbled'",
        "DELETE FROM inbox WHERE run = 'robbed'",
    ):
        await change(statement)
    found = await states(1)
    expected = {
        "whole": "whole",
        "unread": "whole",
        "flipped": "damaged .*checksum",
        "gap": "damaged .*records are missing",
        "tail": "damaged .*records are missing",
        "emptied": "damaged .*records are missing",
        "unlisted": "mislisted .*row .* is missing",
        "misnamed": "mislisted .*'failed'.*'success'",
        "garbled": "damaged letter 1 .* is damaged",
        "robbed": "damaged letter 1 is missing",
    }
    assert found.keys() == expected.keys()
    assert {id: found[id] for id, pattern in expected.items() if not re.match(pattern, found[id])} == {}

    ran()
    for id, state in found.items():  # the remedies work
        if state.startswith("damaged"):
            assert (await cli("rm", id, "--force")).exit_code == 0
        elif state.startswith("mislisted"):
            await durable.run(abc, id=id)
    assert (len(await states(0)), ran()) == (4, [])


@pytest.mark.parametrize(
    ("kind", "fields", "why"),
    [
        (Blob, {"data": zlib.compress(b"other")}, "does not match its digest"),
        (Blob, {"data": b"not zlib"}, "does not match its digest"),
        (End, {"result": 1}, "refers to a large value that is not there"),
        (End, {"call": 0}, "do not fit together"),
    ],
)
async def test_records_that_do_not_fit_are_damage_though_their_checksums_match(kind, fields, why):
    await run(step, "a", "large " * 1000)
    changed = [replace(record, **fields) if type(record) is kind else record for record in await records()]
    async with opened() as store:
        await store.write([Append("copy", 0, changed, None)])
    found = await states(1)
    assert (found["r"], found["copy"].startswith("damaged"), why in found["copy"]) == ("whole", True, True)


@pytest.mark.parametrize(("tables", "word"), [(["frames"], "damaged"), (["frames", "runs"], "missing")])
async def test_the_loss_of_a_child_strands_its_ancestors(tables, word):
    await left_waiting(top, "top")
    lost, between, _ = await states(0)
    for table in tables:
        sql(f"DELETE FROM {table} WHERE {'id' if table == 'runs' else 'run'} = ?", lost)
    found = await states(1)
    assert found[between] == f"stranded its child run {lost!r} is {word}"
    assert found["top"] == f"stranded its child run {between!r} is stranded"


async def test_it_changes_no_file_of_a_live_a_crashed_or_a_closed_journal():
    async def check():
        before = {name: data for name, data in files().items() if not (is_live and name.endswith("-shm"))}
        assert (await cli("verify")).stdout.startswith("1 of 1 run whole")
        assert before.items() <= files().items() and len(files()) == len(before) + is_live

    is_live = False
    await crashed_in("b")
    await check()
    hold("c")
    running, is_live = start(abc), True
    await begun("c")
    await check()
    mend()
    await running
    is_live = False
    await check()


async def test_it_looks_again_if_a_writer_has_changed_the_file_meanwhile(monkeypatch):
    await run(abc)
    real = command.verify

    async def interrupted(snapshot):
        monkeypatch.setattr(command, "verify", real)
        report = await real(snapshot)
        sql("DELETE FROM runs")
        sql("PRAGMA wal_checkpoint")
        return report

    monkeypatch.setattr(command, "verify", interrupted)
    assert (await states(1))["r"].startswith("mislisted")


async def test_the_whole_runs_of_a_truncated_file_are_rescued():
    await run(abc)
    await left_waiting(listens, "waits")
    await cli("send", "waits", "word", "7")
    await durable.run(step, "a", random.Random(1).randbytes(50_000), id="large")
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-20_000])
    shown = await cli("verify", "--rescue", "left.jsonl")
    assert (shown.exit_code, "Stop using this journal" in shown.stdout) == (1, True)
    assert re.search(r"^large +damaged ", shown.stdout, re.MULTILINE)
    assert "left.jsonl holds 2 of 3 runs" in shown.stderr
    assert (await cli("import", "left.jsonl", "--journal", "new.db")).exit_code == 0
    assert await states(0, "--journal", "new.db") == {"r": "whole", "waits": "whole"}
    ran()
    assert (await run(abc, journal="new.db"), ran()) == (list("abc"), [])
    assert await durable.run(listens, id="waits", journal="new.db") == 7


async def test_a_trigger_that_is_gone_is_a_fault_of_the_database():
    await run(abc)
    sql("DROP TRIGGER letter_posted")
    assert (await verified()).faults == ["the definition of letter_posted is missing, or has been changed"]


@pytest.mark.parametrize("journal", ["postgres"], indirect=True)
async def test_a_postgres_index_that_disagrees_with_its_table_is_a_fault(journal, change):
    await run(abc)
    await change("CREATE EXTENSION amcheck")
    try:
        assert (await verified(journal)).is_sound
        is_kept = "UPDATE pg_index SET indisready = {} WHERE indexrelid = 'runs_by_time'::regclass".format
        await change(is_kept("false"))
        await durable.run(abc, id="unindexed")
        await change(is_kept("true"))
        report = await verified(journal)
    finally:
        await change("DROP EXTENSION amcheck")
    assert ["runs_by_time is damaged" in fault for fault in report.faults] == [True]
    assert [each.state for each in report.runs] == ["whole", "whole"]


async def test_where_there_is_no_journal_it_makes_none(journal):
    for _ in range(2):
        result = await cli("verify")
        assert (result.exit_code, "there is no journal" in result.stderr) == (2, True)
    assert list(Path().iterdir()) == []
