//! TIFF and BigTIFF directories. The `tiff` crate cannot follow NDPI's, whose offsets have 64 bits in a classic file.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use immunofuse_domain::{Error, Result, refuse};

const MAX_DIRECTORIES: usize = 1_024;
const MAX_ENTRIES: u64 = 4_096;
const MAX_VALUE_BYTES: u64 = 256 << 20;
pub const NDPI_FLAG: u16 = 65_420;

#[derive(Clone)]
pub struct Tiff {
    pub file: Arc<File>,
    pub length: u64,
    big_endian: bool,
    /// The bytes of an offset or count: 4, or 8 in a BigTIFF.
    word: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    kind: u64,
    count: u64,
    /// Where the value, or its offset, is written.
    field: u64,
    /// What NDPI adds to that offset.
    high_bits: u64,
}

#[derive(Clone)]
pub struct Directory {
    pub tiff: Tiff,
    entries: BTreeMap<u16, Entry>,
}

impl Tiff {
    pub fn bytes(&self, at: u64, length: u64) -> Result<Vec<u8>> {
        if at.saturating_add(length) > self.length || length > MAX_VALUE_BYTES {
            refuse!(
                "is a truncated or damaged TIFF: it refers to {length} bytes at {at}, and has {} in all",
                self.length
            );
        }
        let mut bytes = vec![0; length as usize];
        self.file.read_exact_at(&mut bytes, at).map_err(Error::unreadable)?;
        Ok(bytes)
    }

    fn number(&self, bytes: &[u8]) -> u64 {
        let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
    }

    fn number_at(&self, at: u64, length: u64) -> Result<u64> {
        Ok(self.number(&self.bytes(at, length)?))
    }

    /// A directory, and the offset of the next.
    pub fn directory(&self, at: u64) -> Result<(Directory, u64)> {
        let (count_bytes, entry_bytes) = (if self.word == 8 { 8 } else { 2 }, 4 + 2 * self.word);
        let (count, first) = (self.number_at(at, count_bytes)?, at + count_bytes);
        if !(1..=MAX_ENTRIES).contains(&count) {
            refuse!("is a truncated or damaged TIFF: a directory claims {count} entries");
        }
        let (table, end) = (self.bytes(first, count * entry_bytes)?, first + count * entry_bytes);
        let entries = table.chunks(entry_bytes as usize);
        let is_ndpi = self.word == 4 && entries.clone().any(|entry| self.number(&entry[..2]) == u64::from(NDPI_FLAG));
        let mut found = BTreeMap::new();
        for (place, entry) in (0..).zip(entries) {
            // Past 4 GiB, NDPI lists each entry's high bits after the directory.
            let high_bits =
                if is_ndpi && self.length > 1 << 32 { self.number_at(end + 8 + 4 * place, 4)? << 32 } else { 0 };
            let (kind, count) = (self.number(&entry[2..4]), self.number(&entry[4..4 + self.word as usize]));
            found.insert(
                self.number(&entry[..2]) as u16,
                Entry { kind, count, field: first + place * entry_bytes + 4 + self.word, high_bits },
            );
        }
        let next = self.number_at(end, if is_ndpi && self.length > 1 << 32 { 8 } else { self.word })?;
        Ok((Directory { tiff: self.clone(), entries: found }, next))
    }
}

pub fn read_all(file: File) -> Result<Vec<Directory>> {
    let mut tiff = Tiff {
        length: file.metadata().map_err(Error::unreadable)?.len(),
        file: Arc::new(file),
        big_endian: false,
        word: 4,
    };
    tiff.big_endian = tiff.bytes(0, 2)? == b"MM";
    tiff.word = if tiff.number_at(2, 2)? == 43 { 8 } else { 4 };
    // A classic TIFF of over 4 GiB can only be NDPI.
    let (mut next, mut directories) = (
        tiff.number_at(
            tiff.word,
            if tiff.length > 1 << 32 && tiff.word == 4 && tiff.number_at(8, 4)? < 64 { 8 } else { tiff.word },
        )?,
        Vec::new(),
    );
    while next != 0 || directories.is_empty() {
        if directories.len() == MAX_DIRECTORIES {
            refuse!("has over {MAX_DIRECTORIES} images, so it is a stack or damaged, and not a slide");
        }
        let directory;
        (directory, next) = tiff.directory(next)?;
        directories.push(directory);
    }
    Ok(directories)
}

impl Directory {
    pub fn has(&self, tag: u16) -> bool {
        self.entries.contains_key(&tag)
    }

    /// A value's bytes, the size of each of its numbers, and the entry. Empty if it is absent.
    fn value(&self, tag: u16) -> Result<(Vec<u8>, usize, u64)> {
        let Some(&Entry { kind, count, field, high_bits }) = self.entries.get(&tag) else {
            return Ok((Vec::new(), 1, 0));
        };
        let (size, parts) = match kind {
            3 | 8 => (2, 1),
            4 | 9 | 11 | 13 => (4, 1),
            5 | 10 => (4, 2),
            12 | 16..=18 => (8, 1),
            _ => (1, 1),
        };
        let length = count.saturating_mul(size * parts);
        let is_inline = length <= self.tiff.word;
        let at = if is_inline { field } else { self.tiff.number_at(field, self.tiff.word)? + high_bits };
        Ok((self.tiff.bytes(at, length)?, size as usize, if is_inline { high_bits } else { 0 }))
    }

    pub fn bytes(&self, tag: u16) -> Result<Vec<u8>> {
        Ok(self.value(tag)?.0)
    }

    pub fn text(&self, tag: u16) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(tag)?).trim_end_matches('\0').to_owned())
    }

    /// A fraction is two numbers, and a float is its bits.
    pub fn numbers(&self, tag: u16) -> Result<Vec<u64>> {
        let (bytes, size, high_bits) = self.value(tag)?;
        Ok(bytes.chunks(size).map(|number| self.tiff.number(number) | high_bits).collect())
    }

    pub fn number(&self, tag: u16) -> Result<Option<u64>> {
        Ok(self.numbers(tag)?.first().copied())
    }
}
