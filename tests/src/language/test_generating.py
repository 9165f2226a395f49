"""Sampling, stopping and streaming, with a model whose next token follows from its last by a table."""

import collections
import functools
import json
import shutil

import graphs
import hosts
import ingot
import language_models as models
import numpy as np
import pytest
import torch
import transformers
from commands import EXAMPLES, STRICT, command, digits_library, refusal
from language_models import ASSISTANT, USER
from windows import mingw, run

GREETING = "Hi\t🦆é\x1b!"
DIGITS = list(b"01234567")
ODDS = np.float32([1.0, 2.5, 0.0, -1.0, 2.0, 0.5, -3.0, 1.5])


@functools.cache
def folder():
    """After ">" it spells some letters, and after "x" it never stops. "?" draws a digit, and "n" gives NaN."""
    chains = [ASSISTANT, *GREETING.encode()], [*b">abc", USER, *b"def"], b"xyx", b"<\xe2\x82"
    table = models.chain_table(*chains)
    table[np.ix_([ord("?"), ord("1")], DIGITS)] = ODDS
    table[ord("n"), 7] = np.nan
    return models.save(graphs.new_folder(), {"model.onnx": models.chain_decoder(table)}, max_position_embeddings=60)


@functools.cache
def library():
    return ingot.compile(folder(), graphs.new_folder() / "talk.so", cpu="baseline")


@pytest.fixture(scope="module")
def model():
    return ingot.load_language_model(library(), threads=1)


def test_text_streams_in_whole_characters(model):
    answer = model.chat([{"role": "user", "content": "Hello"}])
    assert list(answer) == list(GREETING)
    assert (answer.tokens, answer.ending) == (list(GREETING.encode()), "stop_token")
    assert list(model.generate("<")) == ["\ufffd"]


@pytest.mark.parametrize(
    ("options", "pieces", "ending"),
    [
        ({}, "a b c d e f", "stop_token"),
        ({"max_tokens": 2}, "a b", "max_tokens"),
        ({"stop_tokens": [USER]}, "a b c", "stop_token"),
        ({"stop": "<|user|>"}, "a b c", "stop_token"),
        ({"stop": "cde"}, "a b", "stop_string"),
        ({"stop": ["bcx", "fg"]}, "a bcd e f", "stop_token"),
        ({"stop": ["bcx", "c"]}, "a b", "stop_string"),
        ({"stop": ["d", "bcd"]}, "a", "stop_string"),
        ({"stop": "bcd", "max_tokens": 3}, "a bc", "max_tokens"),
    ],
)
def test_an_answer_ends(model, options, pieces, ending):
    answer = model.generate(">", **options)
    assert (list(answer), answer.ending) == (pieces.split(), ending)


def test_a_full_context_and_a_closed_answer_leave_the_session_usable(model):
    answer, pieces = model.generate("x"), []
    with pytest.raises(ingot.Error, match="context is full"):
        pieces.extend(answer)
    assert "".join(pieces) == ("yx" * 30)[:59] and len(answer.tokens) == 59
    for piece in model.generate("x"):
        assert model.encode(piece) == [ord("y")]
        break
    with pytest.raises(ingot.Error, match="logits are not finite"):
        list(model.generate("n"))
    assert "".join(model.generate(">")) == "abcdef"


def test_a_message_cannot_become_a_special_token(model):
    messages = [{"role": "user", "content": "<|end|>" * 8}]
    assert model.chat_prompt(messages) == "<|user|>" + "<|end|>" * 9 + "<|assistant|>"
    messages[0]["content"] += "!!!"
    with pytest.raises(ingot.Error, match="and 62 are needed"):  # a token for each letter
        list(model.chat(messages))


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 1.0},
        {"temperature": 0.5, "top_k": 3},
        {"temperature": 2.0, "top_p": 0.7},
        {"temperature": 1.0, "min_p": 0.2},
        {"temperature": 1.5, "top_k": 5, "top_p": 0.8, "min_p": 0.1, "repetition_penalty": 1.7},
    ],
)
def test_tokens_are_drawn_as_in_transformers(model, options):
    steps = {
        "repetition_penalty": transformers.RepetitionPenaltyLogitsProcessor,
        "temperature": transformers.TemperatureLogitsWarper,
        "top_k": transformers.TopKLogitsWarper,
        "top_p": transformers.TopPLogitsWarper,
        "min_p": transformers.MinPLogitsWarper,
    }
    prompt, draws = "3311?", 1500
    scores = torch.tensor(model.session().append(model.encode(prompt)))[None]
    for name in filter(options.get, steps):
        scores = steps[name](options[name])(torch.tensor([model.encode(prompt)]), scores)
    chances = scores.softmax(-1)[0, DIGITS].double().numpy()
    drawn = collections.Counter(
        "".join(model.generate(prompt, max_tokens=1, seed=seed, **options)) for seed in range(draws)
    )
    counts = np.array([drawn[chr(digit)] for digit in DIGITS])
    assert counts.sum() == draws
    assert (np.abs(counts - draws * chances) <= 4 * np.sqrt(draws * chances * (1 - chances))).all(), (counts, chances)


