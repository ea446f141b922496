import pytest


@pytest.fixture
def build(tmp_path):
    """Writes files into `public/`."""

    def write(files):
        for name, text in files.items():
            path = tmp_path / "public" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        return tmp_path / "public"

    return write
