"""`denoisenet ui` in headless Chromium. Every test also checks that no request left the machine."""

import io
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import urllib.request
import zipfile
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest
import tifffile
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

from denoisenet.catalog import describe
from tests.helpers import ROOT, add_noise, psnr, read, sample, save

BROWSER = os.environ.get("DENOISENET_BROWSER") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs chromium")
WATCHED = """
import sys
from denoisenet.cli.main import main

def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo"):
        host = details[0] if event == "socket.getaddrinfo" else details[1][0]
        if host not in ("127.0.0.1", b"127.0.0.1"):
            print("went online:", host, flush=True)
            raise OSError(host)

sys.addaudithook(watch)
main()
"""
expect.set_options(timeout=60_000)


def start(folder):
    process = subprocess.Popen(
        [sys.executable, "-c", WATCHED, "ui", "--nobrowser"],
        env=os.environ | {"TMPDIR": str(folder)},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
    )
    url = re.search(r"http://\S+/", process.stdout.readline())[0]
    return SimpleNamespace(process=process, url=url, folder=folder)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = start(tmp_path_factory.mktemp("server"))
    yield server
    server.process.send_signal(signal.SIGTERM)
    assert server.process.communicate(timeout=60)[0] == ""
    assert server.process.returncode == 0
    assert [path for path in server.folder.rglob("*") if path.is_file()] == []


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        yield playwright.chromium.launch(executable_path=shutil.which(BROWSER), args=flags)


@pytest.fixture
def page(server, browser):
    page, asked, errors = browser.new_page(viewport={"width": 1366, "height": 900}), [], []
    page.set_default_timeout(60_000)
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    page.goto(server.url)
    yield page
    page.close()
    assert [url for url in asked if not url.startswith((server.url, "data:", "blob:"))] == []
    assert errors == []


class Tab:
    def __init__(self, page, name):
        page.get_by_role("tab", name=name).click()
        self.page, self.part = page, page.locator(f"#{name.lower()}")
        self.status = self.part.get_by_label("Status")
        self.command = self.part.locator(".command textarea")

    def button(self, name):
        return self.part.get_by_role("button", name=name, exact=True)

    def drop(self, *paths):
        self.part.locator("input[type=file]").first.set_input_files(paths)

    def says(self, pattern):
        expect(self.status).to_have_value(re.compile(pattern))

    def download(self, folder, button="Download"):
        with self.page.expect_download() as event:
            self.button(button).click()
        event.value.save_as(path := folder / event.value.suggested_filename)
        return path

    def on_screen(self, label):
        """The pixels of the 100% view."""
        expect(self.part.locator(".tags .name")).to_have_text(label)
        self.part.locator(".detail .after").evaluate("image => image.decode()")
        shot = self.part.locator(".detail").screenshot()
        return np.array(Image.open(io.BytesIO(shot)).convert("RGB"))

    def stroke(self, tool, *shares):
        self.part.get_by_label(tool, exact=True).check()
        box = self.part.locator(".sheet").bounding_box()
        for index, (across, down) in enumerate(shares):
            self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
            if index == 0:
                self.page.mouse.down()
        self.page.mouse.up()


