"""Disks that are full, read-only or far away."""

import ctypes
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from journal import JournalError
from journal.sqlite import files as journal_files
from tests.faults.kit import INDEX, JOURNAL, abc, crashed_in, files, verified
from tests.runtime.kit import ran, run, script
from tests.support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's mounts and capabilities")
_DROP_FROM_BOUNDING_SET, _OVERRIDE_PERMISSIONS = 24, 1


def obey_permissions():
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(_DROP_FROM_BOUNDING_SET, _OVERRIDE_PERMISSIONS, 0, 0, 0) == 0


@contextmanager
def read_only(*paths):
    for path in paths:
        path.chmod(0o500)
    yield
    for path in paths:
        path.chmod(0o700)


def test_a_disk_that_fills_at_any_point_stops_the_run_and_it_resumes_whole(project):
    flow = script(
        project,
        """
        import os, shutil
        from tests.faults.kit import abc, verified

        async def main():
            stops = set()
            for free in [*range(0, 40_000, 8192), *range(40_000, 200_000, 12_288)]:
                Path("disk/ballast").write_bytes(bytes(shutil.disk_usage("disk").free - free))
                try:
                    await run(abc, journal="disk/new/journal.db")
                except durable.JournalError as error:
                    assert "is full" in str(error) or "disk full" in str(error), error
                    stops.add(len(traced()))
                before = ran()
                os.unlink("disk/ballast")
                assert await run(abc, journal="disk/new/journal.db") == list("abc")
                # Only the result that could not be written is lost.
                assert list("abc") in (before + (after := ran()), before[:-1] + after)
                assert (await verified("disk/new/journal.db")).is_sound
                assert "journal.db" in Path("disk/new/.gitignore").read_text()
                shutil.rmtree("disk/new")
            return sorted(stops)
        """,
        "main()",
    )
    Path("disk").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m small disk && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([*mounted, sys.executable, flow], env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[0, 1, 2, 3]\n", "")


async def test_what_is_read_only_can_be_read_and_gives_a_run_one_clear_error(project):
    flow = script(
        project,
        """
        import os
        from tests.faults.kit import abc, cli

        async def main():
            for name in sys.argv[1:]:
                os.environ["DURABLE_JOURNAL"] = f"{name}/journal.db"
                try:
                    await run(abc)
                except durable.JournalError as error:
                    assert "read-only" in str(error), error
                commands = ["verify"], ["show", "r"], ["export", "r"], ["rm", "r", "--force"]
                print(name, *[(await cli(*words)).exit_code for words in commands])
        """,
        "main()",
    )
    await crashed_in("c")
    shutil.copytree(JOURNAL.parent, "crashed")
    INDEX.unlink()
    shutil.copytree(JOURNAL.parent, "no-index")
    await run(abc)
    shutil.copytree(JOURNAL.parent, "folder")
    shutil.copytree(JOURNAL.parent, "file")
    Path("empty").mkdir()
    ran()
    names = "crashed", "no-index", "folder", "file", "empty"
    before = [files(name) for name in names]
    folders = [Path(name) for name in names if name != "file"]
    with read_only(*folders, *Path("crashed").iterdir(), Path("file/journal.db")):
        out = project.python(flow, *names, preexec_fn=obey_permissions).stdout
    assert out.splitlines()[:-1] == [*(f"{name} 0 0 0 1" for name in names[:-1]), "empty 2 2 1 1"]
    assert [files(name) for name in names] == before
    assert ran() == []


async def test_a_journal_on_a_network_file_system_is_refused_but_can_be_verified(monkeypatch):
    await run(abc)
    device = JOURNAL.stat().st_dev
    mount = "36 35 {}:{} / /home rw shared:1 - {} server:/home rw\n"
    monkeypatch.setattr(journal_files, "_MOUNTS", "mounts")
    Path("mounts").write_text(mount.format(os.major(device), os.minor(device) + 1, "nfs4"))
    await run(abc)
    Path("mounts").write_text(mount.format(os.major(device), os.minor(device), "nfs4"))
    with pytest.raises(JournalError, match=r"network file system \(nfs4\)"):
        await run(abc)
    assert (await verified()).is_sound
