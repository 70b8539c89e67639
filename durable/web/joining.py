"""Joins the page's modules into one script when the server starts.

A browser spends longer on asking for each small file than on running it. The modules keep to what this
understands: imports at the top, `export` before a declaration, and no cycles.
"""

import re
from pathlib import Path

_IMPORT = re.compile(r'^import (?:\* as )?(\w+|\{[\w\s,]*\}) from "(\.[^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|(?:async )?function\*?) (?:(\w+)|\{([\w\s,]*)\}))", re.MULTILINE)


def joined(entry: Path) -> str:
    """Each module is a function's body, after those that it imports."""
    names: dict[Path, str] = {}
    parts = ['"use strict";']

    def name_of(file: Path) -> str:
        def imported(match: re.Match[str]) -> str:
            return f"const {match[1]} = {name_of((file.parent / match[2]).resolve())};"

        if file not in names:
            source = _IMPORT.sub(imported, file.read_text(encoding="utf-8"))
            exports = ", ".join(one or several for one, several in _EXPORT.findall(source))
            name = names[file] = f"${file.stem}{len(names)}"
            parts.append(
                f"const {name} = (() => {{\n{_EXPORT.sub('', source)}return {{ {exports} }};\n}})();"
            )
        return names[file]

    name_of(entry)
    return "\n".join(parts)
