"""The provider gives no stale or other answer than ONNX Runtime's, leaks no model, and can be stopped."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import ingot
import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import assert_same, graph, model, new_folder, node, reference, value, whole
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from sample_models import FOR_EVER, counting, counting_feeds
from sessions import check, layer, layer_feeds, logged, saved, session
from test_provider_contexts import make_context


def save_with_data(source, folder):
    (folder / "weights").unlink(missing_ok=True)
    onnx.save(source, folder / "model.onnx", save_as_external_data=True, location="weights")
    return folder / "model.onnx"


def test_so_folder_is_refused_once_the_external_data_has_changed(tmp_path, capfd):
    path = save_with_data(layer(1), tmp_path)
    ingot.compile(path, tmp_path / "layer.so", cpu="native")
    graph_bytes, options = path.read_bytes(), {"so_folder": tmp_path}
    assert_same(session(path, options).run(None, layer_feeds()), reference(layer(1), layer_feeds()))
    assert "from so_folder" in logged(capfd)
    assert save_with_data(layer(2), tmp_path).read_bytes() == graph_bytes
    with pytest.raises(Fail, match=r"weights with another hash than those in '.*weights'"):
        session(path, options)


def test_so_folder_is_not_taken_on_trust_for_a_model_given_as_bytes(tmp_path, capfd):
    ingot.compile(layer(1), tmp_path / "layer.so", cpu="native")
    check(layer(2), layer_feeds(), options={"so_folder": tmp_path})
    assert "so_folder is not used" in logged(capfd)


SECRET = np.full(4, 0.12345, np.float32)  # however the weights are packed


def secret_model():
    source = layer()
    source.graph.initializer[0].raw_data = np.resize(SECRET, (32, 48)).tobytes()
    return source


@pytest.fixture(scope="module")
def shared_cache():
    return new_folder()


@pytest.mark.parametrize("kind", ["compiled", "with a data folder", "context", "so_folder", "refused"])
def test_a_model_given_as_bytes_leaves_nothing_on_the_disk(kind, tmp_path, monkeypatch, shared_cache):
    source, options, config = secret_model(), {"cache_dir": ""}, {}
    if kind == "context":
        source = onnx.load(make_context(source, embedded=True))
    elif kind == "so_folder":
        options |= {"so_folder": ingot.compile(source, tmp_path / "a.so", cpu="native").parent, "check_hash": False}
    elif kind == "with a data folder":
        config = {"session.model_external_initializers_file_folder_path": tmp_path}
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("INGOT_CACHE_DIR", str(shared_cache))
    monkeypatch.setenv("TMPDIR", str(temporary))
    if kind == "refused":
        with pytest.raises(Fail, match="not a tuning record"):
            session(source, options | {"tuning_file_path": __file__})
    else:
        made = session(source, options, config)
        with ThreadPoolExecutor(3) as pool:  # which takes more instances of the library
            for got in pool.map(lambda _: made.run(None, layer_feeds(999)), range(30)):
                assert_same(got, reference(secret_model(), layer_feeds(999)))
    assert os.listdir(temporary) == []
    assert not [file for file in shared_cache.rglob("*") if file.is_file() and SECRET.tobytes() in file.read_bytes()]


def test_a_model_given_as_a_file_is_cached_by_default(tmp_path, monkeypatch, shared_cache):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(shutil.copytree(shared_cache, tmp_path / "cache")))
    session(saved(secret_model(), tmp_path), {"cache_dir": ""})
    [library] = tmp_path.glob("cache/provider-1/*/*.so")
    assert SECRET.tobytes() in library.read_bytes()


def test_random_numbers_are_onnx_runtimes_own(capfd):
    ports = [value("i", [], np.int64), value("go", [], bool)]
    body = graph(
        [node("RandomUniform", "", "step", shape=[4], seed=3.0), node("Identity", "go", "on")], ports, "on step"
    )
    nodes = [
        node("Neg", "x", "negative"),
        node("RandomNormalLike", "negative", "normal", seed=1.0),
        node("Dropout", "negative half training", "dropped", seed=2),
        node("Loop", ["count", ""], "steps", body=body),
        node("Multinomial", "negative", "classes", seed=4.0, sample_size=9),
        node("Dropout", "negative half no", "same mask"),
    ]
    given = {"x": whole(4, 8), "training": np.array(True), "count": np.array(3)}
    constants = {"half": np.float32(0.5), "no": np.array(False)}
    source = model(nodes, given, "normal dropped steps classes same mask", constants)
    ours, theirs = session(source, alone=False), onnxruntime.InferenceSession(source.SerializeToString())
    for _ in range(2):
        assert_same(ours.run(None, given), theirs.run(None, given))
    assert "Ingot takes 2 of 6 nodes" in logged(capfd)


def test_terminate_stops_a_loop_and_only_its_own_run():
    made, stopped, other = session(counting()), onnxruntime.RunOptions(), onnxruntime.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        bystander = pool.submit(made.run, None, counting_feeds(FOR_EVER), other)
        threading.Timer(0.2, setattr, (stopped, "terminate", True)).start()
        try:
            with pytest.raises(Fail, match="terminate flag"):
                made.run(None, counting_feeds(FOR_EVER), stopped)
            assert (made.run(None, counting_feeds(3))[0] == 3).all()
            assert not bystander.done()
        finally:
            other.terminate = True
        assert "terminate flag" in str(bystander.exception())


def test_a_squeeze_without_axes_follows_the_sizes_of_each_run():
    nodes = [node("Neg", "x", "negative"), node("Squeeze", "negative", "squeezed"), node("Abs", "squeezed", "y")]
    check(model(nodes, [value("x", ["rows", 3])], "y"), {"x": whole(1, 3)}, {"x": whole(2, 3)}, alone=False)


def test_inputs_with_one_name_for_a_size_may_differ_in_it():
    nodes = [node("Concat", "a b", "joined", axis=0), node("Neg", "joined", "y")]
    check(model(nodes, [value("a", ["n"]), value("b", ["n"])], "y"), {"a": whole(2), "b": whole(5)})


def test_a_slice_back_to_the_largest_end_reverses_the_axis():
    bounds = {name: np.array([bound]) for name, bound in {"start": -1, "end": 2**63 - 1, "axis": 0, "step": -1}.items()}
    made = check(
        model([node("Slice", "x start end axis step", "y")], [value("x", ["n"])], "y", bounds), {"x": whole(4)}
    )
    assert made.run(None, {"x": np.float32([1, 2])})[0].tolist() == [2, 1]
