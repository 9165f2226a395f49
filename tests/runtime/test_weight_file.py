"""Weights that an image cannot hold. A limit of zero stands in for two gigabytes."""

import shutil

import ingot
import pytest
from hosts import LINUX, WINDOWS, WINDOWS32, product_library

APART = ("--embed-limit", "0")


def copy(host, folder, scale=1):
    """The library and its weight file."""
    library = product_library(host.target, host.extension, scale, *APART)
    shutil.copytree(library.parent, folder, dirs_exist_ok=True)
    return folder / library.name, folder / f"{library.name}.weights"


@pytest.mark.parametrize("host", [LINUX, WINDOWS, WINDOWS32], ids=lambda host: host.name)
def test_the_file_is_found_beside_a_moved_library_or_where_a_setting_says(host, tmp_path):
    library, weights = copy(host, tmp_path / "new place")
    assert weights.read_bytes()[4096:8192] not in library.read_bytes()
    assert ingot.inspect(library)["weight_file"] == weights.name
    library = library.rename(library.with_stem("renamed"))
    host.run(host.program("guest"), "rounds_leave_nothing", library)
    host.run(host.program("guest"), "weights_may_be_elsewhere", library, weights.rename(tmp_path / "elsewhere"))


def test_the_file_is_found_after_loading_by_a_relative_path(tmp_path):
    copy(LINUX, tmp_path / "веса")
    LINUX.run(LINUX.program("guest"), "weights_are_found_after_a_change_of_folder", "веса/product.so", cwd=tmp_path)


def test_a_missing_short_or_foreign_file_is_refused(tmp_path):
    library, weights = copy(LINUX, tmp_path / "ours")
    foreign = copy(LINUX, tmp_path / "theirs", 2)[1].read_bytes()
    assert len(foreign) == weights.stat().st_size
    for content in (weights.read_bytes()[:-1], foreign):
        weights.write_bytes(content)
        with pytest.raises(ingot.Error, match="cut short or belong to another library"):
            ingot.load(library)
    weights.unlink()
    with pytest.raises(ingot.Error, match=r"keep 'product\.so\.weights' in the library's folder"):
        ingot.load(library)


def test_the_file_is_found_beside_a_link_to_the_library_or_beside_its_target(tmp_path):
    """As in a store that names each file by its content."""
    library, weights = copy(LINUX, tmp_path / "store")
    (tmp_path / library.name).symlink_to(library.rename(library.with_name("4f2a")))
    LINUX.run(LINUX.program("guest"), "exit_with_live_instance", tmp_path / library.name)
    (tmp_path / weights.name).symlink_to(weights.rename(weights.with_name("9c01")))
    LINUX.run(LINUX.program("guest"), "exit_with_live_instance", tmp_path / library.name)
    assert ingot.load(tmp_path / library.name).name == "product"
