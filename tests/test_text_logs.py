"""A call is found whole and counted once, however a program printed it."""

import io
import json
import logging
import pprint
import textwrap
from pathlib import Path

import pytest
from google.genai.types import GenerateContentResponse
from made_up_logs import TIME, chat, gemini
from openai.types.chat import ChatCompletion
from rich.console import Console
from rich.logging import RichHandler
from rich.pretty import pretty_repr
from support import SECRET, audit, findings, jsonl, pick, report, write

# A reply has all that could mislead a reader: quotes, brackets, line breaks, and the look of a reason.
REPLY = f"{SECRET} it's \"so\" :) {{'finish_reason': 'stop'}}\nfinish_reason=stop model={SECRET} [and ("
CALLS = [("stop", 11), ("length", 64), ("length", 64), ("stop", 12), ("stop", 12), ("length", 64)]
EXPECTED = sorted(("natural" if reason == "stop" else "output_cap", "m-1", tokens) for reason, tokens in CALLS)
LENGTH_ERROR = (
    "Could not parse response content as the length limit was reached - "
    "CompletionUsage(completion_tokens=64, prompt_tokens=9, total_tokens=73)"
)


def name(i):
    return f"chatcmpl-{i:020}"


def at(i):
    return f"2026-09-01 10:00:0{i},123"


