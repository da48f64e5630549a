//! A text file, gzipped or not, read a block of whole lines at a time so that memory does not grow with it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use memchr::{memchr, memchr_iter, memrchr};

use crate::{Error, Result, refuse};

/// After decompression, for a file that is held in memory.
pub const MAX_HELD_BYTES: u64 = 1 << 30;
/// Likewise for one that is streamed. A large cohort's MAF is a few gigabytes.
pub const MAX_STREAMED_BYTES: u64 = 16 << 30;
/// For a line, or a JSON document.
const MAX_PIECE_BYTES: usize = 256 << 20;
/// Small enough to stay in the processor's cache.
pub const BLOCK_BYTES: usize = 256 << 10;

/// How the empty block that closes a bgzip file begins, and its length (SAM specification, section 4.1.2).
const BGZF_LAST_BLOCK: (&[u8], usize) = (b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0", 28);

pub struct Text {
    source: Box<dyn Read>,
    buffer: Vec<u8>,
    /// The number of the line that the buffer starts with.
    line: u64,
    consumed: u64,
    limit: u64,
    exhausted: bool,
}

pub struct Lines<'a> {
    pub text: &'a str,
    pub first: u64,
    pub newline: u8,
    pub is_last: bool,
}

fn newline_of(bytes: &[u8]) -> u8 {
    if memchr(b'\n', bytes).is_some() { b'\n' } else { b'\r' }
}

/// bgzip writes many small archives in a row, so a file cut between two of them is still valid gzip.
fn check_bgzf_end(file: &mut BufReader<File>) -> Result<()> {
    let mut last = [0; BGZF_LAST_BLOCK.1];
    let read = file.seek(SeekFrom::End(-(last.len() as i64))).and_then(|_| file.read_exact(&mut last));
    if read.is_err() || !last.starts_with(BGZF_LAST_BLOCK.0) {
        refuse!("lacks the mark that ends a bgzip file; it may be truncated");
    }
    file.rewind().map_err(Error::unreadable)
}

impl<'a> Lines<'a> {
    /// Each line with its number, without its ending.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &'a str)> + use<'a> {
        let (text, mut start) = (self.text, 0);
        let unended = text.as_bytes().last().is_some_and(|&last| last != self.newline).then_some(text.len());
        (self.first..).zip(memchr_iter(self.newline, text.as_bytes()).chain(unended).map(move |end| {
            let line = &text[std::mem::replace(&mut start, end + 1)..end];
            line.trim_end_matches('\r')
        }))
    }
}

impl Text {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::invalid(format!("cannot be opened: {error}")))?;
        let mut file = BufReader::with_capacity(64 << 10, file);
        let magic = file.fill_buf().map_err(Error::unreadable)?;
        let is_gzip = magic.starts_with(&[0x1f, 0x8b]);
        if is_gzip && magic.get(12..14) == Some(b"BC") {
            check_bgzf_end(&mut file)?;
        }
        let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let source = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
        let mut text =
            Self { source, buffer: Vec::new(), line: 1, consumed: 0, limit: MAX_STREAMED_BYTES, exhausted: false };
        text.fill(BLOCK_BYTES)?;
        if text.buffer.is_empty() {
            refuse!("is empty");
        }
        Ok(text)
    }

    fn fill(&mut self, bytes: usize) -> Result<()> {
        let wanted = bytes.saturating_sub(self.buffer.len());
        let read = self.source.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
        self.exhausted |=
            read.map_err(|error| Error::invalid(format!("cannot be read; it may be truncated: {error}")))? < wanted;
        if self.consumed + self.buffer.len() as u64 > self.limit {
            refuse!("is larger than the limit of {} GiB", self.limit >> 30);
        }
        Ok(())
    }

    /// The next bytes, by which a format is told.
    pub fn start(&self) -> &[u8] {
        &self.buffer
    }

    pub fn limited_to(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let mut whole = self.limited_to(MAX_HELD_BYTES);
        whole.fill(MAX_HELD_BYTES as usize + 1).map(|()| whole.buffer)
    }

    /// The whole lines within about the next `bytes`, and at least one unless the file has ended.
    pub fn peek(&mut self, mut bytes: usize) -> Result<Lines<'_>> {
        let end = loop {
            if bytes > MAX_PIECE_BYTES {
                refuse!("line {} starts a row over the limit of {} MiB", self.line, MAX_PIECE_BYTES >> 20);
            }
            self.fill(bytes)?;
            if memchr(0, &self.buffer).is_some() {
                refuse!("holds binary data");
            }
            // A final carriage return may be half of a line ending.
            let settled = &self.buffer[..self.buffer.len().saturating_sub(1)];
            match memrchr(b'\n', &self.buffer).or_else(|| memrchr(b'\r', settled)) {
                _ if self.exhausted => break self.buffer.len(),
                Some(last) => break last + 1,
                None => bytes *= 2,
            }
        };
        let (lines, newline) = (&self.buffer[..end], newline_of(&self.buffer[..end]));
        match simdutf8::compat::from_utf8(lines) {
            Ok(text) => Ok(Lines { text, first: self.line, newline, is_last: self.exhausted }),
            Err(error) => {
                let line = self.line + memchr_iter(newline, &lines[..error.valid_up_to()]).count() as u64;
                refuse!("line {line} is not UTF-8 text; save the file as UTF-8")
            }
        }
    }

    /// For a document that is parsed in one piece.
    pub fn whole(&mut self) -> Result<&str> {
        match self.peek(MAX_PIECE_BYTES)? {
            Lines { text, is_last: true, .. } => Ok(text),
            _ => refuse!("is over the limit of {} MiB for one document; send it as NDJSON", MAX_PIECE_BYTES >> 20),
        }
    }

    pub fn consume(&mut self, bytes: usize) {
        let lines = &self.buffer[..bytes];
        self.line += memchr_iter(newline_of(lines), lines).count() as u64;
        self.consumed += bytes as u64;
        self.buffer.drain(..bytes);
    }

    /// Hands over blocks until the file ends. `read` says how many bytes it took, and gets the rest again with more.
    pub fn each_block(mut self, mut read: impl FnMut(&Lines) -> Result<usize>) -> Result<()> {
        let mut bytes = BLOCK_BYTES;
        loop {
            let lines = self.peek(bytes)?;
            let (taken, offered) = (read(&lines)?, lines.text.len());
            if lines.is_last {
                return Ok(());
            }
            self.consume(taken);
            let kept = self.buffer.len();
            bytes = if taken < offered { 2 * kept } else { kept + 1 }.next_power_of_two().max(BLOCK_BYTES);
        }
    }

    /// Visits each line that is not blank, and names the line in an error.
    pub fn each_line(self, mut visit: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
        self.each_block(|lines| {
            for (number, line) in lines.iter().filter(|(_, line)| !line.trim_ascii_start().is_empty()) {
                visit(number, line).map_err(|error| error.at(format_args!("line {number}")))?;
            }
            Ok(lines.text.len())
        })
    }
}
