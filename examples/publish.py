"""Draft a page, wait for an editor, and publish it. If a later step fails, the earlier ones are undone.

    durable start examples/publish.py notes=notes.txt --id june
    durable worker examples/publish.py      # kill it, edit this file, start it again
    durable approve june -q publish

The first line of the notes is the title. Pages go to site/, and are listed in site/index.html.
"""

import html
from datetime import timedelta
from pathlib import Path

from durable import activity, approve, saga, workflow

SITE = Path("site")


@activity
def draft(notes: str) -> Path:
    title, *paragraphs = Path(notes).read_text(encoding="utf-8-sig").strip().splitlines()
    body = "".join(f"<p>{html.escape(text)}</p>\n" for text in paragraphs if text.strip())
    page = Path("drafts", f"{Path(notes).stem}.html")
    page.parent.mkdir(exist_ok=True)
    page.write_text(f'<meta charset="utf-8">\n<h1>{html.escape(title)}</h1>\n{body}', encoding="utf-8")
    return page


@activity
def upload(page: Path) -> None:
    SITE.mkdir(exist_ok=True)
    (SITE / page.name).write_bytes(page.read_bytes())


@activity(once=True)
def announce(name: str) -> None:
    with (SITE / "index.html").open("a", encoding="utf-8") as index:
        index.write(f'<a href="{html.escape(name)}">{html.escape(name)}</a>\n')


@activity
def remove(page: Path) -> None:
    page.unlink(missing_ok=True)


@workflow
async def publish(notes: str) -> str:
    async with saga() as steps:
        page = await draft(notes)
        steps.undo(remove, page)
        approval = await approve(f"Publish {page}?", timeout=timedelta(days=14))
        steps.undo(remove, SITE / page.name)  # before the step, which may fail halfway
        await upload(page)
        await announce(page.name)
    return f"{SITE / page.name}, approved by {approval.votes[0].by}"
