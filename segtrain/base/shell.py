"""Writes a suggested command so that it can be pasted into the user's shell."""

import re
import shlex
import sys

_PLAIN_ON_WINDOWS = re.compile(r"[\w/:.=+-]+")  # Not the backslash, which Git Bash drops outside quotes.
_ACTIVE_IN_POWERSHELL = re.compile(r"[`“”„]|\$[\w({?^$:]")  # Even between double quotes.
_POWERSHELL_SINGLE_QUOTE = re.compile("['‘’‚‛]")
_BACKSLASHES_BEFORE_A_QUOTE = re.compile(r'\\+(?="|\Z)')
_DOUBLED = r"\g<0>\g<0>"


def shell_command(*words: object) -> str:
    quote = _quoted_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _quoted_for_windows(word: str) -> str:
    """Double quotes serve both cmd.exe and PowerShell. cmd.exe passes single ones on to the program."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    if _ACTIVE_IN_POWERSHELL.search(word):  # No spelling serves both, and PowerShell could run a part of it.
        return "'" + _POWERSHELL_SINGLE_QUOTE.sub(_DOUBLED, word) + "'"
    return '"' + _BACKSLASHES_BEFORE_A_QUOTE.sub(_DOUBLED, word).replace('"', '""') + '"'
