//! Transfer syntaxes (PS3.5 section 10 and annex A).

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Layout {
    Implicit,
    Explicit,
    BigEndian,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Codec {
    Native,
    Rle,
    Jpeg,
    JpegLs,
    Jpeg2000,
    /// Frames stored as they are in fragments.
    Encapsulated,
    DeflatedFrames,
}

#[derive(Debug, Clone)]
pub struct Syntax {
    pub uid: String,
    pub layout: Layout,
    /// Everything after the file meta information is deflated.
    pub deflated: bool,
    /// `None` if its pixels cannot be decoded. Its header can still be read.
    pub codec: Option<Codec>,
    pub lossy: bool,
}

pub const IMPLICIT: &str = "1.2.840.10008.1.2";
pub const EXPLICIT: &str = "1.2.840.10008.1.2.1";

impl Syntax {
    pub fn new(uid: &str) -> Self {
        let variant = uid.strip_prefix(IMPLICIT).unwrap_or("private");
        let codec = match variant {
            "" | ".1" | ".1.99" | ".2" => Some(Codec::Native),
            ".1.98" => Some(Codec::Encapsulated),
            ".4.50" | ".4.51" | ".4.57" | ".4.70" => Some(Codec::Jpeg),
            ".4.80" | ".4.81" => Some(Codec::JpegLs),
            ".4.90" | ".4.91" => Some(Codec::Jpeg2000),
            ".5" => Some(Codec::Rle),
            ".8.1" => Some(Codec::DeflatedFrames),
            _ => None,
        };
        let layout = match variant {
            "" => Layout::Implicit,
            ".2" => Layout::BigEndian,
            _ => Layout::Explicit,
        };
        let lossy = [".4.50", ".4.51", ".4.81", ".4.91"].contains(&variant);
        Self { uid: uid.to_owned(), layout, deflated: variant == ".1.99", codec, lossy }
    }
}
