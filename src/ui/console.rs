//! Warnings and progress from the libraries.

use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use glassbox_session::Listener;
use indicatif::{ProgressBar, ProgressStyle};

/// Work that is over sooner shows nothing.
const QUIET_AT_FIRST: Duration = Duration::from_millis(500);
/// Where there is no terminal for a bar, a line is written this often.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Console(Mutex<Option<Job>>);

struct Job {
    next_showing: Instant,
    bar: Option<ProgressBar>,
}

impl Console {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }
}

impl Listener for Console {
    fn warn(&self, message: &str) {
        super::warn(message);
    }

    fn progress(&self, task: &'static str, done: u64, total: u64) {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if done >= total {
            return current
                .take()
                .and_then(|job| job.bar)
                .iter()
                .for_each(ProgressBar::finish_and_clear);
        }
        let job = current.get_or_insert_with(|| Job {
            next_showing: Instant::now() + glassbox_sys::fault::shortened(QUIET_AT_FIRST),
            bar: None,
        });
        if let Some(bar) = &job.bar {
            bar.set_position(done);
        } else if Instant::now() >= job.next_showing && std::io::stderr().is_terminal() {
            let style =
                ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} files");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            job.bar = Some(
                ProgressBar::new(total).with_style(style).with_message(task).with_position(done),
            );
        } else if Instant::now() >= job.next_showing {
            job.next_showing = Instant::now() + LINE_INTERVAL;
            super::warn(&format!("{}: {done} of {total} files", task.to_lowercase()));
        }
    }
}
