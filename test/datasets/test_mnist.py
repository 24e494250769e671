import gzip
import hashlib
import json
import struct
import tracemalloc

import numpy as np
import pytest

from qiskit_qcnn_noise.datasets import fetch_mnist, load_mnist, mnist

SMALL = {"train_size": 20, "test_size": 10}
IMAGES = "train-images-idx3-ubyte"


def idx(array):
    return struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def parts(tmp_path):
    """Random images in IDX files, with each image's digit in its first pixel."""
    rng = np.random.default_rng(0)
    parts = {}
    for prefix, count in (("train", 200), ("t10k", 100)):
        images = rng.integers(0, 256, (count, 28, 28), dtype=np.uint8)
        images[:, 0, 0] = labels = (np.arange(count) % 10).astype(np.uint8)
        (tmp_path / f"{prefix}-images-idx3-ubyte").write_bytes(idx(images))
        (tmp_path / f"{prefix}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(labels)))
        parts[prefix] = images, labels
    return parts


@pytest.mark.parametrize(
    ("digits", "counts"), [(3, [10, 10]), ((0, 2), [10, 0, 10]), (range(10), [2] * 10)]
)
def test_samples_are_balanced_and_keep_their_labels(tmp_path, parts, digits, counts):
    X, X_test, y, _ = load_mnist(tmp_path, digits, image_size=28, **SMALL)
    shown = np.rint(255 * X[:, 0])
    np.testing.assert_array_equal(y, shown == 3 if digits == 3 else shown)
    assert np.bincount(y).tolist() == counts
    assert len(np.unique(np.vstack([X, X_test]), axis=0)) == 30


def test_any_size_up_to_all_images_can_be_drawn(tmp_path, parts):
    _, _, y, y_test = load_mnist(tmp_path, train_size=51, test_size=None)
    assert np.bincount(y).tolist() == [31, 20]
    assert len(y_test) == 100
    with pytest.raises(ValueError, match="train_size is 41, but there are only 40"):
        load_mnist(tmp_path, (0, 1), train_size=41)


def test_resizing_is_bilinear_between_pixel_centres(tmp_path, parts):
    full = load_mnist(tmp_path, image_size=28, **SMALL).X_train[0].reshape(28, 28)
    centres = (np.arange(16) + 0.5) * 28 / 16 - 0.5
    columns = [np.interp(centres, np.arange(28), row) for row in full]
    expected = np.transpose([np.interp(centres, np.arange(28), c) for c in np.transpose(columns)])
    np.testing.assert_allclose(load_mnist(tmp_path, **SMALL).X_train[0], expected.ravel())


def write_openml_cache(folder, images, labels):
    """The four answers of OpenML about mnist_784, where scikit-learn keeps them."""
    names = [f"pixel{number}" for number in range(1, 785)]
    lines = ["@RELATION mnist_784", *(f"@ATTRIBUTE {name} real" for name in names)]
    lines += ["@ATTRIBUTE class {0,1,2,3,4,5,6,7,8,9}", "@DATA"]
    lines += [",".join(map(str, row)) for row in np.c_[images.reshape(-1, 784), labels].tolist()]
    arff, download = "\n".join(lines).encode(), "data/v1/download/52667"
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    columns = [{"name": name, "data_type": "numeric", "is_target": "false"} for name in names]
    columns.append({"name": "class", "data_type": "nominal", "is_target": "true"})
    features = [{"index": str(index), **flags, **column} for index, column in enumerate(columns)]
    description = {
        "name": "mnist_784",
        "status": "active",
        "format": "ARFF",
        "file_id": "52667",
    } | {
        "url": f"https://openml.org/{download}",
        "md5_checksum": hashlib.md5(arff).hexdigest(),
    }
    count = {"name": "NumberOfInstances", "value": f"{len(labels)}.0"}
    answers = {
        "554": {"data_set_description": description},
        "features/554": {"data_features": {"feature": features}},
        "qualities/554": {"data_qualities": {"quality": [count]}},
    }
    files = {f"api/v1/json/data/{key}": json.dumps(each).encode() for key, each in answers.items()}
    for name, data in (files | {download: arff}).items():
        path = folder / "openml/openml.org" / f"{name}.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(data, 1))


def test_openml_gives_the_same_sample_as_the_files(tmp_path, parts, monkeypatch):
    write_openml_cache(tmp_path, *map(np.concatenate, zip(*parts.values(), strict=True)))
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", lambda _: pytest.fail("went online"))
    monkeypatch.setattr(mnist, "_OPENML_TRAINING_ROWS", 200)
    samples = fetch_mnist(**SMALL, data_home=tmp_path), load_mnist(tmp_path, **SMALL)
    for fetched, loaded in zip(*samples, strict=True):
        np.testing.assert_array_equal(fetched, loaded, strict=True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: b"<html>Not found</html>",
        lambda data: gzip.compress(data)[:-100],
        lambda data: gzip.compress(data)[:500] + bytes(200_000),
        lambda data: gzip.compress(data) + gzip.compress(bytes(2**20)) * 4096,
        lambda data: data[:4] + struct.pack(">I", 2**31) + data[8:],
    ],
)
def test_a_damaged_file_is_named(tmp_path, parts, damage):
    (tmp_path / IMAGES).write_bytes(damage((tmp_path / IMAGES).read_bytes()))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{IMAGES} is damaged"):
            load_mnist(tmp_path, **SMALL)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_labels_of_other_images_are_refused(tmp_path, parts):
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(idx(parts["t10k"][1]))
    with pytest.raises(ValueError, match="one digit for each of the 200 images"):
        load_mnist(tmp_path, **SMALL)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=IMAGES):
        load_mnist(tmp_path)


@pytest.mark.parametrize("digits", [10, (), (1, 1), "all"])
def test_bad_digits_are_refused(tmp_path, parts, digits):
    with pytest.raises(ValueError, match="digits must be"):
        load_mnist(tmp_path, digits)


def test_the_papers_sample(mnist_folder):
    X, X_test, y, y_test = load_mnist(mnist_folder)
    assert (X.shape, X_test.shape, y.sum(), y_test.sum()) == ((2000, 256), (1000, 256), 1000, 500)
    assert X.min() == 0
    assert X.max() == pytest.approx(1)
    assert X[y == 1].mean() < 0.7 * X[y == 0].mean()  # a one takes little ink
