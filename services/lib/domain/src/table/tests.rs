use std::io::Write;

use super::*;

fn read(bytes: &[u8]) -> Result<Vec<(u32, String, Option<f64>)>> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let table = Table::read(file.path(), "an id column", |keys| keys.iter().any(|key| key == "id"))?;
    let (id, value) = (table.required(&["id"])?, table.required(&["value"])?);
    let mut rows = Vec::new();
    table.each_row(|row| row.number(value).map(|value| rows.push((row.line(), row.raw(id).to_owned(), value))))?;
    Ok(rows)
}

fn workbook(sheet: &str) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |kind: &str, target: &str| {
        format!(r#"<Relationships><Relationship Id="r1" Type="{RELATIONS}/{kind}" Target="{target}"/></Relationships>"#)
    };
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, xml) in [
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/sheet1.xml")),
        ("xl/workbook.xml", r#"<workbook><sheets><sheet name="a" sheetId="1" r:id="r1"/></sheets></workbook>"#.into()),
        ("xl/styles.xml", r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="9"/></cellXfs></styleSheet>"#.into()),
        ("xl/worksheets/sheet1.xml", format!("<worksheet><sheetData>{sheet}</sheetData></worksheet>")),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = "id,value\nA,1.5\nB,\n";
    let utf16: Vec<u8> = "\u{feff}id\tvalue\r\nA\t1.5\r\nB\t\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let text = |at: &str, text: &str| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let sheet = format!(
        r#"<row r="1">{}</row><row r="3">{}{}</row><row r="4">{}<c r="C4"><v>1.5</v></c></row><row r="9">{}</row>"#,
        text("A1", "Export"),
        text("B3", "ID"),
        text("C3", "Value"),
        text("B4", "A"),
        text("B9", "B"),
    );
    for saved in [
        clean.as_bytes(),
        "\u{feff}Export of 2024, ward 3\r\n\r\n ID ; VALUE ;\r\n;;\r\nA;1,5;\r\nB;NA;\r\n".as_bytes(),
        b"#version 2.4\nid\tvalue\nA\t1.5\n#version 2.4\nid\tvalue\nB\t.\n",
        b"\"value\"|\"id\"\r\"1.5\"|\"A\"\r|B",
        &utf16,
        &gzip.finish().unwrap(),
        &workbook(&sheet),
    ] {
        let rows: Vec<_> = read(saved).unwrap().into_iter().map(|(_, id, value)| (id, value)).collect();
        assert_eq!(rows, [("A".to_owned(), Some(1.5)), ("B".to_owned(), None)]);
    }
}

#[test]
fn a_cell_formatted_as_a_percentage_reads_as_it_is_shown() {
    let header = r#"<row r="1"><c r="A1" t="str"><v>id</v></c><c r="B1" t="str"><v>value</v></c></row>"#;
    let rows = r#"<row r="2"><c r="A2" s="1"><v>1</v></c></row><row r="3"><c r="A3" s="1"><v>0.07</v></c></row>"#;
    let shown = read(&workbook(&format!("{header}{rows}"))).unwrap();
    assert_eq!([&shown[0].1, &shown[1].1], ["100%", "7%"]);
}

#[test]
fn damage_is_named_with_its_line() {
    for (saved, cause) in [
        (&b""[..], "is empty"),
        (b"\x89PNG\r\n\0\0", "binary data"),
        (b"name,score\nA,1\n", "expected an id column"),
        (b"id,value,note\r\n\r\nA,1,x\r\nB,2", "line 4: has 2 cells"),
        (b"id,value\nA,1,5\n", "line 2: has more cells"),
        (b"id,value\n\"A,1\nB,2\nC,3\n", "line 2 opens a quotation mark"),
        (b"id,value,Value\nA,1,2\n", "two columns named value"),
        (b"id,value\nA,high\n", "line 2: value: 'high' is not a number"),
        (b"id,value\nM\xfcller,1\n", "line 2 is not UTF-8"),
        (b"PK\x03\x04 cut", "xlsx"),
    ] {
        let message = read(saved).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}
