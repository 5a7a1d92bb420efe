"""Save the components that a campaign's features name, so that their meaning cannot change."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ..spectra.features import Component
from ..spectra.features.base import fill_gaps
from .config.schema import CampaignSettings
from .follow import Follower
from .results.findings import including_inbox
from .store import durable
from .store.reader import StoreReader
from .store.writer import is_taken


def save_sought_components(settings: CampaignSettings) -> None:
    """Write the file of each component that is named by a step, until the store has taken it up."""
    for name, feature in settings.features.items():
        if not isinstance(feature, Component) or feature.step is None:
            continue
        store = settings.owner.generation(settings.store)
        reader = StoreReader(store) if is_taken(store) else None
        if reader and reader.attrs.get("feature_settings", {}).get(name, {}).get("step") == (
            feature.step
        ):
            if not feature.file.exists():
                history = reader.attrs["campaign_file_history"]
                since = next(one["from_step"] for one in history if name in one["text"])
                _save(Follower(store, until=since), feature.step, feature.file)
        elif reader and feature.step < reader.count:
            _save(including_inbox(Follower(store)), feature.step, feature.file)
        elif not feature.file.exists():
            raise ValueError(
                f"feature {name}: {store} has no step {feature.step}. Measure the sample first; "
                "`labscout status` then names its components."
            )


def _save(follower: Follower, step: int, file: Path) -> None:
    """Save the components, and which of them is a step's. A misfit becomes one of its own."""
    reader, cube = follower.reader, follower.search.cube()
    axis, spectra = reader.spectral_axis(), reader.corrected_spectra(step, step + 1)
    if cube is None or axis is None or spectra is None or step not in cube.steps:
        raise ValueError(
            f"Step {step} of {reader.path} has no spectrum that counts, so {file.name} cannot be "
            "made from it. `labscout status` names the components."
        )
    mixture, purest = cube.mixture, [one.step for one in cube.components]
    if step in purest:
        number = purest.index(step)
    elif any(one.step == step for one in cube.misfits):
        number = len(purest)
        shapes = np.vstack([mixture.spectra, fill_gaps(spectra[0])])
        owners, free = np.append(mixture.owners, number), shapes[:0]  # Its background may be all.
        mixture = replace(mixture, spectra=shapes, owners=owners, free=free)
    else:
        number = int((cube.measured_amounts[cube.steps == step] * mixture.strengths).argmax())
    arrays = asdict(mixture) | {"axis": axis.values, "number": number}
    durable.write_arrays(file, {name: np.asarray(value) for name, value in arrays.items()})
