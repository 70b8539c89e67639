"""pydantic-ai's private names that `Durability` needs. The `pydantic-ai` extra pins a version that has them.

An override of a method that is gone would be passed over without a word, so they are checked here.
"""

from operator import attrgetter

from pydantic_ai import durable_exec as units

from journal.extras import needs_extra

try:
    from pydantic_ai._utils import disable_threads

    attrgetter("_model_request_dispatch_scope", "_handles_model_request_error")(
        units.BaseDurabilityCapability
    )
    attrgetter("_records_unit_failures")(units.DurabilityEngineSpec)
except (ImportError, AttributeError) as error:
    raise ImportError(needs_extra("Durability", "pydantic-ai", error)) from None

__all__ = ["disable_threads"]
