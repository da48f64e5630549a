//! Real data against independent values. Each folder of `../shared/data` has a SOURCES.md that says how they were made.

mod clients;
mod cohorts;
mod console;
mod deep_ct;
mod genomics;
mod labs;
mod pathology;
mod radiology;
mod series;
mod statistics;
mod tiles;
mod validation;

#[track_caller]
fn assert_within(ours: f64, expected: f64, relative: f64, name: &str) {
    // The floor is for values that are zero but for rounding, such as an entropy of -3e-16.
    assert!((ours - expected).abs() <= relative * expected.abs() + 1e-12, "{name}: {ours} for {expected}");
}

fn shared(path: &str) -> String {
    crate::support::repository(&format!("../shared/data/{path}"))
}

/// A mask for the IHC slide with these pixels as tumour, at one `shrink`th of its size.
fn draw_mask(path: &str, shrink: u32, is_tumour: impl Fn(u32, u32) -> bool) {
    let pixel = |x, y| image::Luma([255 * u8::from(is_tumour(x * shrink, y * shrink))]);
    image::GrayImage::from_fn(11_952 / shrink, 10_249 / shrink, pixel).save(path).unwrap();
}
