//! Recording one run of an agent: its hooks, its terminal and its processes, as one session.

use std::collections::HashMap;
use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use glassbox_engine::asking::{Asker, HOOK_PATIENCE};
use glassbox_engine::{Error, Result, RunRecorder, child};
use glassbox_model::{Draft, Risk, Status, action};
use glassbox_observe::kernel;
use glassbox_observe::terminal::Watcher;
use glassbox_protocol::{
    Call, Confinement, Effect, Event, EventKind, Listener, Observed, PolicySource, Recorded, Source,
};
use glassbox_repo::transcript::{Size, Transcript};
use glassbox_repo::{Project, RawReceipt, Repo};
use glassbox_sys::lock::locked;
use glassbox_triage::Label;

use super::activity::Activity;
use super::refusals::Commands;
use super::steps::Steps;

const TICK: Duration = Duration::from_millis(250);
/// How long output is left to gather before it is scanned.
const GATHER: Duration = Duration::from_millis(4);
/// Pieces of output that may wait to be scanned before the terminal has to wait for that.
const BACKLOG: usize = 256;

pub struct Setup<'s> {
    pub repo: &'s Repo<'s>,
    pub project: Option<&'s Project>,
    pub listener: &'s dyn Listener,
    pub activity: &'s Activity,
    pub asker: Option<&'s Asker<'s>>,
    pub source: PolicySource,
    pub agent: String,
    pub session: String,
    pub confinement: Confinement,
    /// Its hooks have been set up for this run.
    pub is_wired: bool,
    /// It has hooks, so their silence is a gap in the record.
    pub expects_hooks: bool,
    pub has_terminal: bool,
    pub keeps_screen: bool,
}

pub struct Recorder<'r> {
    setup: Setup<'r>,
    pid: OnceLock<u32>,
    steps: Mutex<Steps>,
    /// When each call that is under way began.
    calls: Mutex<HashMap<String, u64>>,
    pub(super) commands: Commands,
    screen: SyncSender<Shown>,
}

enum Shown {
    Output(Vec<u8>),
    Resize(Size),
    End,
}

impl<'r> std::ops::Deref for Recorder<'r> {
    type Target = Setup<'r>;

    fn deref(&self) -> &Setup<'r> {
        &self.setup
    }
}

impl Setup<'_> {
    /// Records a session around `run_agent`, which runs the agent to its end.
    pub fn record(
        self,
        argv: &[OsString],
        run_agent: impl FnOnce(&Recorder) -> Result<ExitStatus>,
    ) -> Result<ExitStatus> {
        let (screen, shown) = mpsc::sync_channel(BACKLOG);
        let run = Recorder {
            setup: self,
            pid: OnceLock::new(),
            steps: Mutex::default(),
            calls: Mutex::default(),
            commands: Commands::default(),
            screen,
        };
        run.hold_secrets();
        let transcript = run.start(argv);
        let (ending, transcript) = std::thread::scope(|scope| {
            let run = &run;
            let transcriber = scope.spawn(move || run.transcribe(transcript, &shown));
            let ending = run_agent(run);
            let _ = run.screen.send(Shown::End);
            (ending, transcriber.join().ok().flatten())
        });
        // At a terminal, a person may have opened the agent and left without asking it anything.
        let was_asked = !run.has_terminal || argv.len() > 1 || locked(&run.steps).was_prompted();
        if run.expects_hooks && was_asked && run.pid.get().is_some() {
            run.note_silent_hooks();
        }
        run.finish(transcript, child::exit_code(&ending));
        ending
    }
}

