//! DICOM whole-slide images: a file for each level, or for each part of one (PS3.3 A.32.8 and C.8.12).

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use immunofuse_dicom::{Codec as Syntax, Collection, File, ITEM, Item, SEQUENCE_END, Tag, damaged, tags};
use immunofuse_domain::{Result, refuse};

use super::codec::{Codec, Compression};
use super::level::{Area, Level, Packing, Source, tile_count};
use super::{NOT_BRIGHTFIELD, Pyramid};

struct Instance {
    series: [String; 2],
    concatenation: Option<String>,
    size: [usize; 2],
    tile: [usize; 2],
    mpp: Option<[f64; 2]>,
    frames: usize,
    /// Each frame's tile, if frames say where they lie. Otherwise they are in reading order, from `first_frame`.
    places: Option<Vec<usize>>,
    first_frame: usize,
    pixel_offset: u64,
    is_native: bool,
    is_planar: bool,
    codec: Codec,
}

fn codec(file: &File) -> Result<Codec> {
    let (colours, bits) =
        (file.header.short(tags::SAMPLES_PER_PIXEL).unwrap_or(3), file.header.short(tags::BITS_ALLOCATED).unwrap_or(8));
    if (colours, bits) != (3, 8) {
        refuse!("has {colours} channel(s) of {bits} bits, {NOT_BRIGHTFIELD}");
    }
    let photometric = file.header.text(tags::PHOTOMETRIC_INTERPRETATION);
    let compression = match file.syntax.codec.filter(|_| !file.syntax.deflated) {
        Some(Syntax::Native | Syntax::Encapsulated) if photometric.as_deref() != Some("YBR_FULL_422") => {
            Compression::None
        }
        Some(Syntax::Rle) => Compression::DicomRle,
        Some(Syntax::Jpeg) => Compression::Jpeg(Vec::new()),
        Some(Syntax::Jpeg2000) => Compression::Jpeg2000,
        _ => refuse!(
            "has transfer syntax {}, which is not read for slides; export it as JPEG or JPEG 2000",
            file.syntax.uid
        ),
    };
    let is_ycbcr = photometric.map_or(matches!(compression, Compression::Jpeg(_)), |name| name.starts_with("YBR"));
    Ok(Codec::of(compression, is_ycbcr))
}

fn places(header: &Item, size: [usize; 2], tile: [usize; 2]) -> Result<Option<Vec<usize>>> {
    let position = |frame: &Item| {
        let plane = frame.items(tags::PLANE_POSITION_SLIDE_SEQUENCE).first()?;
        let [x, y] =
            [tags::COLUMN_POSITION_IN_TOTAL_IMAGE_PIXEL_MATRIX, tags::ROW_POSITION_IN_TOTAL_IMAGE_PIXEL_MATRIX]
                .map(|tag| plane.long(tag));
        Some([x?, y?].map(|from_one| (i64::from(from_one) - 1) as usize))
    };
    let place = |at: [usize; 2]| match (0..2).all(|axis| at[axis] < size[axis] && at[axis].is_multiple_of(tile[axis])) {
        true => Ok(at[1] / tile[1] * size[0].div_ceil(tile[0]) + at[0] / tile[0]),
        false => refuse!("has frames that overlap or lie off its grid of tiles, which are not read"),
    };
    let positions: Option<Vec<_>> =
        header.items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE).iter().map(position).collect();
    positions
        .filter(|positions| !positions.is_empty())
        .map(|positions| positions.into_iter().map(place).collect())
        .transpose()
}

fn pixel_size(header: &Item) -> Result<Option<[f64; 2]>> {
    let groups = [tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE, tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE]
        .map(|tag| header.items(tag).first());
    for item in
        groups.into_iter().flatten().flat_map(|group| group.items(tags::PIXEL_MEASURES_SEQUENCE)).chain([header])
    {
        if let [between_rows, between_columns] = item.numbers(tags::PIXEL_SPACING)?[..] {
            return Ok(Some([between_columns, between_rows].map(|mm| mm * 1e3)));
        }
    }
    let width_mm = header.long(tags::IMAGED_VOLUME_WIDTH).map(|bits| f64::from(f32::from_bits(bits.cast_unsigned())));
    let columns = header.long(tags::TOTAL_PIXEL_MATRIX_COLUMNS);
    Ok(width_mm.filter(|mm| *mm > 0.0).zip(columns).map(|(mm, columns)| [mm * 1e3 / f64::from(columns); 2]))
}

