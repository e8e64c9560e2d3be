"""What is kept of a provider's response. Values are as logged: a bad count is for the caller to report."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Choice:
    choice: int
    reason: Any
    hint: str | None = None  # tool_call, restricted, limit or errored


@dataclass(frozen=True)
class Body:
    id: Any
    time: Any
    model: Any
    provider: Any  # None where the shape does not tell: many servers speak OpenAI's
    choices: tuple[Choice, ...]  # never empty
    input: Any  # with cached tokens
    output: Any  # with reasoning, and for all choices together
    reasoning: Any
    cap: Any
    latency: Any  # in milliseconds
    error: Any  # an object or text; either may quote the prompt
    is_chunk: bool  # a piece of a stream, not a call of its own
    is_embedding: bool


Choices = tuple[Choice, ...]
