"""Any report's figures alone, and what a raster's report says of its conditions."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from lenses import fresnel_lens
from matplotlib.figure import Figure
from thzbench import compare
from thzbench.analysis.reports.page import Page, check_report_path
from thzbench.errors import UserError
from thzbench.storage.materials import Material


@pytest.fixture
def page():
    page = Page("Two figures")
    page.notice("Costs $5_ or $6")
    for name in ("first", "second"):
        page.figure(Figure(figsize=(1, 1)), f"The {name}")
    return page


def test_a_pdf_has_a_page_for_each_figure_and_no_type_3_font(page, tmp_path):
    page.write(tmp_path / "a.PDF")
    content = (tmp_path / "a.PDF").read_bytes()
    assert len(re.findall(rb"/Type /Page\b", content)) == 2
    assert b"/Type3" not in content


def test_each_svg_says_what_it_is_and_carries_the_warnings(page, tmp_path):
    page.write(tmp_path / "a.svg")
    for name, caption in (("a.svg", "The first"), ("a.2.svg", "The second")):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert ElementTree.fromstring(text).tag.endswith("svg")
        assert (caption in text, "Costs $5_ or $6" in text) == (True, True)


def test_no_figure_replaces_a_file(page, tmp_path):
    page.figure(Figure(), "The third")
    (tmp_path / "a.3.png").write_text("Mine")
    with pytest.raises(FileExistsError, match=r"a\.3\.png"):
        page.write(tmp_path / "a.png")
    assert [path.name for path in tmp_path.iterdir()] == ["a.3.png"]
    with pytest.raises(UserError, match=r"\.html or \.png or \.pdf or \.svg"):
        check_report_path(tmp_path / "a.eps")


@pytest.mark.parametrize(("object", "kappa"), [("none", 0), (np.full((12, 12), 0.8), 0.05)])
def test_the_efficiency_of_a_plain_absorber(tmp_path, object, kappa):
    """A 1 mm slab with air's index passes a flat beam, of which the field sees 8 mm in 24."""
    lens, material = fresnel_lens(), Material("a", np.zeros(1), np.ones(1), np.array([kappa]))
    heights_mm = np.ones_like(lens.heights_mm)
    slab = replace(lens, heights_mm=heights_mm, gaps_mm=(1, 1), material=material)
    np.savetxt(tmp_path / "map.csv", np.eye(4), delimiter=",")
    options = {"design": slab, "object": object, "step_mm": 1, "optics": "thin"}
    found = compare(tmp_path / "map.csv", report=tmp_path / "a.html", **options).summary()
    absorbed = np.exp(-4 * np.pi * kappa / lens.readout.wavelength_mm)
    assert found["model_efficiency"] == pytest.approx(absorbed / 9, rel=0.01)
    text = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert f"efficiency is {100 * found['model_efficiency']:.3g} %" in text
    assert "No frequency was recorded, so the model is at the design&#x27;s 0.4 THz" in text


@pytest.mark.parametrize("side", ["upper", "lower"])
def test_a_legend_hides_neither_a_saved_figures_warning_nor_its_caption(side, tmp_path):
    page, overlaps = Page("Curves"), []
    page.notice("A warning that is long enough to reach the legend. " * 2)
    for _ in range(2):
        figure = Figure(layout="constrained")
        figure.subplots().plot([0, 1], label="a curve")
        legend = figure.legend(loc=f"outside {side} center")
        page.figure(figure, "A caption that is long enough to reach the legend. " * 2)

    def measure(event):
        box = legend.get_window_extent(event.renderer)
        overlaps[:] = [box.overlaps(t.get_window_extent(event.renderer)) for t in figure.texts]

    figure.canvas.mpl_connect("draw_event", measure)
    page.write(tmp_path / "curves.png")
    assert overlaps == [False, False]
