"""What a campaign file means by leaving things unsaid."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...common.mixture import LIKE_STEP


def completed(document: Any) -> Any:
    """The document with `explore` if it seeks nothing, and each `like_step_N` as a feature."""
    if not isinstance(document, Mapping):
        return document
    sought = [document.get(key) or [] for key in ("maximize", "minimize")]
    names = [name for one in sought for name in (one if isinstance(one, list) else [one])]
    if not names:
        return {"strategy": "explore", **document}
    features, store = document.get("features") or {}, document.get("store")
    if not isinstance(features, Mapping) or not isinstance(store, str | Path):
        return document
    found = (re.fullmatch(rf"{LIKE_STEP}(\d+)", str(name)) for name in names)
    implied = {
        name[0]: {
            "kind": "component",
            "step": int(name[1]),
            "file": Path(store).parent / f"{Path(store).stem}.{name[0]}.npz",
        }
        for name in found
        if name and name[0] not in features
    }
    return {**document, "features": {**features, **implied}} if implied else document
