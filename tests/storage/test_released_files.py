"""Files that version 0.1.0 wrote on its simulated benches, and what it then said of them."""

import json
import shutil
import zlib
from pathlib import Path

import pytest
from thzbench import workflows
from thzbench.storage.designs import load_design


@pytest.fixture
def said(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("written-by-0.1.0.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


@pytest.mark.parametrize("name", ["step.h5", "fly.h5", "stopped.h5", "trace.h5", "tray"])
def test_a_run_or_a_batch_reads_and_scores_as_it_did(said, name):
    assert workflows.info(name).summary().items() >= said[name]["info"].items()
    scores = workflows.compare(name).summary()
    for key in said[name]["compare"].keys() & {"pcc", "object_pcc", "scores", "agreement"}:
        assert scores[key] == pytest.approx(said[name]["compare"][key], abs=1e-3)


def test_an_as_built_design_and_a_calibration_still_serve(said):
    found = workflows.compare("step.h5", design="as-built.h5", calibration="calibration.h5")
    assert found.summary()["pcc"] == pytest.approx(said["step.h5 as built"], abs=1e-3)


def test_a_stopped_run_is_finished(said):
    assert said["stopped.h5"]["info"]["status"] == "aborted"
    assert workflows.resume("stopped.h5").status == "finished"


def test_a_shipped_name_still_means_the_layers_that_labs_have_printed(said):
    names = said["shipped"]
    assert {name: zlib.crc32(load_design(name).heights_mm.tobytes()) for name in names} == names
