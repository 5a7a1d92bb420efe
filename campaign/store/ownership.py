"""Which of the stores in a folder are a campaign file's own. A store's name never settles that."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import count
from os.path import relpath
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from .columns import SIDE
from .paths import STAMP, beside, numbered, relatives
from .reader import read_attributes

CAMPAIGN = "campaign"
"""The entry of a store's identity that holds its owner's `signature`."""


@dataclass(frozen=True)
class Owner:
    """A campaign file, with the `name` and the `store` that it gives."""

    file: Path
    name: str
    store: Path

    @property
    def signature(self) -> dict[str, str]:
        """What a store keeps of its owner. It holds when both are moved together."""
        return {"name": self.name, "file": relpath(self.file, self.store.parent.resolve())}

    def made(self, store: Path) -> bool:
        """Whether what a store holds shows it to be this campaign's."""
        try:
            attributes = read_attributes(store)
            history = attributes.get("campaign_file_history")
            named = _store_named(history[0]["text"] if history else attributes.get("campaign_file"))
        except (ValueError, OSError, YAMLError):
            return (store / SIDE).is_dir()  # To pass over a damaged one would resume an older.
        signature = attributes.get("identity", {}).get(CAMPAIGN)
        if named == self.store.name:
            return signature is None or is_same_campaign(signature, self.signature)
        return signature == self.signature  # Only its `store` has been edited.

    def generation(self, store: Path, *, new: bool = False) -> Path:
        """Its newest of `a.zarr`, `a.2.zarr` and so on; if `new` or it has none, the next free.

        The store that the file itself names is always meant, and is refused later if another's.
        """
        last = next(number for number in count(1) if not numbered(store, number + 1).exists())
        for newest in range(last, 0, -1):
            path = numbered(store, newest)
            if path == self.store or self.made(path):
                if not new or is_free(path):
                    return path
                break
        else:
            newest = 0
        return next(path for n in count(newest + 1) if is_free(path := numbered(store, n)))

    def dates(self, store: Path) -> list[datetime]:
        """When each of its dated stores beside this one was due."""
        found = []
        for path in relatives(store):
            stamp = path.name.removeprefix(f"{store.stem}-").partition(".")[0]
            with suppress(ValueError):
                due = datetime.strptime(stamp, STAMP)
                found += [due] if self.made(path) else []
        return found

    def stores(self) -> list[Path]:
        """The newest generation of its plain store, and of each sample's and each dated one."""
        bases = {self.store}
        for path in relatives(self.store):
            with suppress(ValueError):  # It is no store.
                sample = read_attributes(path).get("sample")
                for base in {self.store, beside(self.store, sample) if sample else self.store}:
                    named = rf"({re.escape(base.stem)}(-[-\d]{{15}})?)(\.\d+)?"
                    if match := re.fullmatch(named + re.escape(base.suffix), path.name):
                        bases.add(path.with_name(match[1] + base.suffix))
        newest = map(self.generation, sorted(bases))
        return [path for path in newest if path == self.store or self.made(path)]


@cache
def _store_named(text: str | None) -> str | None:
    """The last part of the `store` in a campaign file's text."""
    return text and Path(YAML().load(text)["store"]).name


def is_same_campaign(one: dict[str, str], other: dict[str, str]) -> bool:
    """Whether two signatures are one campaign's. Its `name` or its file may change, not both."""
    return any(one.get(part) == other[part] for part in other)


def is_free(path: Path) -> bool:
    """Whether nothing is there, or only an empty store that no campaign has claimed."""
    try:
        return "campaign_file" not in read_attributes(path)
    except FileNotFoundError:
        return True
    except (ValueError, OSError):
        return path.is_dir() and not any(path.iterdir())


def refuse_another_campaign(store: Path, signature: dict[str, str]) -> None:
    """Refuse a store that another campaign wrote. One of format 1 has only a `name` to go by."""
    attributes: dict[str, Any] = read_attributes(store)
    if "name" not in attributes:
        return
    owner = attributes.get("identity", {}).get(CAMPAIGN, {"name": attributes["name"]})
    if not is_same_campaign(owner, signature):
        file = f" of {owner['file']}" if "file" in owner else ""
        raise ValueError(
            f"{store} belongs to the campaign {owner['name']!r}{file}, and was left untouched. "
            f"Name another `store`. If this is that campaign, give it that `name` for one run."
        )
