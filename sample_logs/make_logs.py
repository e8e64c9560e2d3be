"""Make the sample logs. They are synthetic: no real traffic is behind any number in them.

python sample_logs/make_logs.py [FOLDER]
"""

import gzip
import json
import math
import random
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

SEED = 7
START = datetime(2026, 8, 31, tzinfo=UTC)
WEEKS = 4
CAP_LOWERED = datetime(2026, 9, 22, 14, 5, tzinfo=UTC)
NEW_VALUE = datetime(2026, 9, 24, 9, 0, tzinfo=UTC)
DROPS = (datetime(2026, 9, 10, 8, 0, tzinfo=UTC), datetime(2026, 9, 10, 20, 0, tzinfo=UTC))
WORDS = {
    "anthropic": {"stop": "end_turn", "cut": "max_tokens", "tool": "tool_use", "refusal": "refusal"},
    "openai": {"stop": "stop", "cut": "length", "tool": "tool_calls", "refusal": "content_filter"},
    "gemini": {"stop": "STOP", "cut": "MAX_TOKENS", "tool": "STOP", "refusal": "SAFETY"},
}
STATES = {"stop": "complete", "cut": "incomplete_limit", "tool": "continuation_required", "refusal": "policy_terminal"}


@dataclass(frozen=True)
class Route:
    name: str
    provider: str
    model: str
    per_hour: float
    median_length: int
    spread: float
    cap: int
    streams: bool = False


ROUTES = (
    Route("summarize", "anthropic", "writer-large", 24, 330, 0.36, 2048),
    Route("chat", "openai", "chat-medium", 22, 220, 0.7, 2048, streams=True),
    Route("extract", "openai", "local-8b", 9, 140, 0.36, 256),
    Route("agent", "anthropic", "writer-large", 4, 180, 0.6, 4096),
    Route("classify", "gemini", "flash-small", 7, 6, 0.1, 64),
    Route("translate", "gemini", "flash-small", 0.3, 260, 0.5, 1024),
)
BACKUP = Route("chat-backup", "anthropic", "writer-small", 0, 220, 0.6, 2048, streams=True)


class Gateway:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.records = []

    def serve(self, route, time):
        """One user action, with whatever attempts follow from its first."""
        action = f"act-{len(self.records):05d}"
        chance = self.random.random
        if route.name == "agent":
            while chance() < 0.5:
                time = self.attempt(route, time, action, "tool", selected_action="continue")
        if route.name == "chat" and chance() < 0.004:
            failed = {"http_status": 503, "native_reason": None, "normalized_state": "unknown", "output_units": None}
            time = self.attempt(
                route, time, action, **failed, stream_started=False, bytes_emitted=0, selected_action="fallback"
            )
            self.attempt(BACKUP, time, action, fallback_attempt=1)
        elif route.name == "chat" and chance() < (0.09 if DROPS[0] <= time < DROPS[1] else 0.002):
            dropped = {
                "native_reason": None,
                "normalized_state": "unknown",
                "stream_finished": False,
                "schema_valid": None,
            }
            splices = chance() < 0.15
            timer = round(30_000 + 150 * chance())
            time = self.attempt(
                route, time, action, **dropped, latency_ms=timer, selected_action="fallback" if splices else "degrade"
            )
            if splices:
                self.attempt(BACKUP, time, action, fallback_attempt=1)
        elif route.name == "chat" and chance() < 0.003:
            self.attempt(route, time, action, "refusal", selected_action="restrict")
        elif route.name == "agent" and time >= NEW_VALUE and chance() < 0.03:
            self.attempt(
                route,
                time,
                action,
                native_reason="budget_exhausted",
                normalized_state="unknown",
                selected_action="fail_closed",
            )
        else:
            self.answer(route, time, action)

    def answer(self, route, time, action):
        cap = 512 if route.name == "summarize" and time >= CAP_LOWERED else route.cap
        length = self.length(route)
        if length < cap:
            self.attempt(route, time, action, output_units=length, max_output_units=cap)
        elif route.name == "extract":
            # This backend says stop whatever happened.
            self.attempt(route, time, action, output_units=cap, max_output_units=None)
        elif route.name == "summarize" and self.random.random() < 0.15:
            cut = {"output_units": cap, "max_output_units": cap, "schema_valid": False}
            time = self.attempt(route, time, action, "cut", **cut, selected_action="repair")
            self.attempt(route, time, action, output_units=length, max_output_units=4096, fallback_attempt=1)
        else:
            decision = "accept" if route.name == "summarize" and self.random.random() < 0.1 else "degrade"
            self.attempt(route, time, action, "cut", output_units=cap, max_output_units=cap, selected_action=decision)

    def length(self, route):
        return max(round(self.random.lognormvariate(math.log(route.median_length), route.spread)), 1)

    def attempt(self, route, time, action, ending="stop", **fields):
        length = fields.get("output_units") or min(self.length(route), route.cap - 1)
        record = {
            "timestamp": time.isoformat(timespec="seconds").replace("+00:00", "Z"),
            "request_id": f"req-{len(self.records):05d}",
            "action_scope": action,
            "route_id": route.name,
            "provider_family": route.provider,
            "model_alias": route.model,
            "http_status": 200,
            "stream_started": route.streams,
            "stream_finished": True if route.streams else None,
            "bytes_emitted": 4 * length if route.streams else 0,
            "native_reason": WORDS[route.provider][ending],
            "normalized_state": STATES[ending],
            "schema_valid": True,
            "selected_action": "accept",
            "fallback_attempt": 0,
            "latency_ms": round(300 + 12 * length * self.random.uniform(0.8, 1.2)),
            "input_units": round(self.random.lognormvariate(math.log(900), 0.5)),
            "output_units": length,
            "max_output_units": route.cap,
        } | fields
        if route.name == "extract":
            record["max_output_units"] = None
        self.records.append(record)
        return time + timedelta(milliseconds=record["latency_ms"] + 1000)


def make_records(seed=SEED):
    gateway = Gateway(seed)
    arrivals = []
    for route in ROUTES:
        hour = 0.0
        while (hour := hour + gateway.random.expovariate(1.6 * route.per_hour)) < WEEKS * 168 - 0.05:
            busy = (1 + 0.6 * math.sin((hour % 24 - 8) / 24 * 2 * math.pi)) * (0.6 if hour % 168 >= 120 else 1)
            if gateway.random.random() < busy / 1.6:
                arrivals.append((hour, route))
    for hour, route in sorted(arrivals, key=lambda arrival: arrival[0]):
        gateway.serve(route, START + timedelta(hours=hour))
    return gateway.records


def write(folder):
    """Older weeks as Parquet and gzip, and the last day as plain JSONL, as a rotated log would be."""
    records = make_records()
    edges = [f"{START + timedelta(days=day):%Y-%m-%d}" for day in (0, 7, 14, 21, 27, 99)]
    for since, until, kind in zip(
        edges, edges[1:], ("parquet", "parquet", "parquet", "jsonl.gz", "jsonl"), strict=False
    ):
        rows = [record for record in records if since <= record["timestamp"] < until]
        path = folder / f"synthetic-{since}.{kind}"
        if kind == "parquet":
            timed = [row | {"timestamp": datetime.fromisoformat(row["timestamp"])} for row in rows]
            pq.write_table(pa.Table.from_pylist(timed), path, compression="zstd", write_page_checksum=True)
        else:
            text = "".join(json.dumps(row) + "\n" for row in rows).encode()
            path.write_bytes(gzip.compress(text, mtime=0) if kind.endswith(".gz") else text)


if __name__ == "__main__":
    write(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
