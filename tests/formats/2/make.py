"""Write this folder's store anew: `python tests/formats/2/make.py`. Never after its release."""
# ruff: noqa: E402

import shutil
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "support"))

from labscout.campaign import events
from labscout.campaign.config.file import read_settings
from labscout.campaign.opening import open_campaign
from labscout.campaign.store.stages import Link, Targets, as_attribute, create_stores
from labscout.campaign.store.writer import StoreWriter
from rig import labscout
from station import measure, write_station

store = HERE / "store.zarr"
shutil.rmtree(store, ignore_errors=True)
file = write_station(HERE, file="campaign.yaml", name="format-2", store=store.name, budget=12)
with open_campaign(read_settings(file)) as campaign:
    measure(campaign, 3)
    measure(campaign, 1, lambda _: None)
    measure(campaign, 2)
labscout("vote", store, "--good", "0,1", "--bad", "2")
events.post(store, events.Exclude(area={"x": (5.5, 7)}))
labscout("suggest", file, "-n", 2)
labscout("tell", file, "--id", 1, "a=80", "--note", "measured by hand")
link = Link(stage=1, path="labscout/stages/1.zarr", settings={"at": "regions"}, after_steps=7)
create_stores(store, [(link, Targets(np.zeros((1, 2)), np.ones(1, int)))])
with closing(StoreWriter(store)) as parent:
    parent.publish(**as_attribute([link]))
labscout("export", store, "--csv", HERE / "expected.csv")
table = pd.read_csv(HERE / "expected.csv")  # What the gate rejects is not part of the format.
table.drop(columns=table.filter(like="rejected").columns).to_csv(HERE / "expected.csv", index=False)
for name in ("map.npz", "lock", "state.json", "findings.json"):
    for needless in HERE.rglob(name):
        needless.unlink()
