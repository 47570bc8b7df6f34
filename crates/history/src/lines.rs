//! Text as lines of bytes: telling it from binary, comparing it and merging it.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, MergeResolution, TextMerge};

/// Larger files are treated as binary.
pub const LARGEST_TEXT: u64 = 16 << 20;
/// After this a comparison settles for a correct diff that is longer than need be.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn is_text(bytes: &[u8]) -> bool {
    bytes.len() as u64 <= LARGEST_TEXT && !bytes.contains(&0)
}

/// Each line with its ending. As in git, only a line feed ends one.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

pub fn compare(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + PATIENCE),
    )
}

/// Both sets of edits to `base`, or `None` if they touch the same lines or one side is not text.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    // The merge has no deadline of its own, so first see that both of its comparisons are quick.
    let is_quick = |side: &[u8]| {
        let started = Instant::now();
        compare(&split(base), &split(side));
        started.elapsed() < PATIENCE
    };
    if ![base, ours, theirs].into_iter().all(is_text) || !is_quick(ours) || !is_quick(theirs) {
        return None;
    }
    let merge = TextMerge::from_lines(base, ours, theirs);
    let mut lines = Vec::new();
    for region in merge.regions() {
        match region.resolution() {
            MergeResolution::Theirs => {
                lines.extend(region.theirs_range().map(|at| merge.theirs_line(at)))
            }
            MergeResolution::Unchanged | MergeResolution::Ours | MergeResolution::Both => {
                lines.extend(region.ours_range().map(|at| merge.ours_line(at)));
            }
            _ => return None,
        }
    }
    let lines: Vec<&[u8]> = lines.into_iter().collect::<Option<_>>()?;
    // A last line without an ending must not run into one that the other side added.
    let all_end =
        lines.iter().rev().skip(1).all(|line| line.ends_with(b"\n") || line.ends_with(b"\r"));
    all_end.then(|| lines.concat())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn lines_are_never_glued_together() {
        assert_eq!(merge(b"a\nb\nc\n", b"a\nb\nc\nmine\n", b"a\nb\nc"), None);
    }

    #[test]
    fn whatever_git_merges_is_merged_the_same() {
        let scratch = tempfile::tempdir().unwrap();
        let mut random = SmallRng::seed_from_u64(1);
        let mut merged = 0;
        for _ in 0..100 {
            let base: Vec<String> = (0..12).map(|n| format!("line {n}\r\n")).collect();
            let mut edited = |mark: &str| {
                let (mut lines, at) = (base.clone(), random.random_range(0..11));
                let added = (0..random.random_range(0..3)).map(|n| format!("{mark} {n}\n"));
                lines.splice(
                    at..at + random.random_range(0..3).min(12 - at),
                    added.collect::<Vec<_>>(),
                );
                lines.concat()
            };
            let sides = [edited("ours"), base.concat(), edited("theirs")];
            let files = ["ours", "base", "theirs"].map(|name| scratch.path().join(name));
            files.iter().zip(&sides).for_each(|(file, text)| std::fs::write(file, text).unwrap());
            let mut git = Command::new("git");
            git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&scratch);
            let by_git = git.args(["merge-file", "-p"]).args(&files).output().unwrap();
            if by_git.status.success() {
                let [ours, base, theirs] = sides.each_ref().map(|text| text.as_bytes());
                assert_eq!(merge(base, ours, theirs), Some(by_git.stdout));
                merged += 1;
            }
        }
        assert!(merged > 30);
    }

    #[test]
    fn edits_to_one_line_do_not_merge() {
        assert_eq!(merge(b"a\nb\n", b"a\nmine\n", b"a\nold\n"), None);
    }
}
