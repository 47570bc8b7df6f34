//! Warnings and progress from the libraries.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use glassbox_protocol::{Listener, Notice};
use glassbox_sys::lock::locked;
use indicatif::{ProgressBar, ProgressStyle};

/// Work that is over sooner shows nothing.
const QUIET_AT_FIRST: Duration = Duration::from_millis(500);
/// Where there is no terminal for a bar, a line is written this often.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Console {
    job: Mutex<Option<Job>>,
}

struct Job {
    next_showing: Instant,
    bar: Option<ProgressBar>,
}

impl Console {
    pub const fn new() -> Self {
        Self { job: Mutex::new(None) }
    }

    fn show_progress(&self, task: &str, unit: &str, done: u64, total: u64) {
        let mut current = locked(&self.job);
        if done >= total {
            if let Some(bar) = current.take().and_then(|job| job.bar) {
                bar.finish_and_clear();
            }
            return;
        }
        let job = current.get_or_insert_with(|| Job {
            next_showing: Instant::now() + glassbox_sys::fault::shortened(QUIET_AT_FIRST),
            bar: None,
        });
        if let Some(bar) = &job.bar {
            bar.set_position(done);
        } else if Instant::now() >= job.next_showing && std::io::stderr().is_terminal() {
            let style =
                ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} {prefix}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            job.bar = Some(
                ProgressBar::new(total)
                    .with_style(style)
                    .with_message(task.to_owned())
                    .with_prefix(unit.to_owned())
                    .with_position(done),
            );
        } else if Instant::now() >= job.next_showing {
            job.next_showing = Instant::now() + LINE_INTERVAL;
            super::warn(&format!("{}: {done} of {total} {unit}", task.to_lowercase()));
        }
    }
}

impl Listener for Console {
    fn notify(&self, notice: Notice) {
        match notice {
            Notice::Warning(message) => super::warn(&message),
            Notice::Hint(hint) => super::suggest(&hint),
            Notice::Progress { task, unit, done, total } => {
                self.show_progress(&task, &unit, done, total)
            }
            Notice::Reply(_) | Notice::Checked => {}
        }
    }
}
