"""Write the sample eval, which is synthetic: `uv run python sample_eval/make_eval.py`."""

import csv
import math
import random
from pathlib import Path

MODELS = {"deep": (1.6, 7000), "middle": (1.0, 3000), "brief": (0.0, 600)}  # skill, and a typical answer's tokens
QUESTIONS, CAP = 200, 8192


def results(rng):
    """Hard questions take longer, and are failed more often. A truncated answer to a maths question scores nothing."""
    for task, cap in ("maths", CAP), ("quiz", 1):
        for question in range(QUESTIONS):
            hardness = rng.gauss(0, 1)
            for model, (skill, tokens) in MODELS.items():
                wanted = math.ceil(tokens * math.exp(0.45 * hardness + rng.gauss(0, 0.45)))
                is_right = rng.random() < 1 / (1 + math.exp(hardness - skill + 0.6))
                yield {
                    "task": task,
                    "doc_id": question,
                    "model": model,
                    "max_tokens": cap,
                    "completion_tokens": min(wanted, cap),
                    "finish_reason": "length" if wanted > cap else "stop",
                    "correct": is_right and (wanted <= cap or task == "quiz"),
                }


if __name__ == "__main__":
    rows = list(results(random.Random(1)))
    with Path(__file__).with_name("results.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
