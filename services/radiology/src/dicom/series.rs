//! Which of a study's images are the CT.

use std::collections::BTreeMap;

use immunofuse_dicom::{Collection, File, damaged, tags};
use immunofuse_domain::{Result, Warning, refuse};

use super::stack::{self, Slice};
use super::{Reference, frames};
use crate::volume::Volume;

const SERIES_LISTED: usize = 8;

#[derive(Default)]
struct Series {
    uid: String,
    number: String,
    description: String,
    frame_of_reference: Option<String>,
    slices: Vec<Slice>,
}

/// Counts of files by why they were set aside.
type SetAside = BTreeMap<String, usize>;

/// A file's slices as a series of their own, or what the file is instead.
fn classify(file: File) -> Result<Result<Series, String>> {
    let text = |tag| file.header.text(tag).unwrap_or_default();
    match text(tags::MODALITY).as_str() {
        "CT" => {}
        "" => return Ok(Err("without a modality".into())),
        other => return Ok(Err(format!("of modality {other:.16}"))),
    }
    if text(tags::IMAGE_TYPE).contains("LOCALIZER") {
        return Ok(Err("of a localizer".into()));
    }
    // Secondary captures: screenshots and dose reports.
    let is_capture = text(tags::SOP_CLASS_UID).starts_with("1.2.840.10008.5.1.4.1.1.7");
    let size =
        file.header.short(tags::COLUMNS).zip(file.header.short(tags::ROWS)).filter(|_| file.pixel_element.is_some());
    let Some((columns, rows)) = size else {
        let is_image = text(tags::SOP_CLASS_UID).starts_with("1.2.840.10008.5.1.4.1.1.2");
        return if is_image { Err(damaged("it ends before its pixels")) } else { Ok(Err("without an image".into())) };
    };
    if is_capture || file.header.short(tags::SAMPLES_PER_PIXEL) != Some(1) {
        return Ok(Err("of a screenshot or report".into()));
    }
    let (frames, mut slices) = (frames::of(&file.header)?, Vec::new());
    for (index, frame) in frames.iter().enumerate() {
        // "US" is unspecified, which older scanners write for Hounsfield units.
        if let Some(unit) = frame.text(tags::RESCALE_TYPE).filter(|unit| !unit.starts_with('H') && unit != "US") {
            return Ok(Err(format!("in {unit:.16} and not Hounsfield units")));
        }
        let Some(plane) = frame.plane()? else { return Ok(Err("without a position or pixel spacing".into())) };
        slices.push(Slice {
            entry: 0,
            frame: index,
            frames: frames.len(),
            instance: text(tags::SOP_INSTANCE_UID),
            size: [columns.into(), rows.into()],
            plane,
            slope: frame.number(tags::RESCALE_SLOPE)?.unwrap_or(1.0),
            intercept: frame.number(tags::RESCALE_INTERCEPT)?.unwrap_or(0.0),
            lossy: file.syntax.lossy || text(tags::LOSSY_IMAGE_COMPRESSION) == "01",
        });
    }
    Ok(Ok(Series {
        uid: text(tags::SERIES_INSTANCE_UID),
        number: text(tags::SERIES_NUMBER),
        description: text(tags::SERIES_DESCRIPTION),
        frame_of_reference: file.header.text(tags::FRAME_OF_REFERENCE_UID),
        slices,
    }))
}

fn counted(set_aside: &SetAside) -> String {
    set_aside.iter().map(|(reason, count)| format!("{count} file(s) {reason}")).collect::<Vec<_>>().join(", ")
}

