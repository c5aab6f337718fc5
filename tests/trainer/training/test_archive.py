import numpy as np
import pytest

from trainer.training.archive import load_arrays, save_arrays


def test_a_tree_comes_back_as_it_was(tmp_path):
    tree = {
        "a": [np.arange(6, dtype="f").reshape(2, 3), None],
        "b": {"c": np.array(7), "d": 2**100},
    }
    save_arrays(tmp_path / "file", tree)
    np.testing.assert_equal(found := load_arrays((tmp_path / "file").read_bytes()), tree)
    assert found["a"][0].dtype == np.float32


def test_an_array_of_objects_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "file.npz", tree=np.frombuffer(b'{"npy": "x"}', np.uint8), x=np.array([{}]))
    with pytest.raises(ValueError, match="allow_pickle"):
        load_arrays((tmp_path / "file.npz").read_bytes())
