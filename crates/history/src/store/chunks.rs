//! Large content is cut where its bytes say, so that a small edit adds few new chunks.
//! The sizes decide every large file's id, and can never change.

use std::io::Read;

use fastcdc::v2020::StreamCDC;
use glassbox_model::{Blob, Digest};

use super::StoreError;

const SMALLEST: usize = 64 << 10;
const AVERAGE: usize = 256 << 10;
pub const LARGEST: usize = 1 << 20;

/// Whether the blob's id names a list of chunk ids rather than the content itself.
pub fn is_split(blob: Blob) -> bool {
    blob.size > LARGEST as u64
}

pub fn split(
    source: &mut dyn Read,
    size_hint: u64,
    mut take: impl FnMut(&[u8]) -> Result<Digest, StoreError>,
) -> Result<Blob, StoreError> {
    let mut start = Vec::with_capacity(size_hint.min(LARGEST as u64) as usize + 1);
    source.take(LARGEST as u64 + 1).read_to_end(&mut start).map_err(StoreError::Stream)?;
    if start.len() <= LARGEST {
        return Ok(Blob { id: take(&start)?, size: start.len() as u64 });
    }
    let (mut list, mut size) = (Vec::new(), 0);
    for chunk in StreamCDC::new(start.as_slice().chain(source), SMALLEST, AVERAGE, LARGEST) {
        let chunk = chunk.map_err(|error| StoreError::Stream(error.into()))?;
        list.extend(take(&chunk.data)?.0);
        size += chunk.data.len() as u64;
    }
    Ok(Blob { id: take(&list)?, size })
}
