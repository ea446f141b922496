"""What a label may have been before a person or a spreadsheet spelled it otherwise."""

import re

from webweft.pipelines.inputs.source import INVISIBLE

WIDEST_PADDING = 12
MOST_PARTS = 4
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:[.,]0{1,2})?")


def respellings(label: str) -> list[str]:
    """
    >>> respellings("News"), respellings("7.0")[:3]
    (['news', 'NEWS'], ['7', '07', '007'])
    """
    bare = " ".join(INVISIBLE.sub("", label).strip("=\"'“”‘’").split())  # noqa: RUF001
    if number := _WHOLE_NUMBER.fullmatch(bare):
        others = [*(number[1].zfill(width) for width in range(WIDEST_PADDING + 1)), f"{bare}.0"]
    else:
        others = [bare, bare.lower(), bare.upper(), bare.capitalize(), bare.title()]
        others += [bare.replace(",", ""), *re.split("[,;]", bare)[:MOST_PARTS]]
    return [other for other in dict.fromkeys(map(str.strip, others)) if other not in ("", label)]