/// `None` for a label, an overview, or anything that is not a slide.
fn instance(file: File) -> Result<Option<Instance>> {
    let (header, text) = (&file.header, |tag| file.header.text(tag).unwrap_or_default());
    let is_slide = text(tags::MODALITY) == "SM" || text(tags::SOP_CLASS_UID) == "1.2.840.10008.5.1.4.1.1.77.1.6";
    if !is_slide
        || ["LABEL", "OVERVIEW", "THUMBNAIL", "LOCALIZER"].iter().any(|kind| text(tags::IMAGE_TYPE).contains(kind))
    {
        return Ok(None);
    }
    let element = file.pixel_element.ok_or_else(|| damaged("it ends before its pixels"))?;
    let tile = [tags::COLUMNS, tags::ROWS].map(|tag| header.short(tag).map_or(0, usize::from));
    let frames = header.number(tags::NUMBER_OF_FRAMES)?.unwrap_or(1.0) as usize;
    let size = match [tags::TOTAL_PIXEL_MATRIX_COLUMNS, tags::TOTAL_PIXEL_MATRIX_ROWS].map(|tag| header.long(tag)) {
        [Some(width), Some(height)] => [width, height].map(|side| side.cast_unsigned() as usize),
        _ if frames == 1 => tile,
        _ => return Err(damaged("it does not say how its frames make an image")),
    };
    tile_count(size, tile)?;
    Ok(Some(Instance {
        series: [tags::SERIES_INSTANCE_UID, tags::SERIES_NUMBER].map(text),
        concatenation: header.text(tags::CONCATENATION_UID),
        size,
        tile,
        mpp: pixel_size(header)?,
        frames,
        places: places(header, size, tile)?,
        first_frame: header.long(tags::CONCATENATION_FRAME_OFFSET_NUMBER).unwrap_or(0).cast_unsigned() as usize,
        pixel_offset: file.pixel_offset,
        is_native: element.len.is_defined(),
        is_planar: header.short(tags::PLANAR_CONFIGURATION) == Some(1),
        codec: codec(&file)?,
    }))
}

/// Each frame's fragments with their headers. Where a frame has several, the first starts with its codec's marker.
fn encapsulated(file: &std::fs::File, bytes: Range<u64>, frames: usize) -> Result<Vec<Range<u64>>> {
    let (mut at, mut fragments) = (bytes.start, Vec::new());
    loop {
        let mut header = [0; 10];
        let read = file.read_at(&mut header, at).unwrap_or(0).min(bytes.end.saturating_sub(at) as usize);
        let [group, element, low, high, start] =
            [0, 2, 4, 6, 8].map(|at| u16::from_le_bytes([header[at], header[at + 1]]));
        let end = at + 8 + (u64::from(high) << 16 | u64::from(low));
        match Tag(group, element) {
            SEQUENCE_END if read >= 8 => break,
            ITEM if end <= bytes.end && fragments.len() <= 64 * frames => {
                fragments.push((at..end, [0xd8ff, 0x4fff].contains(&start)))
            }
            _ => return Err(damaged(format!("its pixels break off at fragment {}", fragments.len()))),
        }
        at = end;
    }
    let (one_each, mut extents) = (fragments.len() == frames + 1, Vec::<Range<u64>>::new());
    // The first is a table of offsets.
    for (fragment, starts_stream) in fragments.into_iter().skip(1) {
        match extents.last_mut() {
            Some(frame) if !one_each && !starts_stream => frame.end = fragment.end,
            _ => extents.push(fragment),
        }
    }
    Ok(extents)
}

