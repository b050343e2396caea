import gzip
import struct
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import fourierswarm as fs
from fourierswarm._notes import Notice
from fourierswarm.io.pictures.images import open_images
from fourierswarm.io.pictures.pixels import as_images


@pytest.fixture
def colour(rng):
    return rng.integers(256, size=(3, 6, 10, 3), dtype=np.uint8)


def test_an_untidy_folder(tmp_path, colour):
    (tmp_path / "class").mkdir()
    Image.fromarray(colour[0]).save(tmp_path / "1.BMP")
    exif = Image.Exif()
    exif[0x0112] = 6  # stored on its side: turn clockwise to view
    Image.fromarray(np.rot90(colour[1])).save(tmp_path / "2.png", exif=exif)
    Image.new("RGBA", (10, 6), (255, 0, 0, 0)).save(tmp_path / "3.png")
    Image.fromarray(np.full((6, 10), 100 * 257, np.uint16)).save(tmp_path / "4.png")
    Image.new("RGB", (300, 200), (0, 0, 200)).save(tmp_path / "class" / "5.jpg")
    (tmp_path / "cut.png").write_bytes((tmp_path / "2.png").read_bytes()[:120])
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "._1.png").write_text("a resource fork")

    with pytest.warns(Notice) as caught:
        images = fs.read_images(tmp_path)
    assert images.shape == (5, 6, 10, 3)
    np.testing.assert_array_equal(images[:2], colour[:2])
    assert (images[2] == 255).all()
    assert (images[3] == 100).all()
    assert np.abs(images[4] - np.array([0, 0, 200])).max() <= 2
    messages = [str(warning.message) for warning in caught]
    for message, part in zip(messages, ["notes.txt", "cut.png", "1 of 5 pictures"], strict=True):
        assert part in message


def test_large_grey_pictures_stay_grey_and_are_scaled_down(tmp_path):
    Image.new("RGB", (200, 100), (9, 9, 9)).save(tmp_path / "a.png")
    with pytest.warns(Notice, match="200 × 100 are scaled down to 64 × 32"):
        np.testing.assert_array_equal(fs.read_images(tmp_path), np.full((1, 32, 64), 9))
    with pytest.warns(Notice, match="scaled down"):
        np.testing.assert_array_equal(
            as_images(np.full((2, 3, 128, 96), 7, np.uint8)), np.full((2, 3, 64, 48), 7)
        )


def test_twelve_bit_scans_share_one_white(tmp_path):
    for name, level in [("a.tif", 4095), ("b.tif", 803)]:
        Image.fromarray(np.full((4, 4), level, np.uint16)).save(tmp_path / name)
    with pytest.warns(Notice, match="12-bit"):
        assert fs.read_images(tmp_path)[:, 0, 0].tolist() == [255, 50]


def test_array_files(tmp_path, colour):
    grey = colour[..., 0]
    idx = struct.pack(">4I", 2051, *grey.shape) + grey.tobytes()
    np.save(tmp_path / "a.npy", grey)
    np.savez(tmp_path / "b.npz", x_test=grey[:1], x_train=grey)
    np.savez(tmp_path / "c.npz", labels=np.arange(3), anything=grey)
    (tmp_path / "d-idx3-ubyte").write_bytes(idx)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx))
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(fs.read_images(path), grey)


@pytest.mark.parametrize(
    "folders",
    [["cat", "dog", "dog"], ["a/cat", "a/dog", "b/dog"], ["cat/img", "dog/img", "dog/img"]],
)
def test_subfolders_label_the_pictures_that_can_be_read(tmp_path, colour, folders):
    for index, (folder, picture) in enumerate(zip(folders, colour, strict=True)):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(tmp_path / folder / f"{index}.png")
    (tmp_path / folders[0] / "cut.png").write_bytes(b"")
    with pytest.warns(Notice, match="skipped"):
        images, labels = open_images(tmp_path, labelled=True)
    np.testing.assert_array_equal(images, colour)
    assert labels.tolist() == ["cat", "dog", "dog"]


def test_files_give_their_own_labels(tmp_path, colour):
    grey, labels = colour[..., 0], bytes([4, 0, 9])
    np.savez(tmp_path / "a.npz", y_test=[1, 1, 1], x_train=grey, y_train=list(labels))
    (tmp_path / "b.bin").write_bytes(b"".join(bytes([label] + [1] * 3072) for label in labels))
    idx = struct.pack(">4I", 2051, *grey.shape) + grey.tobytes()
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx)
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 3) + labels)
    for name in ("a.npz", "b.bin", "t10k-images-idx3-ubyte"):
        assert open_images(tmp_path / name, labelled=True)[1].tolist() == [4, 0, 9]


