"""Minimal ODS and XLSX files, built from XML so that a test controls their structure."""

import io
import zipfile
from xml.sax.saxutils import escape

ODF_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text", "manifest")
)
OOXML_URL = "http://schemas.openxmlformats.org"
RELATIONSHIP_URL = f"{OOXML_URL}/officeDocument/2006/relationships"
SHEET_NAMESPACES = f'xmlns="{OOXML_URL}/spreadsheetml/2006/main" xmlns:r="{RELATIONSHIP_URL}"'


def build_zip(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_ods_row(cells, row_count=1, column_count=1):
    """Return a row that repeats `row_count` times, with each cell repeated `column_count` times."""
    cell_tag = f'table:table-cell table:number-columns-repeated="{column_count}"'
    cells_xml = "".join(
        f'<{cell_tag} office:value-type="string"><text:p>{escape(cell)}</text:p></table:table-cell>'
        if cell
        else f"<{cell_tag}/>"
        for cell in cells
    )
    return (
        f'<table:table-row table:number-rows-repeated="{row_count}">{cells_xml}</table:table-row>'
    )


def build_ods(*rows):
    return build_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest {ODF_NAMESPACES}></manifest:manifest>",
            "content.xml": f"<office:document-content {ODF_NAMESPACES}><office:body>"
            f'<office:spreadsheet><table:table table:name="Sheet">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        }
    )


def build_relationships(relationship_type, target):
    return (
        f'<Relationships xmlns="{OOXML_URL}/package/2006/relationships"><Relationship Id="rId1" '
        f'Type="{RELATIONSHIP_URL}/{relationship_type}" Target="{target}"/></Relationships>'
    )


def build_shared_string_xlsx(text, cell_positions):
    """Return a workbook whose cells at `cell_positions`, (column letters, row), share `text`."""
    rows = "".join(
        f'<row r="{row}"><c r="{column}{row}" t="s"><v>0</v></c></row>'
        for column, row in cell_positions
    )
    return build_zip(
        {
            "_rels/.rels": build_relationships("officeDocument", "xl/workbook.xml"),
            "xl/_rels/workbook.xml.rels": build_relationships("worksheet", "worksheets/sheet1.xml"),
            "xl/workbook.xml": f"<workbook {SHEET_NAMESPACES}><sheets>"
            '<sheet name="Sheet" sheetId="1" r:id="rId1"/></sheets></workbook>',
            "xl/sharedStrings.xml": f"<sst {SHEET_NAMESPACES}><si><t>{text}</t></si></sst>",
            "xl/worksheets/sheet1.xml": f"<worksheet {SHEET_NAMESPACES}>"
            f"<sheetData>{rows}</sheetData></worksheet>",
        }
    )
