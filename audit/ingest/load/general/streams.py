"""Folds the events of captured streams into responses. No text is kept."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from audit.endings.bodies import Body, Choice
from audit.endings.bodies.errors import error_name, error_status
from audit.endings.bodies.events import Event, read_event, read_loosely, read_piece
from audit.endings.bodies.values import as_number, as_seconds, is_blank

_HINTS = (None, "tool_call", "errored", "limit", "restricted")  # each says more than those before it
_NOT_ENDINGS = ("in_progress", "queued")
_WITHOUT_IDS = ("ollama", "llamacpp")
_LONGEST_PAUSE = 120  # seconds between two tokens of one response
_LONGEST_CHAT_PAUSE = 30  # the same where a chunk has a blank id. Most servers give all chunks one time
_FIRST_WINS = ("id", "time", "provider")
_LAST_WINS = ("model", "input", "output", "reasoning", "cap", "latency", "cost")


@dataclass(frozen=True)
class Folded:
    context: object  # what the caller passed with the response's first event
    body: Body
    bytes_emitted: int  # for each choice
    stream_started: bool
    stream_finished: bool


def is_stream_event(value: Mapping[str, Any]) -> bool:
    """Whether only a stream has such an object. The last event of some streams looks like a whole body."""
    return read_event(value) is not None


def fold(events: Iterable[Mapping[str, Any]]) -> Folded | None:
    """The response of events that are known to be one call's, or None if none of them is an event."""
    response = _Response(None, "", is_stream=True)
    for value in events:
        if isinstance(value, Mapping) and (event := read_loosely(value)):
            response.add(event)
    return response.folded() if response.reasons else None


class _Response:
    def __init__(self, context: object, family: str, *, is_stream: bool) -> None:
        self.context, self.family, self.is_stream = context, family, is_stream
        self.id = ""
        self.fields: dict[str, Any] = {}
        self.reasons: dict[int, Any] = {}
        self.hints: dict[int, str | None] = {}
        self.size = 0
        self.has_ended = self.has_reason = self.has_summary = False
        self.last = Event()
        self.tokens: list[tuple[Event, object]] = []  # with their contexts, while a stream with no id is open

    @property
    def is_open(self) -> bool:
        return not self.has_ended and "error" not in self.fields

    def add(self, event: Event) -> None:
        self.is_stream = self.is_stream or bool(self.reasons)
        self.has_summary = self.has_summary or event.is_summary
        if event.is_summary and self.has_reason:
            return
        for name in (*_FIRST_WINS, *_LAST_WINS):
            # Anthropic's last count of the input may leave out what was cached.
            is_kept = name in self.fields and (name in _FIRST_WINS or (name == "input" and event.has_partial_input))
            if not is_kept and not is_blank(value := getattr(event.body, name)):
                self.fields[name] = value
        if event.body.error is not None:
            self.fields["error"] = _without_text(event.body.error) or self.fields.get("error", True)
        for choice in event.body.choices:
            self.reasons.setdefault(choice.choice, None)
            if not is_blank(choice.reason) and choice.reason not in _NOT_ENDINGS:
                self.reasons[choice.choice], self.has_reason = choice.reason, True
            self.hints[choice.choice] = max(self.hints.get(choice.choice), choice.hint, key=_HINTS.index)
        self.size += event.size
        self.has_ended = self.has_ended or event.is_end
        if event.is_end or not event.is_aside:
            self.last = Event(
                _ending_of(event.body),
                has_role=event.has_role,
                is_end=event.is_end or (self.last.is_end and event.id is None and not event.size),
            )

    def is_followed_by(self, event: Event) -> bool:
        """Whether an event under this response's id is the first of another."""
        failed, last = event.body.error is not None, self.last
        if event.is_start:
            return True
        if event.is_summary:
            return self.has_summary
        if event.is_aside or (event.is_end and event.id != ""):
            return False
        # After an end, only a response with its own id can still be running, interleaved with another.
        if last.is_end and (not self.id or event.has_role or failed):
            return True
        if last.body.error is not None and (not self.id or failed):
            return True
        if self.family == "chat" and event.id is not None:
            return self._is_next_of_chat(event)
        return self.family == "gemini" and event.id == "" and _is_next_of_gemini(last.body, event.body)

    def _is_next_of_chat(self, event: Event) -> bool:
        """Some servers give every response the same id, or none, and a capture may lack the end markers."""
        choice = event.body.choices[0]
        has_ended = self.reasons.get(choice.choice) is not None
        begins = event.has_role and not self.last.has_role and is_blank(choice.reason) and event.body.output is None
        if has_ended and is_blank(choice.reason):
            return begins or (event.size > 0 and (not self.id or event.body.time != self.last.body.time))
        if self.id:
            return False
        before, now = as_number(self.last.body.time), as_number(event.body.time)
        is_later = before is not None and now is not None and before < 1e11 and now - before > _LONGEST_CHAT_PAUSE
        return is_later or (begins and self.size > 0 and choice.choice in self.reasons)

    def folded(self) -> Folded:
        failed = "error" in self.fields
        least = "errored" if failed else None
        choices = tuple(
            Choice(index, self.reasons[index], max(self.hints[index], least, key=_HINTS.index))
            for index in sorted(self.reasons)
        )
        finished = (self.has_ended or self.has_reason or not self.is_stream) and not failed
        return Folded(
            self.context, Body(choices=choices, **self.fields), self.size // len(choices), self.is_stream, finished
        )


