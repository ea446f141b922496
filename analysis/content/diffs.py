"""What changed between two versions of a text."""

import difflib


def unified_diff(before: str, after: str, old_name: str = "", new_name: str = "") -> str:
    r"""Return a unified diff, or "" if the texts have the same lines. Names give it a header.

    >>> unified_diff("Hats\n\n5 euros", "Hats\n\n6 euros")
    '@@ -1,3 +1,3 @@\n Hats\n \n-5 euros\n+6 euros\n'
    """
    lines = difflib.unified_diff(
        before.split("\n"), after.split("\n"), old_name, new_name, lineterm=""
    )
    return "".join(f"{line}\n" for line in list(lines)[0 if old_name else 2 :])