def test_missing_labels_are_named(tmp_path, colour):
    Image.fromarray(colour[0]).save(tmp_path / "loose.png")
    with pytest.raises(ValueError, match=r"subfolders.*loose.png"):
        open_images(tmp_path, labelled=True)
    np.savez(tmp_path / "a.npz", x_train=colour, y_test=[1, 2, 3])
    np.save(tmp_path / "b.npy", colour)
    for name, message in [("a.npz", "no array named y_train"), ("b.npy", "has no labels")]:
        with pytest.raises(ValueError, match=f"{name}: it .*{message}"):
            open_images(tmp_path / name, labelled=True)


def test_cifar_batches(tmp_path):
    record = b"\x07" + bytes([10] * 1024 + [20] * 1024 + list(range(32)) * 32)
    for name in ("data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"):
        (tmp_path / name).write_bytes(record * 2)
    with pytest.warns(Notice, match="training set"):
        images = fs.read_images(tmp_path)
    assert images.shape == (4, 32, 32, 3)
    assert images[3, 2, 5].tolist() == [10, 20, 5]


@pytest.mark.parametrize(
    "values",
    [[0, 0.2, 1], [-1, -0.6, 1], [0.0, 51.0, 255.0], [0, 51, 255], np.uint16([0, 13107, 65535])],
)
def test_clear_ranges_become_bytes(values):
    assert as_images(np.reshape(values, (1, 1, 3))).ravel().tolist() == [0, 51, 255]


@pytest.mark.parametrize("values", [[0, 16.0], [-2.5, 3], [0.5, 200.5], [0, 1000]])
def test_unclear_ranges_are_refused(values):
    with pytest.raises(ValueError, match="unclear what is black"):
        as_images(np.reshape(values, (1, 1, 2)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", b"hello", "not a NumPy file"),
        ("a.npz", b"PK\x03\x04", "damaged"),
        ("a.gz", gzip.compress(b"0" * 99, mtime=0)[:-9], "damaged"),
        ("a-ubyte", struct.pack(">4I", 2051, 10**9, 28, 28), "promises 1000000000 pictures"),
        ("a-ubyte", struct.pack(">2I", 2049, 0), "holds labels"),
        ("a.bin", b"0" * 5000, "not a whole file"),
        ("a.png", b"", "one picture"),
    ],
)
def test_bad_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        fs.read_images(tmp_path / name)


def test_an_empty_folder_and_an_ambiguous_archive(tmp_path, colour):
    with pytest.raises(ValueError, match="no readable pictures"):
        fs.read_images(tmp_path)
    np.savez(tmp_path / "a.npz", cats=colour, dogs=colour)
    with pytest.raises(ValueError, match="cats, dogs"):
        fs.read_images(tmp_path / "a.npz")


def test_linked_folders_are_read_once(tmp_path):
    for folder in ("pictures", "elsewhere"):
        (tmp_path / folder).mkdir()
        Image.new("L", (8, 8)).save(tmp_path / folder / "a.png")
    (tmp_path / "pictures" / "dogs").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "loop").symlink_to(tmp_path / "pictures")
    assert len(fs.read_images(tmp_path / "pictures")) == 2


@pytest.mark.parametrize(("name", "greys"), [("a.tif", [0, 100, 200]), ("a.gif", [0])])
def test_a_tiffs_pages_are_pictures_and_an_animation_is_one(tmp_path, name, greys):
    first, *others = (Image.new("L", (8, 8), grey) for grey in (0, 100, 200))
    first.save(tmp_path / name, save_all=True, append_images=others)
    with pytest.warns(Notice, match="has 3 pages or frames"):
        assert fs.read_images(tmp_path)[:, 0, 0].tolist() == greys


def test_pictures_beside_labelled_folders_are_no_label(tmp_path):
    for folder in ("train/cat", "train/dog", "test"):
        (tmp_path / folder).mkdir(parents=True)
        Image.new("L", (8, 8)).save(tmp_path / folder / "a.png")
    with pytest.raises(ValueError, match="pictures in test lie less deep than those in train/"):
        open_images(tmp_path, labelled=True)


def test_a_folder_opens_in_less_memory_than_its_pixels(tmp_path, rng):
    expected = rng.integers(256, size=(300, 64, 64, 3), dtype=np.uint8)
    for number, picture in enumerate(expected):
        Image.fromarray(picture).save(tmp_path / f"{number:03}.bmp")
    open_images(tmp_path)  # Pillow imports its decoders
    tracemalloc.start()
    images, _ = open_images(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < expected.nbytes / 4
    np.testing.assert_array_equal(images, expected)


def test_a_size_keeps_detail_that_64_pixels_would_lose(tmp_path, rng):
    picture = rng.integers(256, size=(96, 128), dtype=np.uint8)
    Image.fromarray(picture).save(tmp_path / "a.png")
    np.testing.assert_array_equal(fs.read_images(tmp_path, size=128), [picture])
    with pytest.raises(ValueError, match="the limit is 256"):
        fs.read_images(tmp_path, size=257)
