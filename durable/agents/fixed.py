"""What a tool brings with it, as in a partial. It may be secret, so only a digest of it is kept."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from durable import Activity
from durable.agents.holdings import digest_of_holdings
from durable.agents.secrets import is_secret
from durable.api.annotations import signature_of
from durable.api.fingerprint import Code


def with_fixed(
    tool: Activity[..., Any], args: tuple[Any, ...], keywords: Mapping[str, Any]
) -> Callable[..., Any]:
    fixed = signature_of(tool).bind_partial(*args).arguments | dict(keywords)
    counted = {
        name: fixed[name] for name in sorted(fixed.keys() - tool.ignore) if not is_secret(name, fixed[name])
    }
    hiding = tool._copy()
    body = hiding._body = copy.copy(tool._body)
    # The code among them is still followed.
    body.code = Code(partial(body.fn, **counted), tool.ignore, body.version)
    body.ignore = tool.ignore.union(fixed)
    body._use(body.signature)
    body._prefix += digest_of_holdings(counted).encode()
    return partial(hiding, *args, **keywords)