fn survey(files: &Collection) -> Result<(Vec<Series>, SetAside)> {
    let (mut by_uid, mut set_aside) = (BTreeMap::<String, Series>::new(), SetAside::new());
    for (entry, file) in files.survey(classify)?.into_iter().enumerate() {
        match file.unwrap_or(Err("that are not DICOM".into())) {
            Ok(mut series) => {
                let slices = std::mem::take(&mut series.slices).into_iter().map(|slice| Slice { entry, ..slice });
                by_uid.entry(series.uid.clone()).or_insert(series).slices.extend(slices);
            }
            Err(reason) => *set_aside.entry(reason).or_default() += 1,
        }
    }
    if by_uid.is_empty() {
        refuse!("holds no CT series; it has {}", counted(&set_aside));
    }
    Ok((by_uid.into_values().collect(), set_aside))
}

fn listed(series: &[Series]) -> String {
    let line = |series: &Series| {
        let Series { uid, number, description, slices, .. } = series;
        format!("series {number:.12} '{description:.32}' ({} slices, {uid:.64})", slices.len())
    };
    series.iter().take(SERIES_LISTED).map(line).collect::<Vec<_>>().join(", ")
}

/// The series that is asked for, or that a mask was drawn on, or the only volume. `Err` holds the candidates.
fn choose(all: Vec<Series>, wanted: Option<&str>, references: &[&Reference]) -> Result<Result<Series, Vec<Series>>> {
    let is_wanted =
        |series: &Series| wanted.is_none_or(|wanted| [&series.uid, &series.number].contains(&&wanted.to_owned()));
    if let (Some(wanted), false) = (wanted, all.iter().any(is_wanted)) {
        refuse!("has no CT series '{wanted}'; it has {}", listed(&all));
    }
    let is_drawn_on = |series: &Series| references.iter().any(|mask| mask.series.contains(&series.uid));
    let mut candidates = all;
    for test in [&is_wanted as &dyn Fn(&Series) -> bool, &is_drawn_on, &|series| series.slices.len() > 1] {
        if candidates.iter().any(test) {
            candidates.retain(test);
        }
    }
    Ok(<[Series; 1]>::try_from(candidates).map(|[only]| only))
}

/// Checks the files as far as can be done without a mask. With several series, it lists them.
pub fn describe(files: Collection, wanted: Option<&str>) -> Result<Result<Volume, String>> {
    Ok(match choose(survey(&files)?.0, wanted, &[])? {
        Ok(series) => Ok(stack::volume(files, series.slices)?.0),
        Err(several) => {
            Err(format!("{} CT series, among which a mask must choose: {}", several.len(), listed(&several)))
        }
    })
}

pub fn read_scan(files: Collection, wanted: Option<&str>, references: &[&Reference]) -> Result<(Volume, Vec<Warning>)> {
    let (all, mut set_aside) = survey(&files)?;
    let ct_files = files.len() - set_aside.values().sum::<usize>();
    let series = match choose(all, wanted, references)? {
        Ok(series) => series,
        Err(several) => refuse!("holds several CT series; name one with `series`: {}", listed(&several)),
    };
    let mut warnings = Vec::new();
    for mask in references.iter().filter(|mask| !mask.series.contains(&series.uid)) {
        let frames = &mask.frames_of_reference;
        if series.frame_of_reference.as_ref().is_some_and(|frame| !frames.is_empty() && !frames.contains(frame)) {
            refuse!("is not the scan that the mask was drawn on: their series and frames of reference differ");
        }
        let message = "the mask was drawn on another series of this study, so the lesions may have moved";
        warnings.extend((!mask.series.is_empty()).then(|| Warning::new("other_series", message)));
    }
    if series.slices.iter().any(|slice| slice.lossy) {
        warnings.push(Warning::new("lossy_compression", "the CT has been compressed with loss, which alters texture"));
    }
    let (volume, files_used) = stack::volume(files, series.slices)?;
    set_aside
        .extend((ct_files > files_used).then(|| ("of other CT images, or copies".to_owned(), ct_files - files_used)));
    warnings.extend(
        (!set_aside.is_empty()).then(|| Warning::new("set_aside", format!("set aside {}", counted(&set_aside)))),
    );
    Ok((volume, warnings))
}
