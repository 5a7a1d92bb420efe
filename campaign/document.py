"""A campaign file as YAML, before anything is asked of its content."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from .names import relatives
from .record import read_attributes
from .state import ACTIVE, read_state

MAX_BYTES = 1_000_000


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
        document = YAML().load(text)
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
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
    except YAMLError as error:
        raise ValueError(f"{file}: {error}") from None
    if not isinstance(document, dict):
        raise ValueError(f"{file} holds no `key: value` settings. `labscout init` shows the form.")
    return document, text


def find_store(path: Path) -> Path:
    """The store that a command means: this one, or a campaign file's running or latest."""
    if not path.is_file():
        read_attributes(path)
        return path
    document, _ = read_document(path)
    named = path.parent / Path(str(document.get("store"))).expanduser()
    states = {}
    for store in relatives(named):
        with suppress(ValueError):
            if store == named or read_attributes(store).get("name") == str(document.get("name")):
                states[store] = read_state(store)
    store = max(states, key=lambda s: (states[s].phase in ACTIVE, states[s].since), default=named)
    read_attributes(store)
    return store
