"""Language models in Node."""

import functools

import graphs
import language_models as models
import numpy as np
from javascript import assert_messages, build, in_node

GREETING = "Hi 🦆é!"
COLLECT = """const pieces = async (answer) => {
      const all = [];
      for await (const piece of answer) all.push(piece);
      return all;
    };
    const model = await create({ threads: 2 });
"""


@functools.cache
def table():
    """After ">" it spells some letters, and after "x" it never stops. "?" draws a digit."""
    logits = models.chain_table([models.ASSISTANT, *GREETING.encode()], b">abcdef", b"xyx")
    logits[ord("?"), list(b"0123456789")] = 0
    return logits


@functools.cache
def library():
    files = {"model.onnx": models.chain_decoder(table())}
    return build(models.save(graphs.new_folder(), files, max_position_embeddings=60))


def test_answers_stream_and_end():
    body = """const ask = async (answer) => [await pieces(answer), answer.ending, answer.tokens];
        const options = [{}, { maxTokens: 2 }, { stop: "cde" }, { stopTokens: [100] }];
        return Promise.all([ask(model.chat([{ role: "user", content: "" }])),
                            ...options.map((how) => ask(model.generate(">", how)))]);"""
    chat, *others = in_node(library(), COLLECT + body)
    assert chat == [list(GREETING), "stop_token", list(GREETING.encode())]
    wanted = [("abcdef", "stop_token"), ("ab", "max_tokens"), ("ab", "stop_string"), ("abc", "stop_token")]
    assert [("".join(pieces), ending) for pieces, ending, _ in others] == wanted


def test_an_answer_that_is_left_stops_and_one_that_is_dropped_frees_the_session():
    body = """const left = model.generate("x");
        let encoded;
        for await (const piece of left) {
          encoded = model.encode(piece);
          break;
        }
        await model.generate("x", { maxTokens: 9 }).next();
        const later = await pieces(model.generate(">"));
        const cut = model.generate("x");
        await cut.next();
        model.destroy();
        return [left.ending, left.tokens.length, encoded, later.join(""), await failure(() => pieces(cut))];"""
    ending, count, *rest = in_node(library(), COLLECT + body)
    assert (ending, count <= 2) == ("closed", True)
    assert rest == [[ord("y")], "abcdef", "the model is destroyed; create it again"]


def test_tokens_logits_and_sampling():
    body = """const draw = async (how) => (await pieces(model.generate("?", { temperature: 1, ...how })))[0];
        const seeds = Array.from({ length: 12 }, (_, seed) => seed);
        const draws = (how) => Promise.all(seeds.map((seed) => draw({ seed, ...how })));
        const logits = await model.append(model.encode("<|user|>a"));
        await model.rewind(1);
        return [{ data: logits, shape: [model.vocabularySize], dtype: "float32" }, model.contextLength,
                model.decode([257, 97]), model.chatPrompt([{ role: "user", content: "é" }]),
                await draws(), await draws()];"""
    logits, context, decoded, prompt, first, again = in_node(library(), COLLECT + body)
    np.testing.assert_array_equal(logits, table()[ord("a")])
    assert (context, decoded, prompt) == (60, "<|user|>a", "<|user|>é<|end|><|assistant|>")
    assert first == again and len(set(first)) > 3 and set(first) <= set("0123456789")


def test_mistakes():
    mistakes = {
        "model.append([999])": "no token 999",
        "pieces(model.generate('x'))": "the context is full",
        "pieces(model.generate(''))": "the prompt has no token",
        "pieces(model.generate(1))": "the prompt must be a string",
        "pieces(model.generate('>', { max_tokens: 1 }))": "unknown option 'max_tokens'",
        "pieces(model.generate('>', { temperature: -1 }))": "temperature must be a number from 0",
        "pieces(model.generate('>', { topP: 2 }))": "top_p must be a number from 0 to 1",
        "pieces(model.generate('>', { minP: 2 }))": "min_p must be a number from 0 to 1",
        "pieces(model.generate('>', { repetitionPenalty: -1 }))": "repetition_penalty must be",
        "pieces(model.chat([{ role: 'user' }]))": "messages must be an array such as",
        "model.decode([-1])": "a token must be a whole number",
        "model.rewind(99)": "cannot keep 99 tokens",
        "model.transcribe(new Float32Array(9))": "takes text, not speech",
    }
    body = f"return Promise.all([{', '.join(f'failure(() => {call})' for call in mistakes)}]);"
    assert_messages(in_node(library(), COLLECT + body), mistakes.values())


def test_speech():
    samples = np.sin(np.arange(999) ** 1.3 / 40).astype(np.float32)
    body = "return [await model.transcribe(samples.data), await model.transcribe(samples.data, { language: 'de' })];"
    assert in_node(build(models.whisper_folder()), COLLECT + body, samples=samples) == ["ok", "oh"]
