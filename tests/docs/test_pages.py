"""The README and the manual against the product: examples run, and what a page names is there."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from contextlib import chdir

import pytest
from tests.docs.examples import PAGES, ROOT, blocks, is_example
from tests.prerequisites import downloading

import ortlet_full

DIGITS = ROOT / "examples" / "demo" / "digits.onnx"
PHOTO_EXAMPLE = "examples/photo/fetch.py"
REPOSITORY_PATH = r"(?:cython_kernels|docs|examples|full|minimal|tests|tools|\.ci|\.github)/[\w./-]*"


@pytest.fixture
def workstation(tmp_path):
    """What the pages take for granted: the demo's model and its conversion, and an application to deploy."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    application = tmp_path / "deploy" / "site-packages"
    application.mkdir(parents=True)
    shutil.copy(DIGITS, application)
    shutil.copy(DIGITS, tmp_path)
    ortlet_full.convert(DIGITS, tmp_path / "digits.ort")
    return tmp_path


def run_examples(page, folder):
    # In a process of its own, since examples register providers and stand in for onnxruntime.
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    command = [sys.executable, "-m", "tests.docs.examples", page]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("page", [page for page in PAGES if any(map(is_example, blocks(page)))], ids=lambda p: p.stem)
def test_the_examples_run_as_shown(page, workstation):
    if PHOTO_EXAMPLE in page.read_text():
        with chdir(workstation), downloading():
            runpy.run_path(str(ROOT / PHOTO_EXAMPLE))
    done = run_examples(page, workstation)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("python\nprint(1 + 1)  # 3", "the page shows"),
        ("console\n$ ortlet inspect digits.ort\n...\nLSTM\n...", "the page shows"),
        ("sh\nortlet run absent.ort", "exited with 1"),
        ("sh\nortlet build digits.ort -o wheels --tiny", "unrecognized arguments"),
    ],
)
def test_a_false_example_is_caught(block, complaint, workstation):
    (workstation / "page.md").write_text(f"```{block}\n```\n")
    done = run_examples("page.md", workstation)
    assert done.returncode != 0 and complaint in done.stderr


def test_excerpts_are_in_their_files():
    for excerpt in (block for page in PAGES for block in blocks(page) if block.origin):
        assert " ".join(excerpt.text.split()) in " ".join((ROOT / excerpt.origin).read_text().split())


def test_the_files_that_pages_name_exist():
    paths = {path for page in PAGES for path in re.findall(rf"[`( ]({REPOSITORY_PATH})", page.read_text())}
    assert [path for path in paths if not (ROOT / path.rstrip(".")).exists()] == []


def test_the_code_that_pages_point_at_is_where_they_say():
    pointer = rf"`([\w.]+)` in `({REPOSITORY_PATH}\.\w+)`"
    pointers = [found for page in PAGES for found in re.findall(pointer, page.read_text())]
    assert pointers
    assert [(name, path) for name, path in pointers if name not in (ROOT / path).read_text()] == []


def test_the_make_targets_that_pages_name_exist():
    rules = re.findall(r"(?m)^([a-z][\w %-]*):", (ROOT / "Makefile").read_text())
    named = {name for page in PAGES for name in re.findall(r"(?:`|```sh\n)make ([a-z][\w-]*)", page.read_text())}
    known = "|".join(" ".join(rules).split()).replace("%", ".+")
    assert named and [name for name in named if not re.fullmatch(known, name)] == []


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}
