from pathlib import Path

import pytest
from PIL import Image

from skdeep.image import load_image_folder


def save(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 3)).save(root / name)


def test_classes_and_order(tmp_path, monkeypatch):
    names = ["cat/1.JPG", "cat/2.jpeg", "cat/old/3.Png", "dog/b.tif", "猫 2/ß.bmp"]
    save(tmp_path, *reversed(names))
    monkeypatch.chdir(tmp_path)
    data = load_image_folder(".")
    assert data.target_names == ["cat", "dog", "猫 2"]
    assert data.target.tolist() == [0, 0, 0, 1, 2]
    assert data.images.tolist() == data.filenames.tolist() == [str(tmp_path / n) for n in names]


def test_strays_are_left_out(tmp_path):
    save(tmp_path, "cat/1.jpg", "cover.jpg", "__MACOSX/cat/1.jpg", ".cache/1.jpg", "cat/.old/1.jpg")
    (tmp_path / "empty").mkdir()
    for name in ["._1.jpg", "Thumbs.db", ".DS_Store", "notes.txt", "paper.pdf"]:
        (tmp_path / "cat" / name).write_text("stray")
    data = load_image_folder(tmp_path)
    assert data.target_names == ["cat"]
    assert data.images.tolist() == [str(tmp_path / "cat" / "1.jpg")]


def test_links_are_followed_but_not_in_circles(tmp_path):
    save(tmp_path, "store/1.png", "set/cat/2.png")
    (tmp_path / "set/dog").symlink_to(tmp_path / "store")
    (tmp_path / "set/cat/again").symlink_to(tmp_path / "set/cat")
    assert [Path(f).name for f in load_image_folder(tmp_path / "set").images] == ["2.png", "1.png"]


def test_corrupt_image_is_named(tmp_path):
    save(tmp_path, "cat/1.png")
    (tmp_path / "cat/broken.jpg").write_text("<html>Not found</html>")
    with pytest.raises(ValueError, match=r"broken\.jpg"):
        load_image_folder(tmp_path)
    assert len(load_image_folder(tmp_path, verify=False).images) == 2


def test_wrong_folder(tmp_path):
    save(tmp_path, "1.png")
    with pytest.raises(ValueError, match="one subfolder per class"):
        load_image_folder(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        load_image_folder(tmp_path / "absent")
