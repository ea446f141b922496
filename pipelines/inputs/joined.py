"""A column whose cells each list several names, joined by `|`."""

import re
import unicodedata

from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.source import shown
from webweft.pipelines.inputs.table import Table

SEPARATOR = "|"
_NO_VALUE = ("NULL", "\\N")  # As databases write it.
_OTHER_JOINTS = ",;\n\r[{#"
_JOINED_OTHERWISE = re.compile(r"[,;\n\r]|^\[['\"\d\]]|^\{.*\}$|^#\S+\s+#")


class JoinedReader:
    """Reads one column in parts. A name may hold a comma only in a file that uses `|`."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._has_separator = False
        self._doubt: BadInput | None = None

    def read(self, table: Table) -> list[str]:
        """The cells, with each accent in its one composed form."""
        cells = table[self._column]
        together = "\0".join(cells)
        self._has_separator = self._has_separator or SEPARATOR in together
        if not (self._has_separator or self._doubt) and any(c in together for c in _OTHER_JOINTS):
            self._doubt = self._first_doubt(table)
        if "N" in together and any(word in cells for word in _NO_VALUE):
            cells = ["" if cell in _NO_VALUE else cell for cell in cells]
        if together.isascii() or unicodedata.is_normalized("NFC", together):
            return cells
        return [unicodedata.normalize("NFC", cell) for cell in cells]

    def refuse_other_joints(self) -> None:
        """Call it after the last part."""
        if self._doubt and not self._has_separator:
            raise self._doubt

    def _first_doubt(self, table: Table) -> BadInput | None:
        for row, cell in enumerate(table[self._column]):
            if _JOINED_OTHERWISE.search(cell):
                cause = f"{self._column} {shown(cell)} could be one name or a list"
                return table.error(row, f"{cause}: join names with |, or put | after a lone one")
        return None
