"""The `key=value` and `key: value` pairs in a line of text: logfmt, a log message, or an object of Java or Go."""

import re
from typing import Any

from audit.core.phrases import squashed
from audit.endings.bodies.errors import LIMIT_ERROR
from audit.ingest.open.documents import NEVER_SEARCHED, REASON_KEY, WRITTEN_TEXT, names_a_reason
from audit.ingest.open.reprs import value_at

RESPONSE_ID = re.compile(r"\b(?:chatcmpl|cmpl|msg|resp|gen)[-_](?=[\w-]*\d)[\w-]{12,80}")
WARNING = "warning"
# A line has a length error as a traceback's last, in a message, or only by the name of its class.
TRACEBACK, EXCEPTION, MENTION = LIMIT_LEVELS = ("traceback", "exception", "mention")
# A time with the spaces that it may have in it. An abbreviation with several meanings is kept, to be refused later.
TIME = (
    r"(?:\d{4}[-/]\d\d[-/]\d\d[ T]|\d\d?[/.]\d\d?[/.]\d{4},? |\d\d/\w{3}/\d{4}:)"
    r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M\b)?"
    r"(?:Z| ?[+-](?:0\d|1[0-4])(?::?(?:00|30|45))?(?![\w.-]))?"
    r"(?: (?:UTC|GMT|[CEW]ES?T|[CEMP][DS]T|[BIJK]ST|SGT|HKT|(?:AE|NZ)[DS]T)\b)?"
)
_MOST_TRIES = 20  # values in brackets that prove to be no repr, so that a line takes linear time
_KEY = r"(?i:(?:finish|stop|done|completion|prompt|input|output|max) (?=reason|tokens))?[A-Za-z_][\w.-]*+"
_QUOTED = r"""(?<!\w)(?:"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?)"""
_TOKEN = re.compile(
    rf"(?<![\w.-])(?P<key>{_KEY})\]? ?(?P<sign>=>|=(?!=)|:)(?P<gap>\s*+)|{_QUOTED}|(?P<bracket>\{{|(?<=\w)[(\[])"
)
_NEXT_PAIR = re.compile(rf"{_KEY}(?:=|: | = )")
_BRACKETED = re.compile(r"""(?!Optional\[\w)(?:[A-Z][\w.]*+(?: (?=\{))?)?[\[({]|<\w|b?['"]""")  # or quoted
_WORD = re.compile(
    rf"(?:Optional\[|:)?({TIME}|(?:(?:GET|POST|PUT|PATCH) (?=/))?"
    r"(?:[^\s,;|()\[\]{}]|[,;|](?=\w++(?![\w.]*+[=:])))++)"
)
_MORE_PROSE = re.compile(rf"\s+(?!{_KEY}\]? ?[=:])[^\W\d]")
_IN_FREE_TEXT = re.compile(rf"(?P<reason>[\])}}],? (?=(?i:{REASON_KEY})[:=]))|[\[({{\])}}]")
_WRITTEN = re.compile(
    r"(?:prompt|question|query|input|content|text|reply|answer)s?$|(?<!error)(?<!log)(?<=.)(?:message|msg)$"
)
_NEVER_TEXT = re.compile(r"(?:route|model|provider|tenant|release|env|level|status|method|path)\w*|\w*id")
# Any sentence may have a colon, so only these names and values count around one.
_FIELD = re.compile(r"\w*tokens?(count)?:\d+|(model(name|id|version)?|(request|response)?id):\S*[\d/-]\S*|route:\S+")
_MEASURE = re.compile(rf"\w*(?:token|latency|duration|cost|status)\w*:[\d.]+m?s?|\w+:{TIME}")
_NAMES_A_GROUP = re.compile("route|model|provider|tenant|release|environment")
_REASON = re.compile(r"[\w.,;| -]*|\[.*\]")
_ALSO_IN_PROSE = ("request", "error", "system")  # as in "Chat request: done in 3 s"
_OWN_WORDS = ("id", "request_id", "error", "err", "exception", "error_type", "msg", "message")
_IS_A_WARNING = re.compile(r"\b(?:WARN(?:ING)?|ERROR)\b|(?i:\blevel=\"?(?:warn|error))")
_SOURCE_CODE = re.compile(r"\s*(?:raise|except|from|import|class|File|at) ")
_RAISED = re.compile(r"[\w.]+(?:Error|Exception|Exceeded): ")


class Pairs(dict[str, Any]):
    """What one line says. It may be a whole call, a part of one, or a remark on a call that another line logs."""

    level = ""  # WARNING or one of LIMIT_LEVELS, unless it is an ordinary line


