"""Restates a message with flags and commands in place of Python's options and calls."""

import ast
import re
import shlex
from collections.abc import Collection

COMMANDS = {
    "oddsmith.fit": "oddsmith fit",
    "oddsmith.treatment_effect": "oddsmith treatment-effect",
    "coefficients": "oddsmith show",
    "effect_curve": "oddsmith plot effect-curve",
    "marginal_effects": "oddsmith effects",
    "odds_ratios": "oddsmith table",
    "scorecard": "oddsmith show",
    "selection": "oddsmith selection",
    "term_tests": "oddsmith test",
}
_READING = re.compile(r"oddsmith\.read\(data, ([^()]*)\)")
_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
_NAMED = re.compile(
    rf"(?<!\w){_QUOTED}(?!\w)"  # What is quoted is the user's own, and stays as it is.
    r"|\b(?P<call>[a-z][\w.]*)\(\)"
    r"|\b\w+\([^()]+\)"  # So does a formula's term, such as s(age, by=sex).
    r"|\b(?P<option>[a-z][a-z0-9_]*)="
    rf"(?P<value>{_QUOTED}|True|False|\d+(?:\.\d+)?(?:e-\d+)?|\[[^][]*\]|(?=[ .,;:)]|$))"
)


def with_flags_named(message: str, flags: Collection[str]) -> str:
    """The message with `--l2 cv` in place of `l2='cv'`, for each of the `flags`."""

    def restate(found: re.Match[str]) -> str:
        if found["call"]:
            return COMMANDS.get(found["call"], found[0])
        flag = f"--{found['option']}".replace("_", "-")
        if not found["option"] or flag not in flags:
            return found[0]
        try:
            return _with_value(flag, ast.literal_eval(found["value"] or "True"), flags)
        except (SyntaxError, ValueError):  # It only looks like Python, as a level's name may.
            return found[0]

    return _NAMED.sub(restate, _READING.sub(r"\1", message))


def _with_value(flag: str, value: object, flags: Collection[str]) -> str:
    if value is True:
        return flag
    if value is False and (negated := f"--no-{flag[2:]}") in flags:
        return negated
    if value is False or value == []:
        return f"{flag} none"
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"{flag} {shlex.quote(text) if any(map(str.isalnum, text)) else repr(text)}"
