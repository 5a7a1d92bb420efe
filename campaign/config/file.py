"""Read a campaign file, and say of each mistake where it is and what was probably meant."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML

from ...common.spelling import nearest
from ...instruments import DETECTORS, STATION_SIGNALS
from .document import read_document
from .schema import CampaignSettings

Schema = dict[str, Any]
FORMS = {
    "string_type": "this should be text; put it in quotes",
    "path_type": "this should be a path; put it in quotes",
    "tuple_type": "this should be a list, such as [765, 800]",
    "list_type": "this should be a list, each item on a line that starts with -",
    "model_type": "this should be a block of settings, such as {key: value}",
}
"""Plainer words for the commonest of pydantic's complaints."""


def read_settings(file: str | Path) -> CampaignSettings:
    """The file's settings, with every path made absolute. Raises ValueError with all mistakes."""
    file = Path(file)
    document, text = read_document(file)
    try:
        settings = CampaignSettings.model_validate(document)
    except ValidationError as invalid:
        mistakes = sorted(set(_mistakes(document, invalid)))
        raise ValueError("\n".join(f"{file}, line {n}: {why}" for n, why in mistakes)) from None
    return _anchored(settings, file.absolute().parent).written_in(file.resolve(), text)


def describe_mistake(settings: CampaignSettings, keys: Sequence[str | int], why: str) -> str:
    """A mistake that was found after the file was read, with its line like any other."""
    _, line, _ = _find(YAML().load(settings.text), keys)
    return f"{settings.file}, line {line}: {'.'.join(map(str, keys))}: {why}"


def json_schema() -> Schema:
    """The campaign file's JSON Schema, for editors."""
    schema = CampaignSettings.model_json_schema()
    definitions = schema["$defs"]
    models = [*DETECTORS.values(), *STATION_SIGNALS.values()]
    for model in models:
        own = model.model_json_schema()
        definitions |= own.pop("$defs", {}) | {model.__name__: own}
    kinds = [{"$ref": f"#/$defs/{model.__name__}"} for model in models]
    definitions["InstrumentSettings"]["properties"]["detector"]["anyOf"] = kinds
    definitions["InstrumentSettings"]["properties"]["detectors"]["additionalProperties"] = {
        "anyOf": kinds
    }
    del definitions["DetectorSettings"]
    return schema


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        return folder / value.expanduser()
    if isinstance(value, BaseModel):
        given = {name: _anchored(getattr(value, name), folder) for name in value.model_fields_set}
        return value.model_copy(update=given)
    if isinstance(value, dict):
        return {key: _anchored(item, folder) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_anchored(item, folder) for item in value)
    return value


def _mistakes(document: Any, invalid: ValidationError) -> Iterator[tuple[int, str]]:
    schema = json_schema()
    found: dict[tuple[Any, ...], tuple[int, str]] = {}
    for error in invalid.errors():
        location, kind = error["loc"], error["type"]
        why = error["msg"].removeprefix("Value error, ")
        path, line, node = _find(document, location[:-1] if kind == "missing" else location)
        if kind == "extra_forbidden":
            keys = _allowed(schema, document, path[:-1], "properties")
            why = f"there is no such setting{nearest(str(path[-1]), keys)}"
        elif kind == "missing" and not isinstance(node, list):
            why = f"`{location[-1]}` is missing"
            path = (*path, None, location[-1])
        elif kind == "union_tag_invalid":
            context = error.get("ctx", {})
            kinds = context["expected_tags"].replace("'", "").split(", ")
            why = f"there is no kind {context['tag']!r}{nearest(context['tag'], kinds)}"
        elif kind == "union_tag_not_found":
            why = "`kind` is missing"
        elif kind == "literal_error" and (words := _allowed(schema, document, path, "enum")):
            why = f"{node!r} is not allowed{nearest(str(node), words)}"
        elif kind in FORMS and not isinstance(node, Mapping | list):
            why = "it is empty" if node is None else FORMS[kind]
        elif kind != "value_error" and not isinstance(node, Mapping | list):
            why = f"{why[0].lower()}{why[1:]}, not {'nothing' if node is None else repr(node)}"
        shown = path[: path.index(None)] if None in path else path
        where = ".".join(map(str, shown))
        found.setdefault(path, (line, f"{where}: {why}" if where else why))
    guesses = " ".join(why for _, why in found.values())
    for path, mistake in found.items():
        misspelt = None in path and f"did you mean {path[-1]!r}" in guesses
        said_better = any(other[: len(path)] == path != other for other in found)
        if not (misspelt or said_better):
            yield mistake


def _find(document: Any, location: Sequence[Any]) -> tuple[tuple[Any, ...], int, Any]:
    """The keys, line and value that an error's location leads to; it also holds unions' tags."""
    path, line, node = [], 1, document
    for part in location:
        in_mapping = isinstance(node, Mapping) and part in node
        if in_mapping or (isinstance(node, list) and part in range(len(node))):
            line = (node.lc.data or {}).get(part, [line - 1])[0] + 1  # pyright: ignore
            path.append(part)
            node = node[part]
    return tuple(path), line, node


def _allowed(schema: Schema, document: Any, path: Sequence[Any], aspect: str) -> list[str]:
    """The keys (`properties`) or words (`enum`) that the schema allows at a place."""

    def forms(option: Schema, node: Any) -> Iterator[Schema]:
        if "$ref" in option:
            option = schema["$defs"][option["$ref"].rpartition("/")[2]]
        for inner in option.get("anyOf", option.get("oneOf", [])):
            yield from forms(inner, node)
        kind = option.get("properties", {}).get("kind", {}).get("const")
        if not (kind and isinstance(node, Mapping)) or node.get("kind", kind) == kind:
            yield option

    node, options = document, [schema]
    for part in path:
        node = node[part]
        inside = [
            option.get("properties", {}).get(part)
            or option.get("additionalProperties")
            or option.get("items")
            for option in options
        ]
        options = [form for one in inside if isinstance(one, dict) for form in forms(one, node)]
    return [str(word) for option in options for word in option.get(aspect, [])]
