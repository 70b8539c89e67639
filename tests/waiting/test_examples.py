import socket
from pathlib import Path

import httpx
import pytest

import durable
from tests.support import ROOT, eventually
from tests.waiting.kit import asked, reaches, serving

PUBLISH = (ROOT / "examples/publish.py").read_text()
WORKER = """
import asyncio, durable, publish

async def main():
    async with durable.Runtime() as runtime:
        await runtime.serve(publish.publish)

asyncio.run(main())
"""


@pytest.fixture
def publish(project):
    project.write("june.txt", "\ufeffJune <news>\r\n\r\nIt rained.\r\n")
    return project.load(PUBLISH, "publish").publish


async def test_publishing_survives_a_kill_while_waiting_and_a_deploy(runtime, project, publish):
    project.write("publish.py", PUBLISH)
    worker = project.spawn("-c", WORKER)
    await asked(handle := await runtime.start(publish, "june.txt", queue="default"))
    worker.kill()
    worker.wait()

    project.write("publish.py", PUBLISH.replace("h1>", "h2>").replace("approved by", "signed by"))
    await handle.approve(by="ann")
    project.spawn("-c", WORKER)
    await reaches(handle, "success")
    assert await handle.result() == "site/june.html, signed by ann"
    assert project.lines("site/june.html")[1:] == ["<h1>June &lt;news&gt;</h1>", "<p>It rained.</p>"]
    assert len(project.lines("site/index.html")) == 1


@pytest.mark.parametrize(("verdict", "error"), [("reject", durable.Rejected), ("approve", OSError)])
async def test_publishing_that_goes_wrong_leaves_no_page(runtime, publish, verdict, error):
    Path("site/index.html").mkdir(parents=True)
    async with serving(runtime, publish):
        await asked(handle := await runtime.start(publish, "june.txt", queue="default"))
        await getattr(handle, verdict)()
        with pytest.raises(error):
            await handle.result()
    assert list(Path().glob("*/june.html")) == []


def test_the_service_keeps_a_claim_through_a_restart_and_pays_once(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = "--app-dir", ROOT / "examples", "--fd", listener.fileno()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/claims"

        def serve():
            return project.spawn("-m", "uvicorn", "service:app", *options, pass_fds=[listener.fileno()])

        with httpx.Client(
            base_url=url, timeout=60, trust_env=False, headers={"connection": "close"}
        ) as client:
            server = serve()
            for cents, code in (25000, 202), (25000, 202), (99000, 409):
                assert client.put("7", json={"person": "ann", "cents": cents}).status_code == code
            [(reference, text)] = eventually(lambda: client.get("7").json()["questions"]).items()
            assert text == "Pay ann 250.00?"
            server.terminate()
            assert "Application shutdown complete" in server.communicate(timeout=60)[1]

            serve()
            assert client.post(f"8/approve?by=bo&question={reference}").status_code == 404
            assert client.post(f"7/approve?by=bo&question={reference}").status_code == 202
            eventually(lambda: client.get("7").json()["status"] == "paid")
    assert project.lines("payments.csv") == ["ann,25000"]
