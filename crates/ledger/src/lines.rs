//! Reading the file line by line, in either direction, in bounded memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// Longer lines are never written, and are read as damage.
pub const LONGEST_LINE: usize = 16 << 20;
const BATCH_BYTES: usize = 2 << 20;

pub struct RawLine {
    pub offset: u64,
    /// Just past the newline, or the end of the file if there is none.
    pub end: u64,
    /// Without the newline or a byte-order mark.
    pub bytes: Vec<u8>,
    pub terminated: bool,
}

impl RawLine {
    fn new(offset: u64, mut bytes: Vec<u8>) -> Option<Self> {
        let end = offset + bytes.len() as u64;
        let terminated = bytes.pop_if(|byte| *byte == b'\n').is_some();
        if offset == 0 && bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..3);
        }
        (!bytes.trim_ascii().is_empty()).then_some(Self { offset, end, bytes, terminated })
    }

    /// A crash leaves a line without its end, or with blocks that were never written and read as zeros.
    pub fn is_torn(&self) -> bool {
        !self.terminated || self.bytes.contains(&0)
    }
}

/// The lines between two offsets that are not blank.
pub struct Lines {
    file: File,
    /// The part of the file that has not been read into `buffer`.
    unread: std::ops::Range<u64>,
    buffer: Vec<u8>,
    /// How much of the buffer's start has been handed out, when reading forward.
    consumed: usize,
    /// Starts small, because most readers want only a few lines.
    block: u64,
}

impl Lines {
    pub fn new(file: File, unread: std::ops::Range<u64>) -> Self {
        Self { file, unread, buffer: Vec::new(), consumed: 0, block: 4096 }
    }

    fn next_block_length(&mut self) -> u64 {
        self.block = (self.block * 2).min(1 << 20);
        self.block.min(self.unread.end - self.unread.start)
    }

    pub fn forward(&mut self) -> io::Result<Option<RawLine>> {
        loop {
            let pending = &self.buffer[self.consumed..];
            let length = match memchr::memchr(b'\n', pending) {
                Some(newline) => newline + 1,
                None if self.unread.is_empty() && pending.is_empty() => return Ok(None),
                None if self.unread.is_empty() || pending.len() > LONGEST_LINE => pending.len(),
                None => {
                    self.buffer.drain(..std::mem::take(&mut self.consumed));
                    let (kept, more) = (self.buffer.len(), self.next_block_length());
                    self.buffer.resize(kept + more as usize, 0);
                    self.file.read_exact_at(&mut self.buffer[kept..], self.unread.start)?;
                    self.unread.start += more;
                    continue;
                }
            };
            let line =
                RawLine::new(self.unread.start - pending.len() as u64, pending[..length].to_vec());
            self.consumed += length;
            if line.is_some() {
                return Ok(line);
            }
        }
    }

    /// The next lines forward: enough to keep several cores busy. Empty at the end.
    pub fn next_batch(&mut self) -> io::Result<Vec<RawLine>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(line) = self.forward()?
        {
            bytes += line.bytes.len() + size_of::<RawLine>();
            batch.push(line);
        }
        Ok(batch)
    }

    pub fn backward(&mut self) -> io::Result<Option<RawLine>> {
        loop {
            let before_last_byte = &self.buffer[..self.buffer.len().saturating_sub(1)];
            let start = match memchr::memrchr(b'\n', before_last_byte) {
                Some(newline) => newline + 1,
                None if self.unread.is_empty() && self.buffer.is_empty() => return Ok(None),
                None if self.unread.is_empty() || self.buffer.len() > LONGEST_LINE => 0,
                None => {
                    let mut block = vec![0; self.next_block_length() as usize];
                    self.unread.end -= block.len() as u64;
                    self.file.read_exact_at(&mut block, self.unread.end)?;
                    block.append(&mut self.buffer);
                    self.buffer = block;
                    continue;
                }
            };
            let line = RawLine::new(self.unread.end + start as u64, self.buffer.split_off(start));
            if line.is_some() {
                return Ok(line);
            }
        }
    }
}
