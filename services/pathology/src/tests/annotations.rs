use serde_json::json;

use super::*;

fn tumour_pixels(annotations: impl AsRef<[u8]>, facts: &[(&str, &str)]) -> Result<f64> {
    let slide = aperio([700, 600], 0.5, |_, _| Tile::Of(BROWN));
    Ok(texture(&[&slide, annotations.as_ref()], facts)?.value(0, "PixelIntensity_n").unwrap())
}

fn halo(regions: &[(&str, u8, [i32; 4])]) -> String {
    let region = |(kind, negative, [left, top, right, bottom]): &(&str, u8, [i32; 4])| {
        format!(
            r#"<Region Type="{kind}" NegativeROA="{negative}"><Vertices><V X="{left}" Y="{top}"/><V X="{right}" Y="{bottom}"/></Vertices></Region>"#
        )
    };
    format!(
        r#"<Annotations><Annotation Name="Layer 1"><Regions>{}</Regions></Annotation></Annotations>"#,
        regions.iter().map(region).collect::<String>()
    )
}

#[test]
fn holes_and_negative_regions_are_cut_out_and_an_island_stays() {
    let (outer, hole, island) = ([100, 100, 600, 550], [200, 200, 540, 530], [250, 250, 300, 300]);
    let expected = 500.0 * 450.0 - 340.0 * 330.0;
    assert_eq!(
        tumour_pixels(halo(&[("Rectangle", 1, hole), ("Rectangle", 0, outer), ("Ruler", 0, outer)]), &[]),
        Ok(expected)
    );
    assert_eq!(
        tumour_pixels(halo(&[("Rectangle", 0, outer), ("Rectangle", 1, hole), ("Rectangle", 0, island)]), &[]),
        Ok(expected + 2_500.0)
    );
    assert!(
        (tumour_pixels(halo(&[("Ellipse", 0, outer)]), &[]).unwrap() / (std::f64::consts::PI * 250.0 * 225.0) - 1.0)
            .abs()
            < 1e-3
    );

    let ring = |[left, top, right, bottom]: [i32; 4]| [[left, top], [right, top], [right, bottom], [left, bottom]];
    let geometry =
        json!({"type": "MultiPolygon", "coordinates": [[ring(outer), ring(hole)], [ring([100, 100, 150, 150])]]});
    assert_eq!(tumour_pixels(geometry.to_string(), &[]), Ok(expected));

    let vertices = |corners| ring(corners).map(|[x, y]| format!(r#"<Vertex X="{x},0" Y="{y}"/>"#)).concat();
    let region = |corners, negative| {
        format!(r#"<Region Type="0" NegativeROA="{negative}"><Vertices>{}</Vertices></Region>"#, vertices(corners))
    };
    let imagescope = |mpp| {
        format!(
            r#"<Annotations MicronsPerPixel="{mpp}"><Annotation Id="1" Name=""><Regions>{}{}</Regions></Annotation></Annotations>"#,
            region(outer, 0),
            region(hole, 1)
        )
    };
    let in_utf16: Vec<u8> = format!("\u{feff}{}", imagescope(0.5)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(tumour_pixels(in_utf16, &[]), Ok(expected));
    refused(tumour_pixels(imagescope(0.25), &[]), "drawn on a slide with pixels of 0.25");
}

#[test]
fn only_what_is_named_as_tumour_is_tumour() {
    let square = |class: &str, side: i32| feature(class, [0, 0], [side, side]);
    let mut cell = feature("Tumor", [500, 500], [510, 510]);
    cell["properties"]["objectType"] = json!("cell");
    let drawn =
        json!([square("Stroma", 400), square("Tumour", 300), square("Non-tumor", 500), square("Ignore*", 100), cell])
            .to_string();
    assert_eq!(tumour_pixels(&drawn, &[]), Ok(80_000.0));
    assert_eq!(tumour_pixels(&drawn, &[("layers", "stroma")]), Ok(150_000.0));
    refused(tumour_pixels(&drawn, &[("layers", "tumor")]), "has no layer 'tumor'");
    for unclear in [json!([square("A", 300), square("B", 200)]), square("Stroma", 300)] {
        refused(tumour_pixels(unclear.to_string(), &[]), "name the tumour's in `layers`");
    }
}

#[test]
fn annotations_of_a_placed_scan_count_from_the_glass_or_the_scan_and_never_by_guess() {
    // The scanned area is 96 x 80 pixels at (200, 20).
    let of = |from, to, facts: &[(&str, &str)]| {
        texture(&[&read("fixtures/leica.scn"), &polygon("Tumor", from, to)], facts).map(|block| block.rows)
    };
    assert_eq!(of([210, 30], [250, 80], &[]), of([10, 10], [50, 60], &[]));
    assert_eq!(
        of([210, 30], [250, 80], &[("origin", "Glass")]).unwrap(),
        of([10, 10], [50, 60], &[("origin", "scan")]).unwrap()
    );
    refused(of([10, 10], [50, 60], &[("origin", "glass")]), "lies mostly outside the slide");

    let mut near_corner = read("fixtures/leica.scn");
    let offset = near_corner.windows(16).position(|text| text == b"offsetX=\"100000\"").unwrap();
    near_corner[offset + 9..offset + 11].copy_from_slice(b"01");
    refused(texture(&[&near_corner, &polygon("Tumor", [30, 30], [70, 70])], &[]), "give origin=glass");
}

#[test]
fn bad_annotations_are_refused_by_cause() {
    let whole = halo(&[("Rectangle", 0, [0, 0, 300, 300])]);
    for (text, cause) in [
        (whole[..100].to_owned(), "truncated or damaged XML"),
        (whole.replace("X=\"300\"", "X=\"1e300\""), "coordinate beyond"),
        (halo(&[("Rectangle", 0, [-9_000, 0, 300, 300])]), "lies mostly outside"),
        (halo(&[("Pin", 0, [0, 0, 300, 300])]), "no closed outline"),
        (halo(&[("Rectangle", 0, [0, 0, 300, 0])]), "enclose nothing"),
        ("<ASAP_Annotations/>".into(), "HALO or ImageScope"),
        ("<a>".repeat(100_000), "more than 200 deep"),
        ("[".repeat(100_000), "damaged GeoJSON"),
        (r#"{"type": "Polygon", "coordinates": [[[1], [2], [3]]]}"#.into(), "two coordinates"),
        ("x,y\n1,2\n".into(), "is not a mask image"),
    ] {
        refused(tumour_pixels(text, &[]), cause);
    }
}
