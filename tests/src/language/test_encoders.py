"""Models with an encoder: one for text, and one with Whisper's conventions."""

import functools

import graphs
import ingot
import language_models as models
import numpy as np
import pytest
import tokenizers
import transformers
from language_models import END, HEAD, SHARED_HEADS, START, WIDTH, Network

CROSS = ("0.encoder.key", "0.encoder.value")


def text_encoder():
    net = Network()
    mask = net.op("Cast", net.input("attention_mask", ["batch", "count"], np.int64), to=1)
    x = net.op("Mul", net.embedded(260), net.op("Unsqueeze", mask, [2]))
    net.output("last_hidden_state", net.feed_forward(net.op("CumSum", x, 1)))
    return net.model()


def text_decoder(is_first):
    """It sees all that the encoder made, and the sum of its own tokens."""
    net = Network()
    x = net.embedded(260, ["batch", 1])
    own = net.cached("0.decoder.key", net.shared_heads(x))
    mask = net.op("Cast", net.input("encoder_attention_mask", ["batch", "source"], np.int64), to=1)
    x = net.attend(x, own, own)
    x = net.attend(x, *CROSS, net.op("Log", mask))
    net.output("logits", net.project(net.feed_forward(x), WIDTH, 260))
    later, net.nodes = net.nodes, []
    for seed, name in enumerate(CROSS):
        if is_first:
            hidden = "encoder_hidden_states" if seed else net.input("encoder_hidden_states", ["batch", "source", WIDTH])
            rows = net.op(
                "MatMul", hidden, graphs.random(WIDTH, SHARED_HEADS * HEAD, seed=seed) / 8, to_name=f"a{seed}"
            )
            rows = net.op("Reshape", rows, np.int64([0, 0, SHARED_HEADS, HEAD]), to_name=f"b{seed}")
            net.output(f"present.{name}", net.op("Transpose", rows, perm=[0, 2, 1, 3], to_name=name))
        else:
            net.op(
                "Identity", net.input(f"past_key_values.{name}", ["batch", SHARED_HEADS, "source", HEAD]), to_name=name
            )
    net.nodes += later
    return net.model()


def greedy_search(ids, count):
    row, first = np.int64([ids]), text_decoder(True)
    [hidden] = graphs.reference(text_encoder(), {"input_ids": row, "attention_mask": np.ones_like(row)})
    feeds = {"encoder_hidden_states": hidden, "encoder_attention_mask": np.ones_like(row)}
    past, tokens = np.zeros((1, SHARED_HEADS, 0, HEAD), np.float32), [START]
    while len(tokens) <= count and tokens[-1] != END:
        step = {"input_ids": np.int64([tokens[-1:]]), "past_key_values.0.decoder.key": past}
        past, logits, *_ = graphs.reference(first, feeds | step)
        tokens.append(int(logits.argmax()))
    return [token for token in tokens[1:] if token != END]


@pytest.mark.parametrize("is_merged", [True, False])
def test_an_encoder_and_a_decoder_answer_as_a_greedy_search(tmp_path, is_merged):
    first, later = text_decoder(True), text_decoder(False)
    files = {"decoder_model.onnx": first, "decoder_with_past_model.onnx": later}
    files = {"decoder_model_merged.onnx": models.merged(later, first)} if is_merged else files
    tokenizer = models.byte_tokenizer()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("$A <|end|>", special_tokens=[("<|end|>", END)])
    folder = models.save(
        tmp_path, files | {"encoder_model.onnx": text_encoder()}, tokenizer, None, decoder_start_token_id=START
    )
    library = graphs.build(folder, embed_limit=0 if is_merged else None)
    model = ingot.load_language_model(library, threads=2)
    with pytest.raises(ingot.Error, match="generate first"):
        model.session().append([1])
    for prompt in "Translate this", "", "Something longer. " * 20:
        list(answer := model.generate(prompt, max_tokens=10))
        assert answer.tokens == greedy_search([*prompt.encode(), END], 10) != []
    with pytest.raises(ingot.Error, match="the encoder takes 600 tokens"):
        list(model.generate("a" * 600))
    with pytest.raises(ingot.Error, match="no chat template"):
        model.chat_prompt([{"role": "user", "content": "Hello"}])


@functools.cache
def whisper():
    return graphs.build(models.whisper_folder())


def test_speech_in_one_window_and_in_several():
    samples = np.sin(np.arange(16_000) ** 1.3 / 40).astype(np.float32) + graphs.random(16_000) / 100
    extractor = transformers.WhisperFeatureExtractor(chunk_length=1)
    [spectrum] = ingot.load(whisper(), model="model_encoder").run({"samples": samples[None]})
    wanted = extractor(samples, sampling_rate=16_000, return_tensors="np").input_features
    np.testing.assert_allclose(spectrum.transpose(0, 2, 1), wanted, atol=1e-3)

    model = ingot.load_language_model(whisper())
    assert [model.transcribe(samples[:999]), model.transcribe(samples, "de")] == ["ok", "oh"]
    assert [model.transcribe(np.zeros(count, np.float32)) for count in (0, 9)] == ["", "oh"]
    # Each window moves on by its one whole segment, of 0.4 seconds.
    assert model.transcribe(np.tile(samples, 2)) == "ab" * 5
    for words, call in [
        ("the language 'xx'", lambda: model.transcribe(samples, "xx")),
        ("sample 1 is not finite", lambda: model.transcribe([0.0, np.inf])),
        ("one channel of floats", lambda: model.transcribe(np.zeros(9, np.int16))),
        ("takes speech", lambda: list(model.generate("a"))),
    ]:
        with pytest.raises(ingot.Error, match=words):
            call()
