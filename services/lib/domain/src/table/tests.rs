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

/// The csv crate writes the tables, which span several blocks.
#[test]
fn any_table_reads_back_whole_and_streamed() {
    use rand::prelude::*;
    const CELLS: [&str; 9] = ["", "7", "a b", " padded ", "µ", "#1", "x,y;z\t|", "say \"so\"", "two\nlines"];
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    for round in 0..24 {
        let (width, rows) = (random.random_range(6..40), [3, 300, 9_000][round % 3]);
        // Without the last three nothing is quoted; with few of them, only some blocks are.
        let awkward = [0.0, 0.000_02, 0.1][round / 3 % 3];
        let ending = *[csv::Terminator::CRLF, csv::Terminator::Any(b'\n')].choose(&mut random).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut builder = csv::WriterBuilder::new();
        let mut writer =
            builder.delimiter(*b",;\t|".choose(&mut random).unwrap()).terminator(ending).from_path(&file).unwrap();
        writer.write_record((0..width).map(|column| format!("c{column}"))).unwrap();
        let (mut expected, mut line) = (Vec::new(), 2);
        for row in 0..rows {
            let mut cell = |_| {
                if random.random_bool(awkward) { &CELLS[6..] } else { &CELLS[..6] }
                    .choose(&mut random)
                    .unwrap()
                    .to_string()
            };
            let cells: Vec<String> = [row.to_string()].into_iter().chain((1..width).map(&mut cell)).collect();
            writer.write_record(&cells).unwrap();
            expected.push((line, cells.iter().map(|cell| cell.trim().to_owned()).collect::<Vec<_>>()));
            line += 1 + cells.concat().matches('\n').count() as u32;
        }
        writer.flush().unwrap();
        let open = || Opened::new(Text::open(file.path()).unwrap(), "", |keys| has_any(keys, &["c0"])).unwrap();
        let seen = |row: Row| (row.line(), (0..width).map(|column| row.raw(column).to_owned()).collect::<Vec<_>>());
        let mut streamed = Vec::new();
        open().stream(|row| row.check_width().map(|()| streamed.push(seen(row)))).unwrap();
        assert!(streamed == expected && open().whole().unwrap().rows().map(seen).eq(expected), "round {round}");
    }
}

#[test]
fn any_bytes_are_read_or_refused() {
    use rand::prelude::*;
    let (mut random, mut refused) = (rand_chacha::ChaCha8Rng::seed_from_u64(4), 0);
    for _ in 0..3_000 {
        let mut bytes = b"id,value\n".to_vec();
        bytes.extend((0..random.random_range(0..140)).map(|_| b"111,,\n\n\n\n\r\". #e".choose(&mut random).unwrap()));
        match read(&bytes) {
            Ok(rows) => assert!(rows.iter().all(|(_, _, value)| value.is_none_or(f64::is_finite))),
            Err(_) => refused += 1,
        }
    }
    assert!((100..2_990).contains(&refused), "{refused}");
}
