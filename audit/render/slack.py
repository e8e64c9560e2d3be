"""A report as a Slack message in Block Kit. All of it is plain text, so a name from a log mentions nobody."""

import json
from typing import Any, TextIO

from audit.render.cells import printable
from audit.render.content import Content
from audit.render.outline import BADGES, View, findings_of, sentence, shown_sections

# Slack allows 50 blocks of 3,000 characters, but refuses a message of more than about 13,000 in all.
_MOST_BLOCKS, _LONGEST_TEXT, _LONGEST_MESSAGE = 45, 2_900, 12_000
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"})


def write_slack(report: Content, view: View, out: TextIO) -> None:
    texts = [printable(report.verdict), *(f"ALERT  {sentence(item)}" for item in findings_of(report, "alert", view))]
    for shown in shown_sections(report, view):
        for row, (title, *cells) in (
            zip(shown.rows, shown.cells, strict=True) if shown.section.layout == "cards" else ()
        ):
            pairs = zip(shown.section.columns[1:], cells, strict=True)
            lines = [f"{column.heading}: {text}" for column, text in pairs if text]
            texts.append("\n".join([f"{BADGES[row['badge']]}  {title}", *lines]))
    texts += [f"Warning: {sentence(item)}" for item in findings_of(report, "warning", view)]
    blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(f"audit {report.command}")}]
    for i, text in enumerate(texts):
        block = {"type": "section", "text": _plain(text)}
        if i and (len(blocks) >= _MOST_BLOCKS or len(json.dumps([*blocks, block])) > _LONGEST_MESSAGE):
            blocks.append({"type": "context", "elements": [_plain(f"{len(texts) - i:,} more are in the full report.")]})
            break
        blocks.append(block)
    json.dump({"text": _plain(texts[0])["text"], "mrkdwn": False, "blocks": blocks}, out, indent=1)
    out.write("\n")


def _plain(text: str) -> dict[str, Any]:
    text = text.translate(_ENTITIES)
    return {
        "type": "plain_text",
        "text": text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…",
        "emoji": False,
    }
