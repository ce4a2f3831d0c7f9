"""Credentials in the log lines and commands that we quote or keep."""

from __future__ import annotations

import re
from collections.abc import Sequence

MASK = "***"

# What a name ends in. A tokenizer's tokens and InfiniBand's partition and memory keys are no secrets.
_OF_A_MODEL = ("pad", "bos", "eos", "unk", "sep", "cls", "per", "mask", "next", "last", "first", "stop")
_TOKEN = "".join(rf"(?<!{word}[-_ ])" for word in _OF_A_MODEL) + r"(?<!/)token"
_KINDS_OF_KEY = (
    "api|access|secret|private|account|auth|licen[cs]e|client|encryption|subscription|wandb|master"
)
_NAME = (
    rf"(?:{_TOKEN}|secret|passw(?:or)?d|passphrase|credentials?|(?:{_KINDS_OF_KEY})[-_.]?key"
    r"|(?:secret[-_]key|password)[-_](?:base|hash|value)|(?:token|secret)[-_](?:value|string)"
    r"|(?-i:(?<=\w\w)_(?:KEY|PASS|PWD|PAT|AUTH))(?<!_[pqrl]_key))"
)
_VALUE = r"""(?!(?:true|false|none|null)\b)(?P<secret>(?<=")[^"\n]+|(?<=')[^'\n]+|[^\s"']+)"""
_THEN = r"""(?:[ \t]{1,8}|["'], )["']?"""  # Between the words of a command line, or of a printed list.
_PREFIXES = """
    hf_ gho_ ghp_ ghs_ ghu_ ghr_ github_pat_ glpat- sk- nvapi- xoxa- xoxb- xoxp- xoxr- xoxs- AIza ya29.
"""
# How a credential of a known shape starts, and what follows.
_SHAPES = {
    **dict.fromkeys(_PREFIXES.split(), r"[\w-]{20,}"),
    **dict.fromkeys(("AKIA", "ASIA"), r"[0-9A-Z]{16}\b"),
    "eyJ": r"[\w-]{8,}\.[\w.-]{8,}",
}
_ANY_SHAPE = "|".join(re.escape(start) + rest for start, rest in _SHAPES.items())
_WORDS = ("token", "secret", "pass", "credential", "key", "_pwd", "_pat", "_auth")
# Each is tried only on lines that have one of its words. No repeat is unbounded unless it ends the match.
_RULES = [
    (("://",), r"://[^\s/:@]{0,200}:(?P<secret>[^\s/]{1,500})@"),
    (("://",), r"https?://(?P<secret>[\w.~%-]{16,500})@"),
    (("hooks.slack",), r"hooks\.slack\.com/\w{1,20}/(?P<secret>[\w/]+)"),
    (("?", "&"), rf"[?&](?:[\w-]{{0,30}}(?:signature|{_NAME})|sig|key|code)=(?P<secret>[^\s&,\"']+)"),
    (("authorization", "cookie"), r"""(?:authorization|cookie)["']?[:=] ?["']?(?P<secret>[^\n"']+)"""),
    (("bearer ",), r"\bbearer (?P<secret>[\w.~+/=-]{8,})"),
    (_WORDS, rf"""{_NAME}\\{{1,3}}": ?\\{{1,3}}"(?P<secret>[^\\"\n]+)"""),  # JSON inside JSON.
    (
        ("login ",),
        r"\b(?:wandb|hf|huggingface-cli) login (?:--[\w-]{1,20} ){0,4}(?P<secret>\w[\w-]{15,})",
    ),
    (_WORDS, rf"""{_NAME}["']?(?: ?= ?|: ?(?!:))["']?(?!\*\*\*){_VALUE}"""),
    (_WORDS, rf"(?<![\w-])--?(?:[\w.-]{{0,40}}?{_NAME}|key|pass){_THEN}(?!--){_VALUE}"),
    (("ipmitool", "sshpass"), rf"(?-i:ipmitool[^\n]{{0,200}}?-P|sshpass{_THEN}-p){_THEN}{_VALUE}"),
    (("curl",), rf"""curl[^\n]{{0,200}}?[ '"](?:-u|--user){_THEN}[^\s:]{{0,200}}:{_VALUE}"""),
    (tuple(map(str.lower, _SHAPES)), rf"(?<![\w-])(?P<secret>(?-i:{_ANY_SHAPE}))"),
]
_SHORTEST_ECHO = 6


def _rules_for(lowered: str) -> list[tuple[list[str], re.Pattern[str]]]:
    """Each with its words that the text has. Compiled on first use, which most calls never come to."""
    present = (([word for word in words if word in lowered], rule) for words, rule in _RULES)
    return [(words, re.compile(rule, re.A | re.I)) for words, rule in present if words]


def masked(text: str) -> str:
    lowered = text.lower()
    if not (rules := _rules_for(lowered)):
        return text
    lines, lowered_lines = text.split("\n"), lowered.split("\n")
    for words, pattern in rules:
        for number in {number for word in words for number, line in enumerate(lowered_lines) if word in line}:
            lines[number] = pattern.sub(_without_secret, lines[number])
    return "\n".join(lines)


def _without_secret(found: re.Match[str]) -> str:
    return (
        found.string[found.start() : found.start("secret")]
        + MASK
        + found.string[found.end("secret") : found.end()]
    )


def masked_value(name: str, value: str) -> str:
    """Of a variable or a setting."""
    return masked(value) if masked(f"{name}=x") == f"{name}=x" else MASK


def masked_command(argv: Sequence[str]) -> list[str]:
    """The word after a flag such as `--token` goes whole, even if it has spaces."""
    if masked(" ".join(argv)) == " ".join(argv):
        return list(argv)

    def follows_a_flag(index: int) -> bool:
        return masked(" ".join([*argv[:index], "x"])).endswith(f" {MASK}") and argv[index - 1][:1] == "-"

    return [MASK if follows_a_flag(index) else masked(word) for index, word in enumerate(argv)]


def masked_output(text: str, argv: Sequence[str]) -> str:
    """A command may repeat a credential that it was given, with no name before it."""
    whole = [word for word, shown in zip(argv, masked_command(argv)) if shown == MASK]
    line = "\n".join(argv)
    inside = [found["secret"] for _, pattern in _rules_for(line.lower()) for found in pattern.finditer(line)]
    for secret in sorted({*whole, *inside}, key=len, reverse=True):
        text = text.replace(secret, MASK) if len(secret) >= _SHORTEST_ECHO else text
    return masked(text)