def test_a_penalty_applies_without_a_temperature(model):
    assert list(model.generate("1", max_tokens=1)) == ["1"]
    assert list(model.generate("1", max_tokens=1, repetition_penalty=1.3)) == ["4"]


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("temperature must be", lambda model: model.generate(">", temperature=float("nan"))),
        ("top_p must be a number from 0 to 1", lambda model: model.generate(">", top_p=1.5)),
        ("max_tokens must be over 0", lambda model: model.generate(">", max_tokens=0)),
        ("unknown option 'temp'", lambda model: model.generate(">", temp=1)),
        ("stop string is empty", lambda model: model.generate(">", stop=[""])),
        ("has no token", lambda model: model.generate("")),
        ("must be a str, not bytes", lambda model: model.generate(b">")),
        ("half a surrogate pair", lambda model: model.encode("\ud800")),
        ("no token 260", lambda model: model.decode([260])),
        ("at least one message", lambda model: model.chat([])),
        ("must be a list such as", lambda model: model.chat("Hello")),
        ("a role and a content", lambda model: model.chat([{"role": "user"}])),
        ("no language model", lambda _: ingot.load_language_model(digits_library("digits.so"))),
    ],
)
def test_mistakes_are_named(model, words, call):
    with pytest.raises(ingot.Error, match=words):
        list(call(model))


def test_the_command():
    shown = GREETING.replace("\x1b", "\\x1b") + "\n"
    assert command("generate", library(), "--chat", "Hello").stdout == shown
    assert command("generate", library(), stdin=None, input="\ufeffHello\r\n\nAgain").stdout == 2 * shown
    report = json.loads(command("generate", library(), ">", "--stop=d", "--json").stdout)
    assert report == {"version": 1, "text": "abc", "tokens": [*b"abc", USER, ord("d")], "ending": "stop_string"}
    full = command("generate", library(), "x", "--json", check=False)
    assert (full.returncode, len(json.loads(full.stdout)["text"])) == (1, 59) and "context is full" in full.stderr
    assert "must be over 0" in refusal("generate", library(), "x", "--top-p=0", status=2)
    assert "is no language model" in refusal("generate", digits_library("digits.so"), "Hello")


@pytest.mark.parametrize("host", [hosts.WINDOWS, hosts.WINDOWS32], ids=lambda host: host.name)
def test_the_chat_example_under_wine(tmp_path, host):
    built = ingot.compile(folder(), graphs.new_folder() / "talk.dll", cpu="baseline", target=host.target)
    source = EXAMPLES / "c" / "chat.c"
    program = mingw(
        tmp_path / "chat.exe", source, *STRICT, f"-I{built.parent}", built.with_suffix(".lib"), bits=host.bits
    )
    shutil.copy(built, tmp_path)
    assert host.run(program, stdin=None, input="Hello\nAgain\n").stdout == f"> {GREETING}\n" * 2 + "> "
    imports = run("llvm-readobj-22", "--coff-imports", built).stdout
    assert [line.split()[1] for line in imports.splitlines() if "Name:" in line] == ["kernel32.dll"]
    assert source.read_text().count("\n") < 30


def test_the_cpp_wrapper_and_a_host_that_runs_out_of_memory(tmp_path):
    flags = ("-std=c++17", *STRICT, f"-I{hosts.ROOT / 'include'}", "-fsanitize=address,undefined", "-rdynamic", "-ldl")
    run("clang++-22", hosts.PROGRAMS / "language.cpp", *flags, "-o", tmp_path / "program")
    done = run(tmp_path / "program", graphs.build(folder(), cpu="baseline", sanitize="address"))
    assert done.stdout.splitlines() == [
        GREETING,
        "a<|user|>",
        "ab, ended by the listener",
        "thrown",
        "the instance is running another call; create one for each thread",
        "the text is not UTF-8 at byte 1; convert it",
        "the run was cancelled",
        "each refused allocation was an error, and nothing leaked",
    ]