def pairs_in(text: str) -> Pairs:
    """Nested names are flattened. Quoted text, prompts and replies are passed over.

    Nothing shows where an unquoted prompt or reply ends. What may lie in it gives a reason and counts, and no name.
    """
    pairs, doubtful, position, tries, is_nested = Pairs(), Pairs(), 0, 0, False
    text_end = 0
    searched = []  # the text between values, and the values that no person or model wrote
    while found := _TOKEN.search(text, position):
        if is_own := found.start() >= text_end:
            searched.append(
                text[max(position, text_end) : found.end() if found["key"] or found["bracket"] else found.start()]
            )
        position, key, has_colon = found.end(), found["key"], found["sign"] == ":"
        is_nested = is_nested or found["bracket"] is not None
        if not key and position > text_end > found.start():  # a quote in the text was never closed
            position = text_end
        if not key or (found["gap"] and _NEXT_PAIR.match(text, position)):
            continue
        value, begins_text = None, False
        if opening := _BRACKETED.match(text, position):
            value, end = value_at(text, position) if tries < _MOST_TRIES and is_own else (None, position)
            position = position if value is None else end  # or else its own pairs come next
            tries += value is None
            if begins_text := value is None and is_free_text(key):
                position, is_nested = opening.end(), is_nested or opening[0][-1] in "[({"
        elif word := _WORD.match(text, position):
            has_more = _MORE_PROSE.match(text, word.end()) is not None
            begins_text = _begins_text(key, word[1], has_more and not has_colon, is_nested or has_more or not has_colon)
            if (
                not begins_text
                and not (has_colon and "=" in word[1])
                and not (has_more and (has_colon or _may_be_cut_short(key, word[1])))
            ):
                value = word[1].rstrip(".") if is_own or not has_more else None
                position = position if has_colon else word.end()  # in `INFO:root:Finish reason:`, it begins a key
        if value is not None and is_own:
            _add(pairs, key, value, has_colon)
        elif value is not None and not _is_name(key, value) and (is_nested or not has_colon):
            doubtful.pop(key, None)  # the log's own comes after the text
            _add(doubtful, key, value, has_colon)
        if begins_text and is_own:
            if has_colon and not is_nested:  # a sentence, and not a list of pairs
                position = text_end = len(text)
            text_end = max(text_end, _past_free_text(text, position) if is_nested else len(text))
    has_reason = any(map(names_a_reason, pairs))
    pairs.update(
        {key: it for key, it in doubtful.items() if key not in pairs and not (has_reason and names_a_reason(key))}
    )
    own = (f" {key}={value}" for key, value in pairs.items() if key.lower() in _OWN_WORDS)
    rest = "".join([*searched, text[max(position, text_end) :], *own])
    if found := RESPONSE_ID.search(rest):
        pairs.setdefault("response_id", found[0])
    pairs.level = WARNING if _IS_A_WARNING.search(text[:100]) else ""
    _add_limit_error(pairs, text, rest)
    return pairs


def is_free_text(key: str) -> bool:
    name = squashed(key)
    return name in NEVER_SEARCHED or name in WRITTEN_TEXT or _WRITTEN.search(name) is not None


def free_text_in(text: str) -> tuple[str, int] | None:
    """The first key under which an unquoted prompt or reply begins, and where."""
    for found in _TOKEN.finditer(text):
        key, word = found["key"], _WORD.match(text, found.end())
        if key and not text.startswith(("'", '"'), found.end()):
            has_more = bool(word and found["sign"] != ":" and _MORE_PROSE.match(text, word.end()))
            if _begins_text(key, word[1] if word else "", has_more, True):
                return key, found.end()
    return None


def _begins_text(key: str, word: str, runs_on: bool, may_be_text: bool) -> bool:
    """Under any key but one of the log's own, a value that ``runs_on`` into further words may be a prompt."""
    if word[:1].isdecimal() or key.lower() in _ALSO_IN_PROSE or names_a_reason(key):
        return False
    return (may_be_text and is_free_text(key)) or (runs_on and not _NEVER_TEXT.fullmatch(squashed(key)))


def _may_be_cut_short(key: str, word: str) -> bool:
    """A route or a tenant can have a space in it. Taking its first word would merge it with others."""
    return (
        _is_name(key, word)
        and not word[:1].isdecimal()
        and not squashed(key).endswith(("id", "model", "level", "error"))
    )


def _is_name(key: str, value: object) -> bool:
    """Anything but a stop reason, a count of tokens, a duration or a time."""
    return not (names_a_reason(key) or _MEASURE.fullmatch(f"{squashed(key)}:{value}"))


def _add(pairs: Pairs, key: str, value: Any, has_colon: bool) -> None:
    if names_a_reason(key):
        if isinstance(value, str) and not _REASON.fullmatch(value):
            return
        if key not in pairs:
            pairs[key] = value
        elif isinstance(pairs[key], list):  # a further choice
            pairs[key].append(value)
        else:
            pairs[key] = [pairs[key], value]
    elif not has_colon or str(value).startswith(("{", "[")) or _FIELD.fullmatch(f"{squashed(key)}:{value}"):
        # Of two names under one key, either may lie in a prompt.
        is_twice = pairs.get(key, value) != value and isinstance(value, str) and _NAMES_A_GROUP.match(squashed(key))
        pairs[key] = None if is_twice else pairs.get(key, value)


def _past_free_text(text: str, position: int) -> int:
    """Where the object that holds unquoted text ends."""
    depth = 0
    for found in _IN_FREE_TEXT.finditer(text, position):
        if found["reason"] or (depth == 0 and found[0] not in "[({"):
            return found.end()
        depth += (found[0] in "[({") - (found[0] in "])}")
    return len(text)


def _add_limit_error(pairs: Pairs, text: str, searched: str) -> None:
    """An SDK's length error. ``searched`` is the text less its prompts and replies."""
    if (error := LIMIT_ERROR.search(searched)) is None or _SOURCE_CODE.match(text):
        return
    is_only_named = error[0].isalpha() and not searched.startswith((":", "("), error.end())
    if pairs.level or not is_only_named or "error" in searched[: error.start()].lower():
        pairs["error_message"] = error[0]
        pairs.level = MENTION if is_only_named else TRACEBACK if _RAISED.match(text) else EXCEPTION
