"""The package as installed from a wheel and from a git URL, in an empty folder."""

import json
import shutil
import sys

import pytest

from tests.commands import ROOT, command


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    checkout = folder / "checkout"
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__", "local"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, checkout)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test"],
    ):
        command("git", *words, cwd=checkout)
    command(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", checkout, cwd=folder)
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+{checkout.as_uri()}"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_both_pipelines_run_in_an_empty_folder(sources, source, tmp_path, tmp_path_factory):
    """The dependencies are this environment's, and so are the compiled kernels, which saves minutes."""
    site = tmp_path_factory.mktemp("site")
    command(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        sources[source],
        cwd=tmp_path,
    )
    for own in (ROOT / "src").rglob("*"):
        installed = site / own.relative_to(ROOT / "src")
        if own.suffix == ".py":
            shutil.copystat(own, installed)  # numba's cache goes by a file's time
        elif own.suffix in (".nbi", ".nbc"):
            shutil.copy(own, installed)
    variables = {"cwd": tmp_path, "PYTHONPATH": str(site)}
    # `make test` gives each worker one thread, and users' runs have several.
    variables |= {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    assert command(
        sys.executable, "-c", "import nextpick; print(nextpick.__file__)", **variables
    ).stdout.startswith(str(site))

    # Both sources hold the same code, so the second need only show that its files arrived.
    checks = {"larc": "precision_at_10"} | ({"piagnn": "recall_at_20"} if source == "wheel" else {})
    done = command(
        site / "bin/nextpick", "run", *([] if source == "wheel" else ["--pipeline=larc"]), **variables
    )
    for pipeline, metric in checks.items():
        reporting = tmp_path / "data/08_reporting" / pipeline
        assert f"{pipeline}, on simulated data" in done.stdout
        assert "Simulated data" in (reporting / "report.html").read_text()
        assert 0.05 < json.loads((reporting / "metrics.json").read_text())[metric] < 1
