"""A .wasm library and the page of `ingot demo` in Chromium."""

import shutil

import graphs
import numpy as np
import onnx
import pytest
from browser import ISOLATION, Browser, serving
from commands import DIGITS, SEVEN, command, refusal, report, seven
from javascript import FEEDS, network, network_library
from PIL import Image

NO_WORKERS = {**ISOLATION, "Content-Security-Policy": "worker-src 'none'"}


@pytest.fixture(scope="module")
def browser():
    started = Browser()
    yield started
    started.close()


@pytest.fixture
def site(tmp_path):
    return shutil.copytree(network_library().parent, tmp_path / "site")


@pytest.mark.parametrize(("headers", "threads"), [({}, 1), (ISOLATION, 3), (NO_WORKERS, 1)])
def test_a_page_has_threads_where_it_may(browser, site, headers, threads):
    body = """const results = [];
        for (const options of [{ threads: 3 }, { threads: 1 }, { threads: 3, instructionSet: "baseline" }]) {
          const model = await create(options);
          const runs = await Promise.all(Array.from({ length: 10 }, () => model.run(feeds)));
          results.push([[model.threads, model.instructionSet], runs[9]]);
          model.destroy();
        }
        return results;"""
    with serving(site, headers) as address:
        browser.open(address)
        facts, outputs = zip(*browser.run("/net.mjs", body, feeds=FEEDS), strict=True)
    assert facts == ([threads, "relaxed"], [1, "relaxed"], [threads, "baseline"])
    graphs.assert_same(outputs[0], outputs[1], 0)
    for each in outputs:
        graphs.assert_same(each, graphs.reference(network(), FEEDS))


def test_a_worker_runs_it_with_threads_of_its_own(browser, site):
    (site / "worker.mjs").write_text("""import { create } from "./net.mjs";
        onmessage = async ({ data }) => {
          const model = await create({ threads: 2 });
          postMessage([model.threads, await model.run(data)]);
        };""")
    body = """const worker = new Worker("/worker.mjs", { type: "module" });
        worker.postMessage(feeds);
        return new Promise((done) => (worker.onmessage = ({ data }) => done(data)));"""
    with serving(site, ISOLATION) as address:
        browser.open(address)
        threads, outputs = browser.run("/net.mjs", body, feeds=FEEDS)
    assert threads == 2
    graphs.assert_same(outputs, graphs.reference(network(), FEEDS))


def drop(browser, file):
    """The page's title, status and rows, once it has dealt with the file."""
    return browser.evaluate(f"""(async () => {{
        const dataTransfer = new DataTransfer();
        const bytes = new Uint8Array({list(file.read_bytes())});
        dataTransfer.items.add(new File([bytes], "{file.name}"));
        document.body.dispatchEvent(new DragEvent("drop", {{ dataTransfer, bubbles: true }}));
        const status = document.querySelector("#status");
        while (!status.textContent.includes("{file.name}") && !status.matches(".fault")) {{
          await new Promise((later) => setTimeout(later, 20));
        }}
        const rows = [...document.querySelectorAll("li span")].map((span) => span.textContent);
        return [document.title, status.textContent, rows];
    }})()""")


def test_the_demo_names_the_class_of_a_dropped_picture(browser, tmp_path):
    name = "<!--<script>&amp;"
    shutil.copy(DIGITS, tmp_path / f"{name}.onnx")
    (tmp_path / "labels.txt").write_text("".join(f"<i>{digit}</i>\n" for digit in range(10)))
    flags = ("-o", tmp_path / "site", "--labels", tmp_path / "labels.txt", "--cpu=baseline")
    files = report("demo", tmp_path / f"{name}.onnx", *flags)["files"]
    assert sorted(file["path"] for file in files) == sorted(map(str, (tmp_path / "site").iterdir()))
    with serving(tmp_path / "site", {}) as address:
        browser.open(address)
        title, status, rows = drop(browser, SEVEN.with_suffix(".png"))
        assert drop(browser, tmp_path / "labels.txt")[1] == "This browser cannot read labels.txt as a picture."
    [shares] = graphs.reference(onnx.load(DIGITS), {"image": seven()})
    assert (title, rows[:2], len(rows)) == (name, ["<i>7</i>", f"{shares[0, 7]:.1%}"], 10)
    assert status.endswith("ms on one thread")


def test_the_demo_draws_a_models_own_boxes_where_they_lie_in_the_picture(browser, tmp_path):
    found = {"boxes": np.float32([[20, 30, 60, 45]]), "scores": np.float32([0.5]), "labels": np.int64([2])}
    nodes = [graphs.node("Identity", f"{name}_", name) for name in found]
    constants = {f"{name}_": array for name, array in found.items()}
    source = graphs.model(nodes, [graphs.value("image", [3, 80, 80])], " ".join(found), constants)
    onnx.save(source, tmp_path / "detector.onnx")
    Image.new("RGBA", (200, 100)).save(tmp_path / "clear.png")
    flags = ("--fit=letterbox", "--background=1,2,3", "--cpu=baseline")
    command("demo", tmp_path / "detector.onnx", "-o", tmp_path / "new" / "site", *flags)
    with serving(tmp_path / "new" / "site", ISOLATION) as address:
        browser.open(address)
        assert drop(browser, tmp_path / "clear.png")[2] == ["class 2", "50.0%"]
        # The picture lies at 0.4 of its size from row 20 on, and is shown at 4.5 times its size.
        is_ground = browser.evaluate("""[[225, 200], [675, 200], [500, 281], [500, 200], [500, 300]].map(([x, y]) =>
            `${document.querySelector("canvas").getContext("2d").getImageData(x, y, 1, 1).data}` === "1,2,3,255")""")
    assert is_ground == [False, False, False, True, True]


def test_the_demo_refuses_what_it_cannot_show_and_leaves_nothing(tmp_path):
    onnx.save(network(), tmp_path / "two.onnx")
    assert "only a picture to give" in refusal("demo", tmp_path / "two.onnx", "-o", tmp_path / "site")
    assert "--cpu" in refusal("demo", DIGITS, "-o", tmp_path / "site", "--cpu=avx2", status=2)
    assert not (tmp_path / "site").exists()
    (tmp_path / "index.html").write_text("mine")
    assert "is not part of a page that Ingot made" in refusal("demo", DIGITS, "-o", tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["index.html", "two.onnx"]
