//! Keeping rescued files to their budget and age, and off a disk that is nearly full.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use glassbox_sys::dir::Dir;
use glassbox_sys::fault;
use serde::Serialize;

use crate::Rescue;
use crate::folder::DRAFT;

/// For so long, the files that were rescued last may be over the budget.
const GRACE: Duration = Duration::from_secs(3600);
/// Files that were rescued within this time of each other most likely went in one command.
const ONE_GO: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: u64,
    pub age: Duration,
}

/// Bytes count as they lie on the disk.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    pub files: usize,
    pub bytes: u64,
}

struct Kept {
    path: PathBuf,
    bytes: u64,
    since: SystemTime,
    /// If not, it is a link that gives the id of a copy.
    is_file: bool,
}

/// How much of a volume of this size is left to others.
pub(crate) fn least_free(total: u64) -> u64 {
    (total / 20).min(2 << 30)
}

impl Rescue {
    /// Oldest first.
    fn list(&self) -> Vec<Kept> {
        let mut all = Vec::new();
        for entry in fs::read_dir(&**self.path()).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            if entry.file_name().as_encoded_bytes().starts_with(DRAFT.as_bytes()) {
                let unused = File::open(&**self.path()).ok().filter(|it| it.try_lock().is_ok());
                if unused.is_some() {
                    let _ = fs::remove_file(entry.path());
                }
                continue;
            }
            // Gaining its name here was the last change to its inode.
            let since = Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
            let (bytes, since) = (found.blocks() * 512, SystemTime::UNIX_EPOCH + since);
            all.push(Kept { path: entry.path(), bytes, since, is_file: found.is_file() });
        }
        all.sort_by_key(|kept| kept.since);
        all
    }

    pub fn usage(&self) -> Usage {
        let all = self.list();
        Usage {
            files: all.iter().filter(|kept| kept.is_file).count(),
            bytes: all.iter().map(|kept| kept.bytes).sum(),
        }
    }

    /// How many bytes would have to go for the disk not to count as nearly full.
    pub fn shortage(&self) -> u64 {
        let space = Dir::open(self.path()).and_then(|folder| folder.space());
        space.map_or(0, |(free, total)| least_free(total).saturating_sub(free))
    }

    /// Spares what was rescued since `spared`. Returns what had to go before its time.
    pub fn tidy(&self, limits: Limits, spared: SystemTime) -> Usage {
        let (grace, one_go) = (fault::shortened(GRACE), fault::shortened(ONE_GO));
        let (mut all, oldest) = (self.list(), SystemTime::now().checked_sub(limits.age));
        all.retain(|kept| {
            let is_due = kept.since < spared && oldest.is_some_and(|oldest| kept.since <= oldest);
            !(is_due && fs::remove_file(&kept.path).is_ok())
        });
        let excess = all.iter().map(|kept| kept.bytes).sum::<u64>().saturating_sub(limits.bytes);
        // However large, what was deleted last can be undone for a while.
        let newest = all.last().map(|kept| kept.since);
        let latest = newest.filter(|time| time.elapsed().is_ok_and(|age| age < grace));
        let over = remove_oldest(&all, excess, latest.map_or(spared, |it| spared.min(it - one_go)));
        let short = remove_oldest(&all, self.shortage(), spared);
        Usage { files: over.files + short.files, bytes: over.bytes + short.bytes }
    }

    pub(crate) fn free_up(&self, bytes: u64, spared: SystemTime) {
        let all = if bytes > 0 { self.list() } else { return };
        let old = all.iter().filter(|kept| kept.is_file && kept.since < spared);
        // Nothing is given up for a copy that would still not fit.
        if old.map(|kept| kept.bytes).sum::<u64>() >= bytes {
            remove_oldest(&all, bytes, spared);
        }
    }
}

fn remove_oldest(all: &[Kept], bytes: u64, spared: SystemTime) -> Usage {
    let mut removed = Usage::default();
    for kept in all.iter().filter(|kept| kept.is_file && kept.since < spared) {
        if removed.bytes < bytes && fs::remove_file(&kept.path).is_ok() {
            removed.files += 1;
            removed.bytes += kept.bytes;
        }
    }
    removed
}
