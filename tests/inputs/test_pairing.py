"""Each file holds a number, so a row shows which files met."""

from pathlib import Path

import numpy as np
import pytest

from edgekit.errors import InputError
from edgekit.frontends.request import DeclaredInput
from edgekit.inputs import Preprocessing, Samples, Slot


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def rows(arguments, carried="", **files):
        """Each keyword is an input with its files, which hold 0, 1, 2 and so on."""
        for name, paths in files.items():
            for number, path in enumerate(map(Path, paths.split())):
                path.parent.mkdir(parents=True, exist_ok=True)
                np.savez(path, **{name: number}) if path.suffix == ".npz" else np.save(path, number)
        slots = {name: Slot(DeclaredInput(name, np.dtype(int), ()), carried=name == carried) for name in files}
        samples = Samples(arguments.split(), slots, {}, Preprocessing())
        return [tuple(sample.arrays[name].item() for name in files if name in sample.arrays) for sample in samples]

    return rows


@pytest.mark.parametrize(
    ("arguments", "a", "b"),
    [
        ("a=A b=B", "A/cat.npy A/cat-2.npy", "B/cat.npz B/cat-2.npy"),
        ("a=A b=B", "A/cat.npy A/cat_b.npy", "B/cat_mask.npy B/cat_b_mask.npy"),  # which sort the other way round
        ("a=A b=B", "A/cam0_01.npy A/cam0_10.npy", "B/cam1-1.npy B/cam1-10.npy"),
        ("a=A b=B", "A/Zebra.npy A/ant.npy", "B/zebra.npy B/ant.npy"),
        ("a=d/*_l.npy b=d/*_r.npy", "d/1_l.npy d/2_l.npy", "d/1_r.npy d/2_r.npy"),
        ("a=*/l.npy b=*/r.npy", "one/l.npy two/l.npy", "one/r.npy two/r.npy"),
        ("one/a.npy two/a.npy two/b.npy one/b.npy", "one/a.npy two/a.npy", "one/b.npy two/b.npy"),
        ("one two", "one/a.npy two/a.npz", "one/b.npz two/b.npy"),
        ("a=P a=Q b=R b=S", "P/1.npy Q/1.npy", "R/1.npy S/1.npy"),
        ("a=p.npy a=q.npy b=q2.npy b=p2.npy", "p.npy q.npy", "q2.npy p2.npy"),  # typed, so by position
    ],
)
def test_files_meet_their_own_partners(rows, arguments, a, b):
    assert sorted(rows(arguments, a=a, b=b)) == [(0, 0), (1, 1)]


@pytest.mark.parametrize(
    ("arguments", "a", "b", "words"),
    [
        ("a=A b=B", "A/s1.npy A/s2.npy A/s3.npy", "B/s1.npy B/s3.npy B/s4.npy", "'b' .* A/s2.npy; .*'a' .* B/s4.npy"),
        ("a=A b=B", "A/s1.npy A/s2.npy A/s3.npy", "B/s1.npy B/s3.npy", "'b' has no single match for A/s2.npy\\."),
        ("a=A b=B", "A/s11.npy A/s12.npy", "B/s21.npy B/s22.npy", "A/s11.npy, A/s12.npy"),
        ("a=A b=B", "A/s1.npy A/s1.npz", "B/s1.npy B/s2.npy", "B/s2.npy"),
        ("a=A b=B", "A/s1.npy A/s2.npy", "B/s1.npy", "only B/s1.npy, and no match for A/s2.npy"),
        ("a=A b=B", "A/s1.npy", "B/s4.npy", "only A/s1.npy, and no match for B/s4.npy"),
        ("a=A/*/f.npy b=B/*/f.npy", "A/1/f.npy A/2/f.npy", "B/1/f.npy B/3/f.npy", "no single match"),
        ("1 2 3", "1/a.npy 2/a.npy", "1/b.npy 3/b.npy", "2/a.npy"),
    ],
)
def test_a_file_without_a_partner_is_named(rows, arguments, a, b, words):
    with pytest.raises(InputError, match=words):
        rows(arguments, a=a, b=b)


@pytest.mark.parametrize(("argument", "file"), [("b=B", "B/mask.npy"), ("b=B/s1.npy", "B/s1.npy")])
def test_one_file_serves_every_row(rows, argument, file):
    assert rows(f"a=A {argument}", a="A/s1.npy A/s2.npy", b=file) == [(0, 0), (1, 0)]


def test_numbered_inputs_may_share_a_folder(rows):
    assert rows("d", x1="d/x1.npy", x2="d/x2.npy") == [(0, 0)]


@pytest.mark.parametrize("files", ["d/1.npy d/2.npz", "d/1.npz d/2.npy d/3.npz d/10.npy d/11.npy"])
def test_a_folder_may_mix_npy_and_npz(rows, files):
    numbers = [(number,) for number in range(len(files.split()))]
    assert rows("d", x=files) == rows("x=d", x=files) == numbers
    assert rows("d start.npz", carried="h", x=files, h="start.npz") == [(0, 0), *numbers[1:]]
