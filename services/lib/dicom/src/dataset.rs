//! A file's elements up to its pixels (PS3.5 section 7), within limits of size and nesting. dicom-rs decodes each
//! element's header; its own tree builder trusts claimed lengths and recurses without bound.

use std::io::{self, BufRead, BufReader, Read, Take};

use dicom_core::header::DataElementHeader;
use dicom_core::{Tag, VR};
use dicom_dictionary_std::tags;
use dicom_encoding::Decode;
use dicom_encoding::decode::explicit_be::ExplicitVRBigEndianDecoder;
use dicom_encoding::decode::explicit_le::ExplicitVRLittleEndianDecoder;
use dicom_encoding::decode::implicit_le::ImplicitVRLittleEndianDecoder;
use flate2::bufread::DeflateDecoder;
use immunofuse_domain::{Error, Result, refuse};

use super::syntax::{self, Layout, Syntax};

/// A structure set with a body outline on 1,000 slices is about 50 MB.
const MAX_HEADER_BYTES: u64 = 256 << 20;
const MAX_ELEMENTS: usize = 4_000_000;
const MAX_NESTING: usize = 32;
const PREAMBLE: usize = 128;
pub const ITEM: Tag = Tag(0xfffe, 0xe000);
const ITEM_END: Tag = Tag(0xfffe, 0xe00d);
pub const SEQUENCE_END: Tag = Tag(0xfffe, 0xe0dd);

/// The public elements of a data set.
#[derive(Default)]
pub struct Item {
    values: Vec<(Tag, Vec<u8>)>,
    sequences: Vec<(Tag, Vec<Item>)>,
    big_endian: bool,
}

impl Item {
    fn bytes(&self, tag: Tag) -> Option<&[u8]> {
        self.values.iter().find(|(known, _)| *known == tag).map(|(_, bytes)| &bytes[..])
    }

    /// `None` if it is absent or empty.
    pub fn text(&self, tag: Tag) -> Option<String> {
        let text = String::from_utf8_lossy(self.bytes(tag)?);
        Some(text.trim_matches([' ', '\0']).to_owned()).filter(|text| !text.is_empty())
    }

    /// The values of a decimal or integer string; none if it is absent.
    pub fn numbers(&self, tag: Tag) -> Result<Vec<f64>> {
        let number = |word: &str| match word.trim().parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(number),
            _ => refuse!("has an element {tag} that is not made of numbers"),
        };
        self.text(tag).map_or(Ok(Vec::new()), |text| text.split('\\').map(number).collect())
    }

    pub fn number(&self, tag: Tag) -> Result<Option<f64>> {
        Ok(self.numbers(tag)?.first().copied())
    }

    pub fn short(&self, tag: Tag) -> Option<u16> {
        let bytes = *self.bytes(tag)?.first_chunk()?;
        Some(if self.big_endian { u16::from_be_bytes(bytes) } else { u16::from_le_bytes(bytes) })
    }

    /// An unsigned or signed value of 32 bits, such as a slide's size or a frame's place in it.
    pub fn long(&self, tag: Tag) -> Option<i32> {
        let bytes = *self.bytes(tag)?.first_chunk()?;
        Some(if self.big_endian { i32::from_be_bytes(bytes) } else { i32::from_le_bytes(bytes) })
    }

    pub fn items(&self, tag: Tag) -> &[Self] {
        self.sequences.iter().find(|(known, _)| *known == tag).map_or(&[], |(_, items)| items)
    }

    /// The first item of each sequence: the functional groups, of which the standard defines a few dozen for a frame.
    pub fn groups(&self) -> impl Iterator<Item = &Self> {
        self.sequences.iter().filter_map(|(_, items)| items.first()).take(64)
    }

    pub fn descendants(&self) -> Vec<&Self> {
        let children = self.sequences.iter().flat_map(|(_, items)| items);
        children.flat_map(|child| [child].into_iter().chain(child.descendants())).collect()
    }
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("is truncated or damaged DICOM: {cause}"))
}

/// Whether a file starts as DICOM does: with its preamble, or, as older planning systems write, with an element.
pub fn recognises(start: &[u8]) -> bool {
    start.get(PREAMBLE..PREAMBLE + 4) == Some(b"DICM") || matches!(start, [2 | 8, 0, 0..=0x60, 0, ..])
}

pub struct Reader<'a> {
    pub source: Take<Box<dyn BufRead + 'a>>,
    elements: usize,
}

