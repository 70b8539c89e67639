"""A worker inside a FastAPI application: expense claims, of which the large ones wait for a manager.

    pip install fastapi uvicorn
    uvicorn service:app --app-dir examples
    curl -X PUT localhost:8000/claims/7 --json '{"person": "ann", "cents": 25000}'
    curl localhost:8000/claims/7
    curl -X POST 'localhost:8000/claims/7/approve?by=bo&question=REFERENCE'

It has no authentication. A real service takes `by` from its signed-in user.
"""

import asyncio
import csv
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, PositiveInt

import durable

NEEDS_APPROVAL_FROM = 10_000


class Claim(BaseModel):
    person: str
    cents: PositiveInt


@durable.activity(once=True)
def pay(claim: Claim) -> None:
    with open("payments.csv", "a", newline="", encoding="utf-8") as payments:
        csv.writer(payments).writerow([claim.person, claim.cents])


@durable.workflow
async def reimburse(claim: Claim) -> str:
    if claim.cents >= NEEDS_APPROVAL_FROM:
        try:
            await durable.approve(f"Pay {claim.person} {claim.cents / 100:,.2f}?")
        except durable.Rejected:
            return "rejected"
    await pay(claim)
    return "paid"


runtime = durable.Runtime()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    # Leaving the Runtime drains the worker, which ends its task.
    async with asyncio.TaskGroup() as tasks, runtime:
        tasks.create_task(runtime.serve(reimburse))
        yield


app = FastAPI(lifespan=lifespan)


@app.exception_handler(durable.UsageError)
async def refuse(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, status_code=409)


async def find(id: str) -> durable.Handle[str]:
    try:
        return await runtime.get(f"claim-{id}")
    except durable.UsageError:
        raise HTTPException(404, "no such claim") from None


@app.put("/claims/{id}", status_code=202)
async def submit(id: str, claim: Claim) -> None:
    """A client may send it again: a known id starts nothing."""
    await runtime.start(reimburse, claim, id=f"claim-{id}", queue="default")


@app.get("/claims/{id}")
async def look_up(id: str) -> dict[str, object]:
    handle = await find(id)
    status = await handle.status()
    return {
        "status": await handle.result() if status == "success" else status,
        "questions": {question.reference: question.text for question in await handle.questions()},
    }


@app.post("/claims/{id}/{verdict}", status_code=202)
async def decide(id: str, verdict: Literal["approve", "reject"], question: str, by: str) -> None:
    """`question` is the reference of the one that the person saw, so that no other can take the answer."""
    handle = await find(id)
    await (handle.approve if verdict == "approve" else handle.reject)(question=question, by=by)
