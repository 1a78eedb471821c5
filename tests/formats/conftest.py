import openpyxl
import pytest


@pytest.fixture
def saved(tmp_path):
    """Save text under a name, byte for byte, and give its path."""

    def save(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Save sheets, each given as a list of rows."""

    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save
