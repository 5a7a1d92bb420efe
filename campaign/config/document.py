"""A campaign file as YAML, before anything is asked of its content."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError

from ..store.ownership import Owner, refuse_another_campaign
from ..store.reader import read_attributes
from ..store.state import ACTIVE, read_state

MAX_BYTES = 1_000_000
MAX_VALUES = 50_000
"""With every alias written out. A long text counts once for each hundred characters."""
MAX_DEPTH = 30


def read_document(file: Path) -> tuple[dict[str, Any], str]:
    """The file's settings, which know their line numbers, and its text.

    It is YAML 1.2: `1e-3` is a number, `no` and `06:00` are text, and a duplicate key is an error.
    """
    if not file.is_file():
        raise FileNotFoundError(f"There is no campaign file {file}. `labscout init` writes one.")
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file} is over {MAX_BYTES:,} bytes, too large for a campaign file.")
    try:
        text = file.read_text(encoding="utf-8-sig")
        _refuse_excess(text)
        document = YAML().load(text)
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text, as a campaign file must be.") from None
    except MarkedYAMLError as error:
        problem = str(error.problem).partition(" with value")[0]
        if "'\\t'" in problem:
            problem = "a tab; indent with spaces"
        if "alias" in f"{error.context} {problem}":
            problem = "a value that starts with * needs quotes around it"
        begun = error.context_mark
        if begun and "flow" in str(error.context):
            problem += f"; is the bracket opened on line {begun.line + 1} closed?"
        raise ValueError(f"{file}, line {error.problem_mark.line + 1}: {problem}") from None
    except OSError:
        raise
    except Exception as error:  # The parser passes on whatever an impossible date or tag raises.
        raise ValueError(f"{file} cannot be read as YAML: {error}") from None
    if not isinstance(document, dict):
        raise ValueError(f"{file} holds no `key: value` settings. `labscout init` shows the form.")
    return document, text


@dataclass
class _Extent:
    """The size of a YAML value with its aliases written out."""

    values: int = 1
    depth: int = 0
    """Levels of lists and blocks; none for a plain value."""
    items: int = 0


def _refuse_excess(text: str) -> None:
    """Refuse, before anything is built from it, YAML that would never finish or cannot be used."""
    anchored: dict[str, _Extent | None] = {}
    enclosing: list[tuple[Any, _Extent]] = []
    total = 0
    for event in YAML().parse(text):
        start, problem = event, None
        if isinstance(event, events.CollectionStartEvent):
            enclosing.append((event, _Extent(depth=1)))
            anchored[event.anchor], extent, total = None, None, total + 1
        elif isinstance(event, events.CollectionEndEvent):
            start, extent = enclosing.pop()
            anchored[start.anchor] = extent
        elif isinstance(event, events.ScalarEvent):
            extent = anchored[event.anchor] = _Extent(1 + len(event.value) // 100)
            total += extent.values
        elif isinstance(event, events.AliasEvent):
            if extent := anchored.get(event.anchor, _Extent()):
                total += extent.values
            else:
                problem = f"*{event.anchor} is used inside itself"
        else:
            continue
        if extent and enclosing:
            opening, outer = enclosing[-1]
            is_key = isinstance(opening, events.MappingStartEvent) and outer.items % 2 == 0
            if is_key and extent.depth:
                problem = "a key must be a name, not a list or a block"
            outer.items, outer.values = outer.items + 1, outer.values + extent.values
            outer.depth = max(outer.depth, extent.depth + 1)
        if len(enclosing) + (extent.depth if extent else 0) > MAX_DEPTH:
            problem = f"lists and blocks are nested more than {MAX_DEPTH} deep"
        if total > MAX_VALUES:
            problem = f"there are more than {MAX_VALUES:,} values, counting all that * repeats"
        if problem:
            raise MarkedYAMLError(problem=problem, problem_mark=start.start_mark)


def find_store(path: Path) -> Path:
    """The store that a command means: this one, or a campaign file's running or latest."""
    if not path.is_file():
        read_attributes(path)
        return path
    owner = _owner(path)

    def precedence(store: Path) -> tuple[bool, bool, float]:
        state = read_state(store)
        return state.phase in ACTIVE, bool(read_attributes(store)["inputs"]), state.since

    stores = [store for store in owner.stores() if store.exists()]
    store = max(stores, key=precedence, default=owner.store)
    refuse_another_campaign(store, owner.signature)
    return store


def _owner(file: Path) -> Owner:
    """The little of a campaign file that leads to its stores. The rest may hold mistakes."""
    try:
        document, _ = read_document(file)
    except ValueError:
        if file.suffix.lower() in (".yaml", ".yml"):
            raise
        document = {}
    if not isinstance(store := document.get("store"), str):
        raise ValueError(
            f"{file} is neither a store, which is a folder, nor a campaign file that names a "
            "`store`. If it is an archive of a store, unpack it first."
        )
    return Owner(file.resolve(), str(document.get("name")), file.parent / Path(store).expanduser())