@pytest.fixture
def rerun(cli, tmp_path, monkeypatch):
    """Runs the command that a tab shows, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run(tab):
        program, *arguments = shlex.split(tab.command.input_value())
        assert program == "denoisenet"
        cli(*arguments)
        return tmp_path / arguments[arguments.index("--output") + 1]

    return run


def test_a_deep_file_is_previewed_and_downloaded_as_the_command_makes_it(page, tmp_path, rerun):
    clean = sample(size=(160, 200), grey=True).astype(float) * 4 + 20_000
    noisy = (clean + np.random.default_rng(0).normal(0, 80, clean.shape)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "deep.tif", noisy, description="kept", metadata=None)
    tab = Tab(page, "Denoise")
    tab.drop(tmp_path / "deep.tif")
    full = tab.on_screen("Preview")
    assert full[40:, :80].std() > 40  # unstretched, it would be one grey
    tab.part.get_by_label("number input for Strength").fill("0.5")
    expect(tab.command).to_have_value(re.compile("--strength 0.5$"))
    preview = tab.on_screen("Preview")
    assert (preview[40:, :80] == full[40:, :80]).all()
    assert (preview[40:, 120:] != full[40:, 120:]).mean() > 0.5

    tab.button("Denoise").click()
    assert (tab.on_screen("After")[40:] == preview[40:]).all()
    result = tab.download(tmp_path / "downloads")
    assert result.name == "deep_denoised.tif"
    assert result.read_bytes() == rerun(tab).read_bytes()
    with tifffile.TiffFile(result) as file:
        assert (file.pages[0].description, file.pages[0].dtype) == ("kept", np.uint16)
        assert psnr(clean, file.asarray()) > psnr(clean, noisy) + 2

    colour = tab.part.get_by_label("number input for Colour strength")
    assert colour.is_enabled() == (describe("denoise").interface == "metered")
    if colour.is_enabled():
        colour.fill("2")
        expect(tab.command).to_have_value(re.compile("--strength 0.5 --colour_strength 2$"))
    tab.part.get_by_label("Model").click()
    page.get_by_role("option", name="thesis_relu").click()
    expect(tab.command).to_have_value(re.compile("--model thesis_relu$"))
    expect(colour).to_be_disabled()
    expect(tab.button("Download")).to_be_disabled()


def test_a_phone_shows_the_picked_place_pixel_for_pixel(page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 844})
    pixels = add_noise(np.tile(sample(size=100), (6, 20, 1)))
    tab = Tab(page, "Denoise")
    tab.drop(save(tmp_path / "wide.png", pixels))
    tab.on_screen("Preview")
    whole = tab.part.locator(".whole")
    box = whole.bounding_box()
    whole.click(position={"x": box["width"] - 3, "y": box["height"] - 3})
    expect(tab.part.locator(".frame")).to_have_attribute("style", re.compile(r"left: 8\d"))
    tab.part.get_by_label("Divider").fill("100")
    seen, width = tab.on_screen("Preview")[100:200, 50:200], round(box["width"])
    # The view may start between two rows of the screen.
    corners = (pixels[-512 + 100 - up :, -width + 50 :][:100, :150] for up in (0, 1))
    assert any((seen == corner).all() for corner in corners)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_several_files_come_as_a_zip_past_a_bad_one_and_names_stay_text(page, tmp_path, rerun):
    names = ["<img src=x class=named> $(a) 'b'.png", "-\N{SNOWMAN} #1 100%.jpg"]
    (bad := tmp_path / "bad <b class=named>.png").write_bytes(b"\x89PNG cut short")
    tab = Tab(page, "Denoise")
    tab.drop(bad)
    tab.says(r"^error: can't read bad <b class=named>\.png: .*$")
    expect(tab.button("Denoise")).to_be_disabled()

    good = [save(tmp_path / name, add_noise(sample())) for name in names]
    tab.drop(*good)
    tab.on_screen("Preview")
    tab.button("Denoise").click()
    with zipfile.ZipFile(tab.download(tmp_path / "downloads")) as archive:
        results = {name: archive.read(name) for name in archive.namelist()}
    tab.says("error: can't read bad")
    assert page.locator(".named").count() == 0
    assert sorted(results) == sorted(names)
    save(bad, sample())
    folder = rerun(tab)
    assert results == {name: (folder / name).read_bytes() for name in names}
    assert psnr(sample(), read(folder / names[0])) > 26


def test_found_marks_are_shown_erased_and_repaired(page, tmp_path, rerun):
    marked = read(shutil.copy(ROOT / "data/marked.png", tmp_path / "a #1 100%?.png"))
    tab = Tab(page, "Repair")
    tab.drop(tmp_path / "a #1 100%?.png")
    tab.says("Marks cover")
    tab.button("Repair").click()
    found = read(tab.download(tmp_path / "first", "Download the mask")) > 0
    repaired = read(tab.download(tmp_path / "first"))
    blind = rerun(tab)
    assert (repaired == read(blind)).all()
    assert (repaired[~found] == marked[~found]).all() and found.mean() > 0.005
    tinted = tab.part.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    assert ((read(urllib.request.urlopen(tinted))[..., 3] > 0) == found).all()

    blind.unlink()
    rows, columns = np.nonzero(found)
    row, column = rows[len(rows) // 2], columns[len(rows) // 2]
    tab.stroke("Erase", (column / found.shape[1], row / found.shape[0]))
    expect(tab.button("Download")).to_be_disabled()
    tab.button("Repair").click()
    mask = read(tab.download(tmp_path, "Download the mask")) > 0
    assert not mask[row, column] and 0 < (mask != found).sum() < 16**2
    repaired = read(tab.download(tmp_path / "second"))
    assert (repaired == read(rerun(tab))).all()
    assert (repaired[~mask] == marked[~mask]).all()


def test_the_brush_lines_up_on_a_large_rotated_photograph(page, tmp_path):
    upright = np.full((450, 3000, 3), 90, np.uint8)
    upright[220:230, 2100:2400] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(tmp_path / "turned.png", np.rot90(upright), exif=exif, compress_level=1)
    tab = Tab(page, "Repair")
    for kind in ("text", "scratches", "dust"):
        tab.part.get_by_label(kind).uncheck()
    tab.drop(path)
    tab.says("3000x450(.|\n)*No marks found")
    tab.stroke("Paint", (0.1, 0.8), (0.2, 0.8))
    tab.button("Undo").click()
    tab.stroke("Paint", (0.7, 0.5), (0.8, 0.5))
    tab.button("Repair").click()
    mask = read(tab.download(tmp_path, "Download the mask")) > 0
    assert np.argwhere(mask).mean(axis=0) == pytest.approx((225, 2250), abs=4)
    with Image.open(tab.download(tmp_path)) as result:
        assert (result.size, result.getexif()[0x0112]) == ((450, 3000), 6)
        repaired = np.array(ImageOps.exif_transpose(result))
    assert np.abs(repaired.astype(int) - 90).max() < 25
    assert (repaired[~mask] == 90).all()

    tab.part.get_by_label("Clear").click()
    tab.drop(save(tmp_path / "next.png", sample()))
    tab.says("next.png")
    expect(tab.part.locator(".detail")).to_be_hidden()
    expect(tab.button("Undo")).to_be_disabled()
    tab.button("Repair").click()
    tab.says("^error: choose a kind of mark")


def test_it_listens_on_loopback_and_serves_only_its_own_files(server, tmp_path):
    sockets = [s for s in psutil.net_connections() if s.pid == server.process.pid]
    assert [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN] == ["127.0.0.1"]
    client = httpx.Client(base_url=server.url, trust_env=False)
    (own,) = client.post("gradio_api/upload", files={"files": ("a.png", b"mine")}).json()
    assert client.get(f"gradio_api/file={own}").content == b"mine"
    (other := tmp_path / "other.png").write_bytes(b"not uploaded")
    roundabout = f"{own}/{os.path.relpath(other, own)}".replace("..", "%2E%2E")
    for path in (other, roundabout, "README.md", f"{server.url}config"):
        assert client.get(f"gradio_api/file={path}").text == "Forbidden"
    for header in ({"Host": "site.invalid"}, {"Origin": "http://site.invalid"}):
        assert client.get("config", headers=header).status_code == 403