impl Recorder<'_> {
    pub fn started(&self, pid: u32) {
        let _ = self.pid.set(pid);
    }

    /// Again and again, since a `.env` file can be given new ones.
    fn hold_secrets(&self) {
        if let Some(project) = self.project {
            glassbox_engine::hold_secrets(
                self.repo,
                &project.workspace,
                &self.source.settings(&[]),
            );
        }
    }

    pub(super) fn attempt<T>(&self, result: glassbox_repo::Result<T>) -> Option<T> {
        result
            .inspect_err(|error| {
                self.listener.warn(&format!("part of this session is not recorded: {error}"))
            })
            .ok()
    }

    pub(super) fn report(&self, action: &str, text: &str) -> RawReceipt {
        let mut report = RawReceipt::default();
        (report.agent, report.action, report.target, report.summary) =
            (self.agent.clone(), action.into(), text.into(), text.into());
        report.label = Some(Label { risk: Risk::Low, reason: "not an action" });
        report
    }

    pub(super) fn draft(&self, mut report: RawReceipt) -> Draft {
        report.file_under(Some(&self.session), None, self.project);
        report.into_draft("terminal")
    }

    fn last_receipt(&self, summary: &str) -> Draft {
        self.draft(self.report(action::SESSION_END, summary))
    }

    fn start(&self, argv: &[OsString]) -> Option<Transcript<'_>> {
        let mut first = RawReceipt::of_command(&self.agent, argv);
        first.action = action::SESSION_START.into();
        first.label = self.report("", "").label;
        first.metadata.set("confinement", serde_json::json!(self.confinement));
        first.metadata.set("terminal", self.has_terminal);
        first.metadata.set("traced", self.activity.is_watching());
        self.attempt(self.repo.ledger().append(self.draft(first)).map_err(Into::into));
        let mut cut_off = self.last_receipt("The session was cut off");
        cut_off.body.gaps.push("Glassbox was killed, so its last moment is missing".into());
        let transcript =
            self.attempt(self.repo.transcript(&cut_off, self.keeps_screen && self.has_terminal));
        locked(&self.steps).begin(self, RawReceipt::of_command(&self.agent, argv));
        transcript
    }

    fn note_silent_hooks(&self) {
        if locked(&self.steps).is_hooked() {
            return;
        }
        let gap = format!(
            "{}'s hooks never ran, so its prompts and tool calls are not recorded one by one",
            self.agent
        );
        self.listener.warn(&gap);
        let mut draft = glassbox_repo::gap_receipt("hooks", &gap);
        draft.body.metadata = self.last_receipt("").body.metadata;
        self.attempt(self.repo.ledger().append(draft).map_err(Into::into));
    }

    fn finish(&self, transcript: Option<Transcript>, exit_code: i32) {
        let mut steps = locked(&self.steps);
        steps.record_lines(self, None);
        if let Some(project) = self.project {
            self.attempt(self.repo.close_run(project, &self.session));
        }
        steps.end(self, Some(exit_code));
        self.record_background();
        if let Some(project) = self.project.filter(|_| steps.is_hooked()) {
            self.repo.catch_up(project);
        }
        let mut last = self.last_receipt("The session ended");
        last.body.exit_code = Some(exit_code);
        last.body.status = Some(if exit_code == 0 { Status::Ok } else { Status::Error });
        match transcript {
            Some(transcript) => self.attempt(transcript.finish(last).map(drop)),
            None => self.attempt(self.repo.ledger().append(last).map(drop).map_err(Into::into)),
        };
    }

    fn transcribe<'t>(
        &self,
        mut transcript: Option<Transcript<'t>>,
        shown: &Receiver<Shown>,
    ) -> Option<Transcript<'t>> {
        loop {
            // Being woken for each write would cost the terminal more than the writing does.
            let next = shown.try_recv().or_else(|_| {
                let first = shown.recv_timeout(TICK);
                first.inspect(|first| {
                    if matches!(first, Shown::Output(_)) {
                        std::thread::sleep(GATHER)
                    }
                })
            });
            match (next, &mut transcript) {
                (Ok(Shown::End) | Err(RecvTimeoutError::Disconnected), _) => return transcript,
                (Ok(Shown::Output(bytes)), Some(transcript)) => transcript.output(&bytes),
                (Ok(Shown::Resize(size)), Some(transcript)) => transcript.resize(size),
                _ => {}
            }
            transcript.as_mut().map(|transcript| self.attempt(transcript.save_if_due()));
        }
    }

    /// Records the typed lines that no hook has reported in time.
    pub fn tick(&self) {
        if let Ok(mut steps) = self.steps.try_lock() {
            steps.record_lines(self, Some(Instant::now()));
        }
    }

    pub(super) fn record_typed(&self, kind: EventKind) {
        let event = Event {
            run: Some(self.session.clone()),
            ..Event::new(Source::Terminal, &self.agent, kind)
        };
        self.attempt(self.repo.record_event(self.project, &event, Observed::default));
    }

    /// What the agent itself, and its servers, did beside their calls.
    fn record_background(&self) {
        let observed = self.activity.take_since(0);
        if !observed.is_empty() {
            let draft = self.draft(
                self.report(action::BACKGROUND, "Programs and connections outside any tool call"),
            );
            self.attempt(self.repo.record_observed(self.project, draft, observed));
        }
    }
}

