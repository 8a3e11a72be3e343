import cv2
import numpy as np
import PIL.Image
import pytest

from bench.core.errors import UsageError
from bench.core.inspect_data import show_data
from bench.plugins.iqa import images, load, read_image, score
from bench.plugins.iqa.images import as_image, is_flat


def saved(path, array, **options):
    (array if isinstance(array, PIL.Image.Image) else PIL.Image.fromarray(array)).save(path, **options)
    return path


def test_opaque_alpha_changes_nothing(tmp_path, small):
    rgba = saved(tmp_path / "a.png", np.dstack([small, np.full(small.shape[:2], 255, np.uint8)]))
    assert np.array_equal(read_image(rgba), small)
    assert score(rgba, "ssim", saved(tmp_path / "b.png", small)) == pytest.approx(1)


def test_transparency_is_laid_over_white_as_pillow_does(tmp_path, small):
    rgba = PIL.Image.fromarray(np.dstack([small, small[..., 0]]))
    expected = np.asarray(PIL.Image.alpha_composite(PIL.Image.new("RGBA", rgba.size, "white"), rgba))[..., :3]
    assert np.abs(read_image(saved(tmp_path / "a.png", rgba)).astype(int) - expected).max() <= 1


def test_grey_palette_and_cmyk(tmp_path, small):
    assert np.array_equal(read_image(saved(tmp_path / "g.PNG", small[..., 0])), small[..., [0, 0, 0]])
    palette = PIL.Image.fromarray(small).quantize(16)
    assert np.array_equal(read_image(saved(tmp_path / "p.gif", palette)), np.asarray(palette.convert("RGB")))
    cmyk = PIL.Image.fromarray(small).convert("CMYK")
    assert np.array_equal(read_image(saved(tmp_path / "c.tiff", cmyk)), small)
    assert np.abs(read_image(saved(tmp_path / "c.jpg", cmyk, quality=100)).astype(int) - small).max() <= 3


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [[0], [0, 1, 2]])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, small, channels, suffix):
    cv2.imwrite(str(tmp_path / f"a{suffix}"), small[..., channels[::-1]].astype(np.uint16) * 257)
    assert np.array_equal(read_image(tmp_path / f"a{suffix}"), as_image(small[..., channels]))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_exif_orientation_is_applied(tmp_path, small, suffix):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(read_image(saved(tmp_path / f"a{suffix}", np.rot90(small), exif=exif)), small)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".webp", ".tif"])
def test_a_truncated_file_is_refused_by_name(tmp_path, photo, suffix):
    path = saved(tmp_path / f"cut{suffix}", photo)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(UsageError, match=f"cut{suffix}"):
        read_image(path)


def test_the_pixel_limit(tmp_path):
    with pytest.raises(UsageError, match=f"big.png: 7000×7000 is past the limit of {images.MAX_PIXELS:,}"):
        read_image(saved(tmp_path / "big.png", PIL.Image.new("1", (7000, 7000))))


def test_floats_and_bytes_agree_and_other_scales_are_refused(small):
    assert np.array_equal(as_image(small / 255), small)
    for wrong in (small.astype(float), small / 127.5 - 1, small.astype(int), small * np.nan):
        with pytest.raises(UsageError, match="uint8 in 0–255 or floats in 0–1"):
            as_image(wrong)
    with pytest.raises(UsageError, match="shape"):
        as_image(small.transpose(2, 0, 1))


def test_flatness(photo):
    letterboxed, speckled, checkered = photo.copy(), np.full_like(photo, 255), np.zeros_like(photo)
    letterboxed[:80] = letterboxed[-80:] = speckled[:3, :50] = 0
    checkered[1::2] = 255
    assert [is_flat(image) for image in (photo, letterboxed, checkered, speckled)] == [False, False, False, True]


def test_a_folder_counts_what_it_passes_over(tmp_path, small):
    (tmp_path / "deep").mkdir()
    saved(tmp_path / "A.JPG", small)
    saved(tmp_path / "deep" / "b.png", np.zeros_like(small))
    for stray in ("notes.txt", "._A.JPG"):
        (tmp_path / stray).write_text("x")
    (tmp_path / "opinions.csv").write_text("Our study;\n\nImage;MOS\nA.JPG;3,5\n;\n")
    facts = show_data("iqa", tmp_path)
    assert (facts["images"], facts["passed_over"], facts["opinion_scores"], facts["flat"]) == (2, 2, 1, ["deep/b.png"])
    assert load(tmp_path).opinions == {"A.JPG": 3.5}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,score\na.png,1\n", "name_column names 'image', which is not one of its columns"),
        ("image,mos\na.png,good\n", "row 1 below the header: its mos is not a plain number"),
        ("image,mos\na.png,nan\n", "row 1 below the header: it has no opinion score"),
        ("image,mos\na.png,1\na.png,2\n", "row 2 below the header: 'a.png' is listed twice"),
        ("image,mos\nb.png,1\n", "row 1 below the header: 'b.png' is not in the folder"),
    ],
)
def test_bad_opinion_scores_name_their_line(tmp_path, small, table, message):
    saved(tmp_path / "a.png", small)
    (tmp_path / "opinions.csv").write_text(table)
    with pytest.raises(UsageError, match=message):
        load(tmp_path)


def test_the_public_sets_are_whole_and_apart(iqa_data):
    test, train = load("nips").images, load("nips-train").images
    assert (len(test), len(train), len(load("kodak").images)) == (50, 50, 12)
    assert not test.keys() & train.keys()