class Streams:
    """The streams of one file, which may be interleaved with each other and with whole bodies."""

    def __init__(self) -> None:
        self._responses: list[_Response] = []
        self._latest: dict[tuple[str, str], _Response] = {}
        self._current: _Response | None = None
        self._is_after_a_body = False

    def feed(self, value: Mapping[str, Any], context: object, *, is_sse: bool = False) -> bool:
        """Offer the file's next event or body. True if it was taken as part of a stream."""
        event = read_event(value)
        is_stream = is_sse or event is not None
        if (event := event or read_piece(value)) is None:
            return False
        response = self._owner(event)
        if not is_stream and not self._continues(response, event):
            if not _may_begin_a_stream(event):
                self._is_after_a_body = True
                return False
            response = None
        if response is None:
            if event.is_aside and not _may_begin_a_stream(event):
                return True
            response = _Response(context, event.family, is_stream=is_stream)
            self._responses.append(response)
            if event.id is None and self._current and not event.family:
                response.family, response.id = self._current.family, self._current.id
            else:
                response.id = event.id or ""
            self._latest[response.family, response.id] = response
        response.add(event)
        self._current, self._is_after_a_body = response, False
        if event.family.startswith(_WITHOUT_IDS):
            response.tokens.append((event, context))
            if event.is_end:
                self._split(response)
        return True

    def _split(self, response: _Response) -> None:
        """A stream with no id that was dropped runs into the next one. Tell them apart, now that all are seen."""
        tokens, response.tokens = response.tokens, []
        if starts := _later_starts([event.body for event, _ in tokens]):
            parts = [_Response(tokens[start][1], response.family, is_stream=True) for start in (0, *starts)]
            for part, (start, stop) in zip(parts, pairwise([0, *starts, len(tokens)]), strict=True):
                for event, _ in tokens[start:stop]:
                    part.add(event)
            place = self._responses.index(response)
            self._responses[place : place + 1] = parts
            self._current = self._latest[response.family, ""] = parts[-1]

    def close(self) -> list[Folded]:
        """Every response, in the order of their first events."""
        for response in [response for response in self._responses if response.tokens]:
            self._split(response)
        return [response.folded() for response in self._responses]

    def _owner(self, event: Event) -> _Response | None:
        response = self._current if event.id is None else self._latest.get((event.family, event.id))
        if response is None and event.is_aside and event.family == "chat":  # some servers give the usage a new id
            response = self._current
        return None if response is None or response.is_followed_by(event) else response

    def _continues(self, response: _Response | None, event: Event) -> bool:
        """Whether an object that could stand alone is a piece of this response."""
        if response is None or not response.is_open:
            return False
        if event.id is None:  # an error, or the usage
            is_kin = event.family in ("", response.family)
            return is_kin and not self._is_after_a_body and (response.is_stream or event.is_aside)
        if event.id:
            return True
        if event.family == "gemini" and not response.is_stream:
            inputs = {as_number(event.body.input), as_number(response.fields.get("input"))}
            return len(inputs - {None}) <= 1
        return not response.has_reason and (event.family != "chat" or event.is_text)


def _later_starts(tokens: Sequence[Body]) -> list[int]:
    """Where, in a run of tokens with no ids, another response begins."""
    times, counts = [as_seconds(token.time) for token in tokens], [as_number(token.output) for token in tokens]
    pauses = [later - earlier if earlier and later else 0 for earlier, later in pairwise(times)]
    starts = [
        i
        for i, (earlier, later) in enumerate(pairwise(counts), 1)
        if pauses[i - 1] > _LONGEST_PAUSE or (earlier and later is not None and later < earlier + tokens[i].is_chunk)
    ]
    first, last = max(starts, default=0), len(tokens) - 1
    if tokens[last].is_chunk or first == last:
        return starts
    # The last line says how long its response took, and how many tokens it has. No line has less than one token.
    longest = max(range(first, last), key=pauses.__getitem__)
    began = (times[last] or 0) - (as_number(tokens[last].latency) or math.inf) / 1e3
    if pauses[longest] and (times[longest] or 0) < began - 0.5 and began <= (times[longest + 1] or 0) + 0.5:
        return [*starts, longest + 1]
    own = counts[last]
    return [*starts, last - int(own)] if own and last - first > own + 1 else starts


def _may_begin_a_stream(event: Event) -> bool:
    """Gemini's chunks have the shape of its whole bodies, and only the last has a reason."""
    has_reason = any(choice.reason is not None for choice in event.body.choices)
    return event.family == "gemini" and not event.is_end and not has_reason


def _is_next_of_gemini(last: Body, body: Body) -> bool:
    """Gemini has no end marker, and older versions give no id, and a reason on every chunk."""
    before, now = as_number(last.output), as_number(body.output)
    if before is not None and now is not None and now < before:
        return True
    if last.choices[0].reason is None:
        return False
    has_new_input = None not in (last.input, body.input) and last.input != body.input
    return body.choices[0].reason is None or has_new_input or (now is not None and now == before)


def _ending_of(body: Body) -> Body:
    return Body(
        time=body.time, choices=body.choices, input=body.input, output=body.output, error=body.error is not None or None
    )


def _without_text(error: object) -> dict[str, Any]:
    """The error without its message, which may quote the prompt."""
    parts = {"code": error_name(error), "status_code": error_status(error)}
    return {key: part for key, part in parts.items() if part is not None}