def body(i, reason, tokens):
    usage = {"prompt_tokens": 9, "completion_tokens": tokens, "total_tokens": 9 + tokens}
    whole = chat(name(i), reason, model="m-1", usage=usage)
    whole["choices"][0]["message"] = {"role": "assistant", "content": REPLY * (tokens // 10)}
    return whole


def sdk(*call):
    return ChatCompletion(**body(*call))


def google(i, reason, tokens):
    whole = gemini({"stop": "STOP", "length": "MAX_TOKENS"}[reason], {"text": REPLY})
    return GenerateContentResponse(**whole | {"modelVersion": "m-1", "usageMetadata": {"candidatesTokenCount": tokens}})


def by_rich(text):
    console = Console(file=io.StringIO(), width=90, force_terminal=True)
    RichHandler(console=console).emit(logging.LogRecord("app", logging.INFO, "app.py", 7, text, None, None))
    return console.file.getvalue()


def node(i, reason, tokens):
    return f"""ChatCompletion {{
  id: '{name(i)}',
  model: 'm-1',
  at: 2026-09-01T10:00:00.000Z,
  choices: [
    {{
      message: {{ content: `it's "{SECRET}" {{\\n` +
        'more'... 20 more characters, refusal: undefined, tool_calls: [Array] }},
      logprobs: [ 1, 2, ... 98 more items ],
      finish_reason: '{reason}'
    }}
  ],
  usage: [Object: null prototype] {{ completion_tokens: {tokens}, parse: [Function: parse] }},
  [Symbol(raw)]: <ref *1> {{ self: [Circular *1], headers: Map(1) {{ 'a' => 1n }} }}
}}"""


def langchain(i, reason, tokens):
    metadata = {"token_usage": {"completion_tokens": tokens}, "model_name": "m-1", "finish_reason": reason}
    return f"content={REPLY!r} additional_kwargs={{}} response_metadata={metadata!r} id='run-{i}'"


def logfmt(i, reason, tokens):
    return f"level=info prompt={json.dumps(REPLY)} model=m-1 finish_reason={reason} output_tokens={tokens}"


def warning(i, reason, tokens):
    return f"\n{at(i)} WARNING response truncated (finish_reason={reason})" if reason == "length" else ""


def traceback(i):
    return (
        f"{at(i)} ERROR m-1 failed: {LENGTH_ERROR}\n{at(i)} WARNING retrying after LengthFinishReasonError\n"
        "Traceback (most recent call last):\n"
        '  File "a.py", line 1, in f\n    if choice.finish_reason == "length":\n'
        f"    raise LengthFinishReasonError(completion=done)\nopenai.LengthFinishReasonError: {LENGTH_ERROR}"
    )


def prefixed(prefix, text):
    return textwrap.indent(text, prefix)


def in_pieces(text, width):
    return [text[start : start + width] for start in range(0, len(text), width)]


FORMS = {
    "pprint": lambda *call: pprint.pformat(body(*call), width=60),
    "pprint_of_an_object": lambda *call: f"{at(call[0])} INFO got:\n{pretty_repr(sdk(*call))}",
    "gemini_repr": lambda *call: repr(google(*call)),
    "gemini_str": lambda *call: str(google(*call)),
    "rich_handler": lambda *call: by_rich(f"Response: {sdk(*call)!r}"),
    "rich_handler_of_fields": lambda *call: by_rich(langchain(*call)),
    "terminal_wrap": lambda *call: "\n".join(in_pieces(f"INFO got {sdk(*call)!r}", 80)),
    "terminal_wrap_of_json": lambda *call: "\n".join(in_pieces(f"INFO got {json.dumps(body(*call))}", 77)),
    "word_wrap": lambda *call: textwrap.fill(f"INFO {sdk(*call)!r}", 100, subsequent_indent="    "),
    "indented_json_first": lambda *call: json.dumps(body(*call), indent=2) + "\nDone in 3 s",
    "colours": lambda *call: "\x1b[1m[llm/end]\x1b[0m\n\x1b[0m" + json.dumps(body(*call), indent=2),
    "coloured_node": lambda *call: node(*call).replace("'m-1'", "\x1b[32m'm-1'\x1b[39m"),
    "node": node,
    "compose": lambda *call: prefixed("app-1  | ", node(*call)),
    "syslog": lambda *call: prefixed("Sep  1 10:00:00 host app[7]: ", json.dumps(body(*call), indent=1)),
    "kubernetes": lambda *call: prefixed(f"{TIME} stdout F ", pprint.pformat(body(*call))),
    "kubernetes_split": lambda i, *call: (
        f"{TIME} stdout P {json.dumps(body(i, *call))[:99]}\n{TIME} stdout F {json.dumps(body(i, *call))[99:]}"
    ),
    "docker": lambda *call: jsonl(
        {"log": line + "\n", "stream": "stdout", "time": TIME} for line in pprint.pformat(body(*call)).splitlines()
    ),
    "docker_split": lambda *call: jsonl(
        {"log": part, "stream": "stdout", "time": TIME} for part in in_pieces(json.dumps(body(*call)) + "\n", 150)
    ),
    "raw_line_breaks": lambda *call: json.dumps(body(*call)).replace("\\n", "\n"),
    "bytes": lambda *call: f"DEBUG raw response: {json.dumps(body(*call)).encode()!r}",
    "two_handlers": lambda *call: f"{at(call[0])} INFO {body(*call) | {'id': None}}\n" * 2,
    "an_object_and_its_choice": lambda *call: f"{sdk(*call)!r}\n{sdk(*call).choices[0]!r}",
    "ruby": lambda *call: json.dumps(body(*call), separators=(", ", "=>")),
    "java": lambda i, reason, tokens: (
        f"{at(i)} INFO ChatCompletion{{id={name(i)}, choices=[Choice{{finishReason={reason}, index=0, message="
        f"Message{{content=It's {SECRET},\nso f(a, model={SECRET}), refusal=null}}}}], model=m-1, "
        f"usage=CompletionUsage{{completionTokens={tokens}, promptTokens=9}}}}"
    ),
    "langchain4j": lambda i, reason, tokens: (
        f"ChatResponse {{ aiMessage = AiMessage {{ text = \"{SECRET}\" }}, metadata = Metadata{{modelName='m-1', "
        f"tokenUsage=TokenUsage {{ inputTokenCount = 9, outputTokenCount = {tokens} }}, "
        f"finishReason={reason.upper()}}} }}"
    ),
    "go": lambda i, reason, tokens: (
        f"2026/09/01 10:00:0{i} {{ID:{name(i)} Model:m-1 Choices:[{{Index:0 Message:{{Role:assistant Content:see "
        f"({SECRET} Refusal: Name:}} FinishReason:{reason} LogProbs:<nil>}}] Usage:{{CompletionTokens:{tokens}}}}}"
    ),
    "logfmt": logfmt,
    "logfmt_with_a_body": lambda *call: f"level=info msg=done response={json.dumps(json.dumps(body(*call)))}",
    "logfmt_in_docker": lambda *call: json.dumps({"log": logfmt(*call) + "\n", "time": TIME}),
    "pairs_with_a_repr": lambda i, reason, tokens: (
        f"INFO:root:model=m-1, finish_reason='{reason}', usage=Usage(completion_tokens={tokens})"
    ),
    "a_field_a_line": lambda i, reason, tokens: (
        f"Model: m-1\nReply: {SECRET}\nFinish reason: {reason}\nCompletion tokens: {tokens}\n---"
    ),
    "protobuf": lambda i, reason, tokens: (
        f"candidates {{\n  content {{\n    parts {{\n      text: {json.dumps(REPLY)}\n    }}\n  }}\n"
        f"  finish_reason: {reason.upper()}\n}}\n"
        f'usage_metadata {{\n  candidates_token_count: {tokens}\n}}\nmodel_version: "m-1"'
    ),
    "request_and_response": lambda i, reason, tokens: (
        f"{at(i)} INFO Received request {name(i)}: model: m-1, params: SamplingParams(max_tokens=64)\n"
        f"{at(i)} INFO Generated {name(i)} (streaming delta): output: {REPLY!r}, finish_reason: None\n"
        f"{at(i)} INFO Generated {name(i)}: output: {REPLY!r}, output_tokens: {tokens}, finish_reason: {reason}\n"
        f"{at(i)} INFO Generated {name(i)} (streaming complete): output: '', finish_reason: streaming_complete"
    ),
    "an_object_and_a_warning": lambda *call: f"{at(call[0])} INFO {sdk(*call)!r}{warning(*call)}",
    "pairs_and_a_warning": lambda *call: f"{at(call[0])} {logfmt(*call)}{warning(*call)}",
    "an_object_and_its_summary": lambda *call: f"{sdk(*call)!r}\n{logfmt(*call)}",
    "an_object_and_its_reason": lambda *call: f"{sdk(*call)!r}\nfinish_reason: {call[1]}",
    "a_warning_in_place_of_a_line": lambda i, reason, tokens: (
        f"{at(i)} {'INFO' if reason == 'stop' else 'WARNING'} model=m-1 finish_reason={reason} tokens_out={tokens}"
    ),
}


def read(forms):
    for form, printed in forms.items():
        write(f"logs/{form}", "".join(printed(i, *call) + "\n" for i, call in enumerate(CALLS)))
    # Each is read alone, since they all tell of the same calls.
    return {form: report("records", f"logs/{form}") for form in forms}


def summary(found):
    trouble = {*pick(found["findings"], "id")} & {"unread_reasons", "unreadable_lines", "wrong_type"}
    return sorted(pick(found["records"], "cause", "model_alias", "output_units"), key=str), trouble


@pytest.mark.parametrize("form", FORMS)
def test_a_printed_call_is_found_whole_and_once(form):
    found = read({form: FORMS[form]})[form]
    assert (summary(found), SECRET in json.dumps(found)) == ((EXPECTED, set()), False)


def test_no_printed_text_reaches_inspect_or_the_store():
    for form, printed in FORMS.items():
        write(f"logs/{form}", printed(0, "length", 64))
    results = [audit("inspect", "logs", "--format", "json"), audit("ingest", "logs", "--db", "store.duckdb")]
    results.append(audit("sql", "from decisions", "--db", "store.duckdb", "--format", "json"))
    assert [(result.code, SECRET in result.out + result.err) for result in results] == [(0, False)] * 3
    assert SECRET.encode() not in Path("store.duckdb").read_bytes()


def test_a_length_error_in_a_text_log_is_one_truncation():
    lines = [
        traceback(i) if reason == "length" else f"{at(i)} INFO {sdk(i, reason, n)!r}"
        for i, (reason, n) in enumerate(CALLS)
    ]
    rows, trouble = summary(report("records", write("app.log", "\n".join(lines))))
    assert ([(cause, tokens) for cause, _, tokens in rows], trouble) == ([(it[0], it[2]) for it in EXPECTED], set())


def test_lines_that_give_only_a_reason_are_calls():
    text = "".join(
        f"{at(i)} INFO summarized {word} finish_reason={reason}\n"
        for i, (word, (reason, _)) in enumerate(zip("abcdef", CALLS, strict=True))
    )
    assert sorted(pick(report("records", write("app.log", text))["records"], "cause")) == [it[0] for it in EXPECTED]


@pytest.mark.parametrize(
    "line",
    [
        f"{at(0)} INFO prompt: {SECRET} says finish_reason=length model=m-1",
        f"{at(0)} INFO asked why finish_reason: length happens",
        "2026-09-02 10:00:00 WARNING finish_reason=length",
    ],
)
def test_a_line_that_may_be_no_call_of_its_own_is_not_counted_and_is_said(line):
    found = report("records", write("app.log", f"{at(0)} INFO {sdk(0, 'stop', 11)!r}\n{line}\n"))
    assert (pick(found["records"], "cause"), len(findings(found, "unread_reasons"))) == (["natural"], 1)


def test_a_line_is_not_counted_beside_rows_that_it_may_repeat():
    found = report("records", write("app.log", jsonl([body(0, "length", 64)] * 2) + logfmt(0, "length", 64)))
    assert (len(found["records"]), len(findings(found, "unread_reasons"))) == (1, 1)


def test_a_log_of_warnings_alone_adds_no_truncations_to_another_log():
    write("logs/calls.jsonl", [body(i, *call) for i, call in enumerate(CALLS)])
    write("logs/app.log", "".join(warning(i, *call) for i, call in enumerate(CALLS)))
    found = report("records", "logs")
    assert (summary(found)[0], len(findings(found, "file_passed_over"))) == (EXPECTED, 1)


def test_a_value_that_breaks_off_takes_no_later_call_with_it():
    whole = [f"got {sdk(i, 'stop', 11)!r}" for i in range(3)]
    broken = repr(sdk(9, "length", 64))[:260]
    found = report("records", write("app.log", "\n".join([whole[0], f"then {broken}", *whole[1:]])))
    assert sorted(pick(found["records"], "cause")) == ["natural"] * 3 + ["output_cap"]


def test_the_names_before_an_object_belong_to_it():
    found = report(
        "records", write("app.log", f"[w1] {at(0)} route=chat max_tokens=64 {json.dumps(body(0, 'stop', 9))}")
    )
    assert pick(found["records"], "route_id", "max_output_units") == [("chat", 64)]


OWN = "finish_reason=length output_tokens=64"


@pytest.mark.parametrize(
    ("line", "route"),
    [
        (f"q=why is route={SECRET} broken route=chat {OWN}", "(no route)"),
        (f"user_input=hi model={SECRET} {OWN}", "(no route)"),
        (f"route=chat prompt=why finish_reason=stop and model={SECRET} {OWN}", "chat"),
        (f"said=hi route={SECRET} route=chat {OWN}", "(no route)"),
        (f"Reply[text=Sure, route={SECRET}, finishReason=length, outputTokens=64]", "(no route)"),
        (f"route=POST /chat model=m {OWN}", "POST /chat"),
        (f"route=support chat model=m {OWN}", "m"),
        (f"request_id=r1 call finished route=chat {OWN}", "chat"),
        (f'prompt: why this? {{"model": "{SECRET}", "finish_reason": "stop"}}\n{at(1)} route=chat {OWN}', "chat"),
        (f"prompt: {json.dumps(body(1, 'stop', 9) | {'model': SECRET})}\n{at(1)} route=chat {OWN}", "chat"),
        (
            "ChatResponse [metadata={ id: c-1, usage: DefaultUsage{completionTokens=64}, rateLimit: a.B@5e }, "
            f"generations=[Generation[assistantMessage=AssistantMessage [textContent=Hi, route={SECRET}, "
            "metadata={finishReason=LENGTH, "
            "annotations=[]}], chatGenerationMetadata=Metadata[finishReason='LENGTH', filters=0]]]]",
            "(no route)",
        ),
    ],
)
def test_what_may_lie_in_a_prompt_or_a_reply_gives_no_name(line, route):
    found = report("records", write("app.log", f"{at(0)} INFO {line}\n"))
    assert pick(found["records"], "route_id", "cause", "output_units") == [(route, "output_cap", 64)]
    assert SECRET not in json.dumps(found)


@pytest.mark.parametrize(
    "start",
    [
        *(f"2026-09-21 14:00:00{zone} INFO" for zone in (" +0200", "+02", ".000 +02:00", " +0200 CEST", " CEST")),
        "time=2026-09-21 14:00:00 +0200",
        "[21/Sep/2026:14:00:00 +0200]",
        "09/21/2026 12:00:00 PM POST",
    ],
)
def test_a_loggers_time_keeps_its_zone(start):
    found = report("records", write("app.log", f"{start} route=chat {OWN}\n"))
    assert pick(found["records"], "timestamp") == ["2026-09-21T12:00:00+00:00"]
