use std::sync::atomic::{AtomicU32, Ordering};

use super::*;

#[test]
#[ignore = "slow"]
fn a_slide_of_80000_by_60000_pixels_needs_under_a_gigabyte_and_reports_progress() {
    static REPORTS: AtomicU32 = AtomicU32::new(0);
    // A strip of tissue right across the slide, which is the most that a band can hold.
    let tile = |_, row| if (100..108).contains(&row) { Tile::Textured } else { Tile::Of([244; 3]) };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, pyramid(&[([80_000, 60_000], 256, &tile)], 0.5)).unwrap();
    let pathology = Pathology { progress: |_| _ = REPORTS.fetch_add(1, Ordering::Relaxed) };
    let of = |recipe: Recipe, kind| {
        pathology.extract(&recipe.with("previews", true), &[CaseFile::local(kind, file.path())]).unwrap()
    };

    assert_eq!(
        of(Service::Pathology.default_recipe(), FileKind::IhcSlide).value(0, "PixelIntensity_n"),
        Some(80_000.0 * 2_048.0)
    );
    // Rows 25,600 to 27,648 fill six rows of tiles, and over a quarter of the one above and of the one below.
    assert_eq!(of(Recipe::named(HE_TILES), FileKind::HeSlide).rows.len(), 267 * 8);
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak_kilobytes: u32 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kilobytes < 1_000_000 && REPORTS.load(Ordering::Relaxed) > 100);
}
