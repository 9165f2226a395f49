"""Products whose small results count beside large terms keep float32 under every lossy option."""

import gpus
import ingot
import language_models
import numpy as np
import pytest
import transformers
from graphs import assert_same, build, model, new_folder, node, random, reference

LOSSY = [{"precision": "int16"}, {"precision": "bf16"}, {"weights": "int8"}]


def machines():
    """Two clusters lie far from their mean, so a distance is the small difference of large products. The coefficients
    of each add up to nothing, as they nearly do after training, so a score is such a difference too."""
    vectors = np.float32([[1], [-1]] * 40) + random(80, 32) / 10
    feeds = {"x": vectors[:50] + random(50, 32) / 10}
    given = {"domain": "ai.onnx.ml", "n_supports": 80, "support_vectors": vectors.ravel().tolist(), "rho": [0.0]}
    given |= {"coefficients": [1.0, 1.0, -1.0, -1.0] * 20, "kernel_params": [1.0, 0.0, 2.0]}
    nodes = [node("SVMRegressor", "x", kind, kernel_type=kind, **given) for kind in ("RBF", "LINEAR", "POLY")]
    source = model(nodes, feeds, "RBF LINEAR POLY")
    source.opset_import.add(domain="ai.onnx.ml", version=1)
    return source, feeds


@pytest.mark.parametrize("options", LOSSY, ids=str)
def test_support_vector_machines(options):
    source, feeds = machines()
    assert_same(ingot.load(build(source, **options)).run(feeds), reference(source, feeds), 1e-4)


def test_support_vector_machines_stay_off_the_tensor_cores():
    source, feeds = machines()
    [got] = gpus.run_on_stand_in(build(source, "baseline", device="cuda", exact=True, precision="tf32"), feeds)
    assert_same(got, reference(source, feeds), 1e-4)


def test_support_vector_machines_are_not_quantized():
    source, feeds = machines()
    np.savez((samples := new_folder()) / "first.npz", **feeds)
    np.savez(samples / "second.npz", x=-feeds["x"])
    with pytest.warns(UserWarning, match="no layer that would gain from bytes"):
        library = build(source, quantize="int8", samples=samples, max_error=np.inf)
    assert_same(ingot.load(library).run(feeds), reference(source, feeds), 1e-4)


@pytest.mark.parametrize("options", LOSSY, ids=str)
def test_quiet_bands_of_speech(options):
    samples = np.sin(np.arange(16_000) / 7).astype(np.float32) + random(16_000) / 100
    extractor = transformers.WhisperFeatureExtractor(chunk_length=1)
    library = build(language_models.whisper_folder(), **options)
    [spectrum] = ingot.load(library, model="model_encoder").run({"samples": samples[None]})
    wanted = extractor(samples, sampling_rate=16_000, return_tensors="np").input_features
    np.testing.assert_allclose(spectrum.transpose(0, 2, 1), wanted, atol=1e-3)
