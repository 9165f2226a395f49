"""The execution provider's cache."""

import shlex
import sys
from pathlib import Path

import pytest
from commands import INGOT
from sessions import check, layer, layer_feeds, logged
from windows import run


@pytest.fixture
def compiler_calls(tmp_path, monkeypatch):
    """Gives the commands that the compiler has been run with since it was last called."""
    script, record = tmp_path / "ingot", tmp_path / "calls"
    script.write_text(f'#!/bin/sh\necho "$1" >>{shlex.quote(str(record))}\nexec {shlex.quote(str(INGOT))} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("INGOT_COMPILER", str(script))

    def calls():
        words = record.read_text().split() if record.exists() else []
        record.unlink(missing_ok=True)
        return words

    return calls


def use(cache, seed=0, **options):
    check(layer(seed), layer_feeds(), options={"cache_dir": cache, **options})


def test_models_that_differ_only_in_weights_share_a_cache(tmp_path, compiler_calls, capfd):
    for seed in 1, 2:
        use(tmp_path, seed)
        assert compiler_calls() == ["partition", "compile"]
        assert "compiled in" in logged(capfd)
    for seed in 1, 2:
        use(tmp_path, seed, threads=1)
        assert compiler_calls() == []
        assert "from the cache" in logged(capfd)
    assert (tmp_path / "provider-1").stat().st_mode & 0o777 == 0o700


def test_options_and_the_compiler_are_part_of_the_key(tmp_path, compiler_calls):
    use(tmp_path)
    compiler_calls()
    use(tmp_path, opt_level=2)
    assert compiler_calls() == ["compile"]
    with open(tmp_path / "ingot", "a") as script:
        script.write("# another release\n")
    use(tmp_path)
    assert compiler_calls() == ["partition", "compile"]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.so", lambda data: data[:-5000] + bytes([data[-5000] ^ 1]) + data[-4999:]),
        ("*.so", None),
        ("*.json", lambda data: data[:40]),
        ("checksums", lambda data: b""),
    ],
)
def test_damaged_entry_is_made_again(tmp_path, compiler_calls, pattern, damage):
    use(tmp_path)
    for file in list(tmp_path.rglob(pattern)):
        file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    compiler_calls()
    use(tmp_path)
    assert compiler_calls() != []
    use(tmp_path)
    assert compiler_calls() == []


def test_entries_used_longest_ago_go_past_the_limit(tmp_path, compiler_calls):
    use(tmp_path, 1)
    limit = int(2.5 * next(tmp_path.rglob("*.so")).stat().st_size)
    for seed in 2, 1, 3:
        use(tmp_path, seed, cache_limit=limit)
    assert sum(file.stat().st_size for file in tmp_path.glob("provider-1/*/*")) <= limit
    compiler_calls()
    use(tmp_path, 1)
    assert compiler_calls() == []
    use(tmp_path, 2)
    assert "compile" in compiler_calls()


def test_cache_that_cannot_be_written_only_costs_time(tmp_path, capfd):
    (tmp_path / "file").touch()
    use(tmp_path / "file" / "cache")
    assert "nothing is kept for the next session" in logged(capfd)


def test_cache_that_others_can_write_to_is_not_used(tmp_path, compiler_calls, capfd):
    use(tmp_path)
    (tmp_path / "provider-1").chmod(0o777)
    compiler_calls()
    use(tmp_path)
    assert compiler_calls() == ["partition", "compile"]
    assert "is not this user's alone" in logged(capfd)


def test_processes_fill_one_cache_at_once(tmp_path, compiler_calls):
    program = "import sys, test_provider_cache as test; test.use(sys.argv[1])"
    command = shlex.join([sys.executable, "-c", program, str(tmp_path)])
    run("bash", "-c", f"{command} & {command} && wait $!", cwd=Path(__file__).parent)
    assert len(list((tmp_path / "provider-1").iterdir())) == 2
    compiler_calls()
    use(tmp_path)
    assert compiler_calls() == []
