"""What must never become a name: an address, a secret, or text that someone wrote. DuckDB uses the patterns too."""

import re

ADDRESS = r"[\w.+-]@[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}\b"
SECRET = r"\b(sk|pk|rk|xox[a-z]|gsk|hf)[-_]\w|\b(AKIA|AIza|eyJ|gh[pos]_)\w{8}|\b[Bb]earer\s"
PRIVATE_KEY = (
    "(^|[^a-z])(prompt|question|query|message|content|text|input|output|reply|answer|response|completion"
    "|instruction|argument|header|cookie|authorization|password|passwd|secret|credential|token|jwt"
    "|(api|access|secret|private).?key|ip|ip.?addr(ess)?|phone)s?$|^key$"
)
_OTHER_ADDRESS = r"^\d{1,3}(\.\d{1,3}){3}(:\d+)?$|^([0-9a-f]{0,4}:){3,}|^\+[\d ().-]{8,}$"  # of a machine or a phone
_RANDOM = r"^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+=-]{24,}$"
_ENDPOINT = re.compile(r"[A-Z]{3,7} /\S*")
_PRIVATE_VALUE = re.compile(f"{ADDRESS}|{SECRET}")
_DOUBTFUL_VALUE = re.compile(rf"{_OTHER_ADDRESS}|{_RANDOM}|[\s?!]|[^\x00-\u2e7f]")  # Chinese has no spaces


def is_private_key(key: str) -> bool:
    return re.search(PRIVATE_KEY, re.sub("([a-z])([A-Z])", r"\1_\2", key).lower()) is not None


def is_private(value: str) -> bool:
    return _PRIVATE_VALUE.search(value) is not None


def may_be_private(value: str) -> bool:
    """A short message cannot be told from a name with a space in it, nor a key from a random id."""
    return _DOUBTFUL_VALUE.search(value) is not None and not _ENDPOINT.fullmatch(value)
