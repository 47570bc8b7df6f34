//! Asking the person a question over the program's screen.
//!
//! While it is up, nothing passes between the two terminals: the program can neither draw over the
//! question nor read its answer. Its output waits in its own terminal.

mod input;
mod layout;
mod screen;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use glassbox_sys::lock::locked;
use rustix::event::Timespec;
use rustix::io::{Errno, read, retry_on_intr};
use rustix::stdio::stdin;
use rustix::termios::Winsize;

use self::input::{Input, Key};
use self::layout::Page;
use self::screen::Screen;
use super::outer::Outer;

/// A question waits for the person to stop typing, but no longer than this.
const LONGEST_DELAY: Duration = Duration::from_secs(2);
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };
/// A bell, and a desktop notification on the terminals that have them.
const ALERT: &[u8] = b"\x07\x1b]9;Glassbox has a question\x1b\\";

/// Its text is as a command chose it, and is made safe when it is drawn.
pub struct Prompt {
    pub id: u128,
    pub title: &'static str,
    /// What a yes gives. It is never cut short.
    pub lines: Vec<String>,
    pub facts: Vec<(&'static str, String)>,
    pub diff: String,
    /// The last one refuses.
    pub choices: Vec<(char, &'static str)>,
    pub seconds_left: i64,
}

pub trait Prompter: Sync {
    /// The open questions, oldest first.
    fn prompts(&self) -> Vec<Prompt>;
    fn answer(&self, id: u128, key: char);
    /// The person has pressed a key.
    fn typed(&self);
}

pub struct Overlay<'o> {
    prompter: &'o dyn Prompter,
    /// Held while output is on its way, and for as long as a question is up.
    screen: Mutex<Screen>,
    /// Lets a question have the screen while output pours by.
    is_asking: AtomicBool,
    input: Mutex<Input>,
    /// When a question first had to wait for the person to stop typing.
    delayed_at: Mutex<Option<Instant>>,
}

/// Whether there is input within the time given. `None` once the program has ended.
type Wait<'w> = &'w dyn Fn(&Timespec) -> Option<bool>;

impl<'o> Overlay<'o> {
    pub fn new(prompter: &'o dyn Prompter) -> Self {
        let (screen, is_asking, input, delayed_at) = Default::default();
        Self { prompter, screen, is_asking, input, delayed_at }
    }

    /// Waits while a question is up.
    pub fn screen(&self) -> MutexGuard<'_, Screen> {
        while self.is_asking.load(Ordering::SeqCst) {
            std::thread::sleep(Duration::from_millis(5));
        }
        locked(&self.screen)
    }

    /// Not while a question is up. The program is told afterwards, and then draws for its new size.
    pub fn takes_size(&self, size: Winsize) -> bool {
        let is_free = !self.is_asking.load(Ordering::SeqCst);
        if is_free {
            locked(&self.screen).resize(size);
        }
        is_free
    }

    /// Of input that goes to the program.
    pub fn follow_input(&self, bytes: &[u8]) {
        if locked(&self.input).follow(bytes, Instant::now()) {
            self.prompter.typed();
        }
    }

    /// Shows each open question until it is settled. If there was any, returns what the terminal
    /// has replied meanwhile to queries of the program's.
    pub fn ask_if_due(&self, outer: &Outer, wait: Wait) -> Option<Vec<u8>> {
        let (mut input, mut delayed_at) = (locked(&self.input), locked(&self.delayed_at));
        if self.prompter.prompts().is_empty() {
            *delayed_at = None;
            return None;
        }
        let is_typing = input.is_busy(Instant::now()) || wait(&Timespec::default())?;
        if is_typing && delayed_at.get_or_insert_with(Instant::now).elapsed() < LONGEST_DELAY {
            return None;
        }
        *delayed_at = None;
        self.is_asking.store(true, Ordering::SeqCst);
        let screen = locked(&self.screen);
        outer.write(&screen.cover());
        while let Some(prompt) = self.prompter.prompts().first() {
            if self.ask(prompt.id, &screen, &mut input, outer, wait).is_none() {
                break;
            }
        }
        outer.write(&screen.uncover(outer.size().ok()));
        self.is_asking.store(false, Ordering::SeqCst);
        Some(input.take_replies())
    }

    /// `None` if the terminal or the program is gone.
    fn ask(
        &self,
        id: u128,
        screen: &Screen,
        input: &mut Input,
        outer: &Outer,
        wait: Wait,
    ) -> Option<()> {
        let (mut drawn, mut scroll, mut has_seen_all) = (Vec::new(), 0, false);
        let (mut buffer, mut last_size) = ([0; 4096], None);
        outer.write(ALERT);
        while let Some(prompt) = self.prompter.prompts().into_iter().find(|it| it.id == id) {
            let size = outer.size().ok().filter(|_| outer.is_ours())?;
            let page = Page::of(&prompt, size, scroll, has_seen_all);
            (scroll, has_seen_all) = (page.scroll, page.has_shown_all);
            let drawing = page.over(&screen.rows());
            let is_resized =
                last_size.replace((size.ws_col, size.ws_row)) != Some((size.ws_col, size.ws_row));
            if is_resized || drawing != drawn {
                outer.write(&drawing);
                if drawn.is_empty() {
                    let _ = rustix::termios::tcdrain(rustix::stdio::stdout());
                    input.question_appeared(Instant::now());
                }
                drawn = drawing;
            }
            if wait(&TICK)? {
                match retry_on_intr(|| read(stdin(), &mut buffer[..])) {
                    Ok(count @ 1..) => {
                        for step in input.read(&buffer[..count], Instant::now()) {
                            scroll = page.scrolled(scroll, step);
                        }
                    }
                    Err(Errno::AGAIN) => {}
                    _ => return None,
                }
                continue;
            }
            match input.deliberate_key(Instant::now()) {
                Some(Key::Cancel) => self.prompter.answer(id, prompt.choices.last()?.0),
                Some(Key::Letter(key)) if page.takes(key) => self.prompter.answer(id, key),
                _ => {}
            }
        }
        Some(())
    }
}