/// Further focal planes and optical paths repeat the tiles, and only the first is read.
fn area(instance: &Instance, file: std::fs::File, bytes: Range<u64>) -> Result<Area> {
    let (start, frame_bytes) = (bytes.start + instance.pixel_offset, 3 * (instance.tile[0] * instance.tile[1]) as u64);
    let frames = match instance.is_native {
        true => (0..(bytes.end.saturating_sub(start) / frame_bytes).min(instance.frames as u64))
            .map(|n| start + n * frame_bytes..start + (n + 1) * frame_bytes)
            .collect(),
        false => encapsulated(&file, start..bytes.end, instance.frames.min(1 << 30))?,
    };
    if frames.len() != instance.frames || instance.places.as_ref().is_some_and(|places| places.len() != frames.len()) {
        return Err(damaged(format!("it has pixels for {} of its {} frames", frames.len(), instance.frames)));
    }
    let mut extents = vec![0..0; tile_count(instance.size, instance.tile)?];
    for (number, frame) in frames.into_iter().enumerate().rev() {
        let place = instance.places.as_ref().map_or(instance.first_frame + number, |places| places[number]);
        extents.get_mut(place).into_iter().for_each(|extent| *extent = frame.clone());
    }
    let mut packing = if instance.is_native { Packing::Together } else { Packing::Fragments };
    if instance.is_native && instance.is_planar {
        let third = |extent: &Range<u64>, plane: u64| extent.start + plane * (extent.end - extent.start) / 3;
        extents = (0..3)
            .flat_map(|plane| extents.iter().map(move |extent| third(extent, plane)..third(extent, plane + 1)))
            .collect();
        packing = Packing::Planes;
    }
    Area::stored(
        instance.size,
        instance.tile,
        Source::Stored { file: Arc::new(file), extents, packing, codec: instance.codec.clone() },
        bytes.end,
    )
}

pub fn read(files: &Collection, series: Option<&str>) -> Result<Pyramid> {
    let mut instances: Vec<(usize, Instance)> =
        (0..).zip(files.survey(instance)?).filter_map(|(entry, found)| Some((entry, found??))).collect();
    let listed = Vec::from_iter(instances.iter().map(|(_, found)| found.series[0].clone()).collect::<BTreeSet<_>>());
    instances.retain(|(_, found)| series.is_none_or(|wanted| found.series.iter().any(|name| name == wanted)));
    if listed.is_empty() {
        refuse!("holds no DICOM slide, or only its label and overview");
    }
    if instances.is_empty() || instances.iter().any(|(_, found)| found.series[0] != instances[0].1.series[0]) {
        refuse!("holds {} slide(s); name one with `series`: {}", listed.len(), listed.join(", "));
    }
    let mut by_size = BTreeMap::<[usize; 2], Vec<(usize, Instance)>>::new();
    instances.into_iter().for_each(|found| by_size.entry(found.1.size).or_default().push(found));

    let mut pyramid = Pyramid { levels: Vec::new(), mpp: None, frame: None };
    for (size, mut parts) in by_size.into_iter().rev() {
        let (concatenation, tiles) = (parts[0].1.concatenation.clone(), tile_count(size, parts[0].1.tile)?);
        parts.retain(|(_, part)| part.concatenation == concatenation);
        parts.sort_by_key(|(_, part)| part.first_frame);
        parts.dedup_by_key(|(_, part)| part.first_frame);
        let in_a_row = parts
            .iter()
            .try_fold(0, |next, (_, part)| (part.first_frame == next).then(|| next.saturating_add(part.frames)));
        if in_a_row.is_none_or(|frames| frames < tiles && parts[0].1.places.is_none()) {
            refuse!(
                "lacks some of the {tiles} tiles of its {} x {} image; a file of it may be missing",
                size[0],
                size[1]
            );
        }
        pyramid.mpp = if pyramid.levels.is_empty() { parts[0].1.mpp } else { pyramid.mpp };
        let open = |(entry, part): &(usize, Instance)| {
            files
                .seekable(*entry)
                .and_then(|(file, bytes)| area(part, file, bytes).map_err(|error| files.locate(*entry, error)))
        };
        pyramid.levels.push(Level { size, areas: parts.iter().map(open).collect::<Result<_>>()? });
    }
    Ok(pyramid)
}
