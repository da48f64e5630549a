//! PackBits, and the RLE of PS3.5 annex G that is made of it.

/// The first `length` bytes; `None` if there are fewer.
pub fn unpack_bits(mut packed: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let (&count, rest) = packed.split_first()?;
        let (literal, rest) =
            rest.split_at_checked(if count < 128 { count + 1 } else { u8::from(count > 128) }.into())?;
        match (count, literal) {
            (129.., &[byte]) => bytes.resize(bytes.len() + 257 - usize::from(count), byte),
            _ => bytes.extend_from_slice(literal),
        }
        packed = rest;
    }
    bytes.truncate(length);
    Some(bytes)
}

/// A frame's segments: one for each byte of each sample of a pixel, the most significant first.
pub fn segments(frame: &[u8], count: usize, pixels: usize) -> Result<Vec<Vec<u8>>, String> {
    let header: Vec<usize> =
        frame.as_chunks().0.iter().take(16).map(|word| u32::from_le_bytes(*word) as usize).collect();
    if header.len() < 16 || header[0] != count || !(1..16).contains(&count) {
        return Err("the RLE header does not fit the pixel size".into());
    }
    let segment =
        |n: usize| unpack_bits(frame.get(header[n]..if n < count { header[n + 1] } else { frame.len() })?, pixels);
    (1..=count).map(segment).collect::<Option<_>>().ok_or_else(|| "an RLE segment is cut short".into())
}
