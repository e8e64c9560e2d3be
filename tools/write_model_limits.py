"""Write the built-in table of models' largest outputs from LiteLLM's model list (MIT licence, by BerriAI).

uv run --with litellm python tools/write_model_limits.py
"""

import json
import re
from collections import defaultdict
from datetime import date
from importlib.metadata import distribution
from pathlib import Path

import tomlkit

from audit.core.models import for_model

TABLE = Path(__file__).parents[1] / "audit/core/model_limits.toml"
# A reseller or a host of open weights sets limits of its own.
MAKERS = ("openai", "anthropic", "gemini", "vertex_ai-language-models", "cohere_chat", "deepseek")
CLOUDS = ("bedrock_converse", "bedrock")  # which make Nova, and still list the models that their makers have retired
FAMILIES = ("gpt-", "chatgpt", "o1", "o3", "o4", "claude", "gemini", "command", "deepseek-chat", "deepseek-rea", "nova")


def undated(name: str) -> str:
    return re.sub(r"-\d{8}$", "", name)


def is_only_snapshot(name: str, seen: dict) -> bool:
    """Whether a figure for the undated name can be about it: no snapshot of that model has another limit."""
    return len({max(own) for other, own in seen["cloud"].items() if undated(other) == undated(name)}) == 1


def limits(models: dict) -> dict[str, int]:
    seen = defaultdict(lambda: defaultdict(list))
    for key, entry in models.items():
        limit = entry.get("max_output_tokens")
        # Where the output limit is unknown, the list repeats the context window.
        is_known = isinstance(limit, int) and 0 < limit != entry.get("max_input_tokens")
        if is_known and entry.get("mode") in ("chat", "responses"):
            name = key.lower().rpartition("/")[2]
            while not name.startswith(FAMILIES) and "." in name:
                name = name.partition(".")[2]
            name = re.sub(r"(-v\d)?(:\d)?$", "", name)
            if name.startswith(FAMILIES) and not re.match("claude$|gpt-oss", name):  # an alias, and open weights
                host = entry.get("litellm_provider")
                seen["maker" if host in MAKERS else "cloud" if host in CLOUDS else "other"][name].append(limit)
    # A cloud's figure may be lower than the maker's, and a limit that is too low would rule out a cap that works.
    table = {
        name: max(
            own + seen["other"].get(undated(name), []) * (name.startswith("claude") and is_only_snapshot(name, seen))
        )
        for name, own in seen["cloud"].items()
    }
    table |= {name: max(own) for name, own in seen["maker"].items()}
    for name in list(table):
        if len({limit for other, limit in table.items() if undated(other) == undated(name)}) == 1:
            table[undated(name)] = table[name]
    table = dict(sorted(table.items()))
    return {
        name: limit
        for name, limit in table.items()
        if for_model({key: value for key, value in table.items() if key != name}, name) != limit
    }


if __name__ == "__main__":
    package = distribution("litellm")
    listed = json.loads(Path(package.locate_file("litellm/model_prices_and_context_window_backup.json")).read_text())
    credit = (
        f"# Each model's largest output, in tokens, on {date.today()}. From LiteLLM {package.version} (MIT licence, "
        "by BerriAI).\n"
    )
    TABLE.write_text(credit + tomlkit.dumps(limits(listed)))
