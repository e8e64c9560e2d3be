"""What is kept of a provider's response. Values are as logged: a bad count is for the caller to report."""

from dataclasses import dataclass
from typing import Any


# Neither is changed once made. They are not frozen, since that would make each several times as slow to build.
@dataclass(unsafe_hash=True)
class Choice:
    choice: int
    reason: Any
    hint: str | None = None  # tool_call, restricted, limit or errored


@dataclass(unsafe_hash=True, kw_only=True, slots=True)
class Body:
    id: Any = None
    time: Any = None
    model: Any = None
    provider: Any = None  # None where the shape does not tell: many servers speak OpenAI's
    choices: tuple[Choice, ...]  # never empty
    input: Any = None  # with cached tokens
    output: Any = None  # with reasoning, and for all choices together
    reasoning: Any = None
    cap: Any = None
    latency: Any = None  # in milliseconds
    error: Any = None  # an object or text; either may quote the prompt
    cost: Any = None  # in dollars
    is_chunk: bool = False  # a piece of a stream, not a call of its own
    is_interrupted: bool = False  # its stream began and did not end
    is_embedding: bool = False


Choices = tuple[Choice, ...]
