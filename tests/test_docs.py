"""The docs' examples run, their links lead somewhere, and the generated pages are current."""

import json
import re
import runpy
import shlex
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from labscout.campaign.config.file import read_settings
from rig import labscout

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def examples(page):
    blocks = FENCE.findall(page.read_text())
    return [block for block in blocks if block[0] in ("python", "console") or block[1]]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    for language, file, text in examples(page):
        if file:
            Path(file).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            for line in re.findall(r"^\$ labscout (.*)", text, re.MULTILINE):
                words = shlex.split(line, comments=True)
                labscout(*words, *["--no-server"] * (words[0] == "run"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings}


def test_the_generated_pages_are_current():
    for file, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert (ROOT / "docs" / file).read_text() == text, "run `make docs`"


@pytest.mark.parametrize(
    "file",
    [
        "deployments/nightly.yaml",
        "deployments/weekend-queue.yaml",
        "deployments/microprobe.yaml",
        "deployments/raman.yaml",
        "deployments/scattering.yaml",
        "campaign/config/demo.yaml",
    ],
)
def test_example_campaigns_satisfy_labscout_and_the_json_schema(file):
    schema = json.loads((ROOT / "docs" / "campaign.schema.json").read_text())
    document = YAML(typ="safe").load(ROOT / file)
    jsonschema.validate(document, schema)
    assert read_settings(ROOT / file).budget == document["budget"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"strategy": "sobel"}, schema)