impl Reader<'_> {
    pub fn element(&mut self, layout: Layout) -> Result<DataElementHeader> {
        self.elements += 1;
        if self.elements > MAX_ELEMENTS {
            refuse!("has more than the limit of {MAX_ELEMENTS} DICOM elements");
        }
        let decoded = match layout {
            Layout::Implicit => ImplicitVRLittleEndianDecoder::with_std_dict().decode_header(&mut self.source),
            Layout::Explicit => ExplicitVRLittleEndianDecoder::default().decode_header(&mut self.source),
            Layout::BigEndian => ExplicitVRBigEndianDecoder::default().decode_header(&mut self.source),
        };
        decoded.map(|(header, _)| header).map_err(damaged)
    }

    /// Memory grows with the bytes that are there, whatever length is claimed.
    pub fn value(&mut self, length: u64) -> Result<Vec<u8>> {
        if length > self.source.limit() {
            return Err(damaged(format!("an element claims {length} bytes, which is over the limit")));
        }
        let mut bytes = Vec::with_capacity(length.min(1 << 22) as usize);
        match self.source.by_ref().take(length).read_to_end(&mut bytes).map_err(damaged)? {
            read if read as u64 == length => Ok(bytes),
            read => Err(damaged(format!("it ends {read} bytes into an element of {length}"))),
        }
    }

    /// What remains of the limit once an element has been read to its end, if it states its length.
    fn end_of(&self, header: &DataElementHeader) -> Option<u64> {
        header.len.get().map(|length| self.source.limit().saturating_sub(length.into()))
    }

    fn sequence(&mut self, header: &DataElementHeader, layout: Layout, depth: usize) -> Result<Vec<Item>> {
        if depth > MAX_NESTING {
            refuse!("nests DICOM sequences more than {MAX_NESTING} deep");
        }
        // A sequence that a converter did not know stays implicit (section 6.2.2).
        let layout = if header.vr == VR::UN { Layout::Implicit } else { layout };
        let (end, mut items) = (self.end_of(header), Vec::new());
        while end.is_none_or(|end| self.source.limit() > end) {
            match self.element(layout)? {
                item if item.tag == SEQUENCE_END => break,
                item if item.tag != ITEM => return Err(damaged(format!("sequence {} holds no item", header.tag))),
                // The fragments of an icon.
                item if header.tag == tags::PIXEL_DATA => drop(self.value(item.len.0.into())?),
                item => items.push(self.item(layout, self.end_of(&item), depth + 1)?.0),
            }
        }
        Ok(items)
    }

    /// Reads up to `end`, an item's delimiter, or at the top level the pixels, whose header it returns.
    fn item(&mut self, layout: Layout, end: Option<u64>, depth: usize) -> Result<(Item, Option<DataElementHeader>)> {
        let mut item = Item { big_endian: layout == Layout::BigEndian, ..Item::default() };
        while end.is_none_or(|end| self.source.limit() > end) {
            // Some writers pad a file with zeros.
            if depth == 0 && matches!(self.source.fill_buf().map_err(damaged)?, [] | [0, 0, 0, 0, ..]) {
                break;
            }
            let header = self.element(layout)?;
            let is_public = header.tag.group() % 2 == 0;
            match (header.tag, header.len.get().filter(|_| header.vr != VR::SQ)) {
                (ITEM_END, _) => break,
                (tags::PIXEL_DATA, _) if depth == 0 => return Ok((item, Some(header))),
                (tag, Some(length)) => item.values.extend(is_public.then_some((tag, self.value(length.into())?))),
                (tag, None) => {
                    item.sequences.extend(is_public.then_some((tag, self.sequence(&header, layout, depth)?)))
                }
            }
        }
        Ok((item, None))
    }
}

/// A file that has been read up to its pixels.
pub struct File<'a> {
    pub header: Item,
    pub syntax: Syntax,
    pub pixel_element: Option<DataElementHeader>,
    /// Where the pixels' value starts in the file, unless it is deflated.
    pub pixel_offset: u64,
    pub reader: Reader<'a>,
}

impl<'a> File<'a> {
    /// `None` if it is not DICOM.
    pub fn open(mut source: impl Read + 'a) -> Result<Option<Self>> {
        let mut start = Vec::new();
        source.by_ref().take(1_024).read_to_end(&mut start).map_err(damaged)?;
        if !recognises(&start) {
            return Ok(None);
        }
        let mut start = io::Cursor::new(start);
        start.set_position(if start.get_ref().get(PREAMBLE..PREAMBLE + 4) == Some(b"DICM") {
            PREAMBLE as u64 + 4
        } else {
            0
        });
        let preamble = start.position();
        let source: Box<dyn BufRead> = Box::new(BufReader::new(start.chain(source)));
        let mut reader = Reader { source: source.take(MAX_HEADER_BYTES), elements: 0 };

        let mut meta = Item::default();
        while reader.source.fill_buf().map_err(damaged)?.starts_with(&[2, 0]) {
            let header = reader.element(Layout::Explicit)?;
            meta.values.push((header.tag, reader.value(header.len.0.into())?));
        }
        let has_vr = reader
            .source
            .fill_buf()
            .map_err(damaged)?
            .get(4..6)
            .is_some_and(|vr| vr.iter().all(u8::is_ascii_uppercase));
        let unstated = if has_vr { syntax::EXPLICIT } else { syntax::IMPLICIT };
        let syntax = Syntax::new(meta.text(tags::TRANSFER_SYNTAX_UID).as_deref().unwrap_or(unstated));
        if syntax.deflated {
            let inflated: Box<dyn BufRead> = Box::new(BufReader::new(DeflateDecoder::new(reader.source.into_inner())));
            reader.source = inflated.take(MAX_HEADER_BYTES);
        }
        let (header, pixel_element) = reader.item(syntax.layout, None, 0)?;
        Ok(Some(Self {
            header,
            syntax,
            pixel_element,
            pixel_offset: preamble + MAX_HEADER_BYTES - reader.source.limit(),
            reader,
        }))
    }

    /// For a file that has no pixels.
    pub fn into_complete_header(self) -> Result<Item> {
        match self.reader.source.limit() {
            0 => refuse!("is larger than the limit of {} MiB", MAX_HEADER_BYTES >> 20),
            _ => Ok(self.header),
        }
    }
}
