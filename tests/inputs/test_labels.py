import pytest

from edgekit.errors import InputError
from edgekit.inputs import Labels


@pytest.fixture
def read(tmp_path):
    def read(contents):
        (tmp_path / "labels.txt").write_bytes(contents)
        return Labels.read(tmp_path / "labels.txt")

    return read


@pytest.mark.parametrize(
    "text", ["cat\ncafé, bar", "\ufeffcat\r\ncafé, bar\r\n", "cat\rcafé, bar\r", "cat \ncafé, bar\t\n\n \n"]
)
def test_a_label_file_as_any_editor_saves_it(read, text):
    assert read(text.encode()).for_classes(2) == ("cat", "café, bar")


def test_only_a_background_class_is_dropped_to_make_the_count_fit(read):
    assert read(b"background\ncat\ndog").for_classes(2) == ("cat", "dog")
    assert read(b"background\ncat\ndog").for_classes(3) == ("background", "cat", "dog")
    assert read(b"bird\ncat\ndog").for_classes(2) is None


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_refused(read, encoding):
    with pytest.raises(InputError, match="not UTF-8"):
        read(("cat\ndog" if "16" in encoding else "café").encode(encoding))


def test_a_no_break_space_is_a_space(read):
    assert read("hot\xa0dog\ncat\u3000".encode()).names == ("hot dog", "cat")


def test_a_refusal_gives_the_line(read):
    with pytest.raises(InputError, match="line 2 holds a NUL"):
        read(b"cat\ndog\0")
