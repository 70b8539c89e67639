"""Questions and approvals."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query

from durable.replay.questions import Question
from durable.runtime import acts
from durable.web.console import Body, Here, Offset, Segment, needs
from durable.web.replies import Json
from durable.web.tokens import Token

router = APIRouter(tags=["inbox"])

Reader = Annotated[Token, needs("read")]
Answerer = Annotated[Token, needs("answer")]


class Answer(Body):
    value: Any


class Decision(Body):
    comment: str = ""


def _document(question: Question, token: Token) -> dict[str, Any]:
    is_asked = token.name in (question.assignees or [token.name]) and token.name not in question.answered_by
    return asdict(question) | {
        "reference": question.reference,
        "yours": is_asked and "answer" in token.allows,
    }


@router.get("/inbox")
async def inbox(
    console: Here, token: Reader, offset: Offset = 0, limit: Annotated[int, Query(ge=0, le=1000)] = 20
) -> Json:
    """The open questions, the oldest run first. The paging and `total` count runs."""
    total, found = await console.inbox.page(offset, limit)
    return Json({"total": total, "questions": [_document(question, token) for question in found]})


@router.get("/runs/{id}/questions")
async def questions(id: Segment, console: Here, token: Reader) -> Json:
    """The open questions of one run."""
    await console.views.row(id)
    return Json(
        {"questions": [_document(each, token) for each in await console.lanes.run(acts.questions, id)]}
    )


@router.post("/runs/{id}/questions/{question}/answer")
async def answer(id: Segment, question: Segment, body: Answer, console: Here, token: Answerer) -> Json:
    """Answer an `ask`, in the token's name. `question` is its `reference`."""
    await console.views.row(id)
    await console.lanes.run(acts.answer, id, body.value, question, token.name)
    return Json({"id": id, "note": await console.take_up(id)})


@router.post("/runs/{id}/questions/{question}/{verdict}")
async def decide(
    id: Segment,
    question: Segment,
    verdict: Literal["approve", "reject"],
    console: Here,
    token: Answerer,
    body: Decision | None = None,
) -> Json:
    """Approve or reject, in the token's name. `question` is its `reference`."""
    await console.views.row(id)
    kind: Literal["answer", "reject"] = "answer" if verdict == "approve" else "reject"
    await console.lanes.run(acts.decide, id, kind, body.comment if body else "", question, token.name)
    return Json({"id": id, "note": await console.take_up(id)})