impl RunRecorder for Recorder<'_> {
    /// A confined agent can send anything, so it chooses neither whose event this is nor where.
    fn record(&self, mut event: Event) -> Result<Recorded> {
        if event.uses_reserved_name() {
            return Err(Error::new("that name is reserved for Glassbox's own receipts"));
        }
        let arrived = Instant::now();
        self.hold_secrets();
        (event.source, event.run) = (Source::Hook, Some(self.session.clone()));
        if self.confinement == Confinement::Whole {
            (event.confinement, event.pid) = (Confinement::Whole, None);
        }
        event.pid = event.pid.or(self.pid.get().copied());
        if let EventKind::After(Call { effect: Effect::Anything | Effect::Files(_), .. }, _)
        | EventKind::Stopped { .. } = event.kind
        {
            self.activity.check_protected_files();
        }
        locked(&self.steps).hooked(self, &event.kind);
        let began = match &event.kind {
            EventKind::Before(call) => locked(&self.calls).insert(call.id.clone(), kernel::now()),
            EventKind::After(call, _) => locked(&self.calls).remove(&call.id),
            _ => None,
        };
        let refused = match &event.kind {
            EventKind::Before(call) if call.effect == Effect::Anything => {
                self.commands.begin(Some(call.target.clone()));
                None
            }
            EventKind::After(call, _) => {
                began.and_then(|it| self.refused_since(it, Some(call.target.clone())))
            }
            _ => None,
        };
        let is_after = matches!(event.kind, EventKind::After(..));
        let hints = began.filter(|_| is_after).and_then(|began| self.hints_since(began));
        let observe =
            || began.map_or_else(Observed::default, |began| self.activity.take_since(began));
        let recorded = self.repo.record_event(self.project, &event, observe);
        if matches!(event.kind, EventKind::Stopped { .. }) && event.subagent.is_none() {
            self.record_background();
        }
        Ok(Recorded {
            remark: self.ask(refused, HOOK_PATIENCE.saturating_sub(arrived.elapsed())).or(hints),
            ..recorded?
        })
    }
}

impl Watcher for Recorder<'_> {
    fn output(&self, bytes: &[u8]) {
        let _ = self.screen.send(Shown::Output(bytes.into()));
    }

    fn resized(&self, columns: u16, rows: u16) {
        let _ = self.screen.send(Shown::Resize(Size { columns, rows }));
    }

    fn submitting(&self) {
        self.hold_secrets();
        locked(&self.steps).submitting(self);
        if !self.is_wired {
            self.commands.begin(None);
        }
    }

    fn submitted(&self, line: &str) {
        locked(&self.steps).submitted(self, line);
        if !self.is_wired {
            self.commands.name_newest(line);
        }
    }

    fn back_at_prompt(&self) {
        if !self.is_wired {
            self.commands.end_newest();
        }
    }
}
