"""Looking again and again for something that another process does."""

import asyncio
import time


async def pause_since(began: float) -> None:
    """Short at first, so that a quick run is answered soon, and then longer, so that many waits cost little."""
    await asyncio.sleep(min(max((time.monotonic() - began) / 30, 0.01), 0.5))
