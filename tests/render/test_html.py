import base64
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fourierswarm as fs

NASTY = '<script>alert(1)</script> "$x^$" 温度'


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)

    def side(sign):
        u, v, w = rng.standard_normal((3, 400))
        kinds = np.where(w > sign / 2, "<b>$^$温", "plain")
        return pd.DataFrame(
            {NASTY: u, "partner": sign * u + v, "kind": kinds, "size": rng.normal(sign, 1, 400)}
        )

    return fs.compare(side(1), side(-1), random_state=0)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_text_stays_text(result):
    for page in (Page(result.to_html(("<i>old", "new"))), Page(result._repr_html_())):
        assert not {"script", "i"} & set(page.tags)
        assert all(link.startswith("data:") for link in page.links)
        assert NASTY in page.text
    pictures = [ElementTree.fromstring(base64.b64decode(link.split(",")[1])) for link in page.links]
    assert len(pictures) == 4  # two columns, one pair and the witness
    assert any("<b>$^$温" in picture.itertext() for picture in pictures)


MEASURE = """<script>onload = () => {
  const root = document.documentElement;
  const shown = [...document.images].filter(image => image.naturalWidth);
  document.title = `${shown.length} pictures, ${root.scrollWidth - root.clientWidth} too wide`;
}</script>"""


needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


def drawn_in_a_browser(html, tmp_path):
    (tmp_path / "report.html").write_text(html + MEASURE, encoding="utf-8")
    flags = [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
    ]
    flags += ["disable-component-update", "disable-sync", "dump-dom", "window-size=500,900"]
    flags += [f"user-data-dir={tmp_path / 'profile'}"]
    flags += ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *(f"--{flag}" for flag in flags), (tmp_path / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return re.search("<title>(.*)</title>", page)[1]


@needs_chromium
def test_a_browser_draws_every_plot_within_a_narrow_window(result, tmp_path):
    assert drawn_in_a_browser(result.to_html(), tmp_path) == "4 pictures, 0 too wide"
