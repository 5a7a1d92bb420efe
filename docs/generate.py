"""Write the campaign file's reference and JSON Schema from the code: `make docs`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labscout.campaign.config.file import json_schema

INTRODUCTION = """\
# The campaign file

<!-- Written by `make docs`; edit the docstrings instead. -->

It is YAML 1.2, in UTF-8. Paths are relative to it. Where a block has a `kind`, the bare kind stands
for the block with its defaults. For completion in an editor, point its YAML support at
[`campaign.schema.json`](campaign.schema.json).
"""
WORDS = {"string": "text", "integer": "whole number", "boolean": "true or false", "object": "block"}


def title(name: str, block: dict[str, Any]) -> str:
    kind = block.get("properties", {}).get("kind", {})
    if "const" in kind:
        return f"kind: {kind['const']}"
    return re.sub(r"(?<=.)(?=[A-Z])", " ", name.removesuffix("Settings")).capitalize()


def forms(value: dict[str, Any], blocks: dict[str, Any]) -> Iterator[str]:
    """The forms that a value may take, in words."""
    if name := value.get("$ref", "").rpartition("/")[2]:
        heading = title(name, blocks[name])
        anchor = heading.lower().replace(":", "").replace(" ", "-")
        yield f"[{heading.removeprefix('kind: ').lower()}](#{anchor})"
    elif options := value.get("anyOf", value.get("oneOf")):
        kinds = sum("$ref" in option for option in options) > 1
        for option in options:
            if not (kinds and "$ref" not in option):
                yield from forms(option, blocks)
    elif words := value.get("enum", [value["const"]] if "const" in value else []):
        yield from (f"`{word}`" for word in words)
    elif "prefixItems" in value:
        yield "pair"
    elif isinstance(inner := value.get("items", value.get("additionalProperties")), dict):
        holder = "list of" if "items" in value else "by name:"
        yield f"{holder} {', '.join(forms(inner, blocks))}"
    elif value.get("type") != "null":
        yield value.get("format") or WORDS.get(value.get("type", ""), value.get("type", "any"))


def section(name: str, block: dict[str, Any], blocks: dict[str, Any]) -> str:
    rows = []
    for key, value in block["properties"].items():
        if key != "kind" or "const" not in value:
            default = value.get("default")
            shown = (
                "" if default is None or isinstance(default, list | dict) else json.dumps(default)
            )
            shown = "required" if key in block.get("required", []) else shown.strip('"')
            takes = ", ".join(dict.fromkeys(forms(value, blocks)))
            meaning = " ".join(value.get("description", "").split()).replace("|", r"\|")
            rows.append(f"| `{key}` | {takes} | {shown} | {meaning} |")
    table = ["", "| key | takes | default | meaning |", "|---|---|---|---|", *rows] if rows else []
    summary = " ".join(block.get("description", "").partition("\n\n")[0].split())
    return "\n".join([f"## {title(name, block)}", "", summary, *table, ""])


def pages() -> dict[str, str]:
    """Each generated file's text, by its name. Blocks come in the order in which they are named."""
    schema = json_schema()
    blocks, ordered = schema["$defs"], {}

    def visit(name: str, block: dict[str, Any]) -> None:
        ordered[name] = block
        for inner in re.findall(r'"\$ref": "#/\$defs/(\w+)"', json.dumps(block["properties"])):
            if inner not in ordered:
                visit(inner, blocks[inner])

    visit("CampaignSettings", schema)
    sections = [section(name, block, blocks) for name, block in ordered.items()]
    return {
        "campaign-file.md": "\n".join([INTRODUCTION, *sections]),
        "campaign.schema.json": json.dumps(schema, indent=1) + "\n",
    }


if __name__ == "__main__":
    for file, text in pages().items():
        Path(__file__).with_name(file).write_text(text)
