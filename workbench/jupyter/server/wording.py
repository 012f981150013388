"""Advice that names the command's flags, retold for the sidebar's fields and buttons."""

import re

_RETOLD = {
    r"`workbench winners --unpin \d+` frees it": "Unpin it first",
    r" `workbench winners` lists their numbers\.": "",
    r"--format (\w+)": r"the format \1",
    r"its own --set": "its own line",
    r"a --set value": "an extra value",
    r"--set (\w+=[\w,]+)": r"\1 in “Extra values”",
    r"--set\b": "“Extra values”",
    r"--at\b": "“Sizes”",
    r"--device\b": "“Device”",
    r"--template\b": "“Template”",
    r"--combinations\b": "“Every combination”",
}


def for_sidebar(text: str) -> str:
    for pattern, words in _RETOLD.items():
        text = re.sub(pattern, words, text)
    return text
