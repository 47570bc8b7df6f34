//! The scratch folder and any namespaces that one command, or all of a session's, run in.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use glassbox_model::AbsPath;
use glassbox_sys::lock::locked;

use crate::Port;
#[cfg(target_os = "linux")]
pub(crate) use crate::linux::Init;
use crate::ports::{Forwarding, Ports, Published};
use crate::scratch::{self, Scratch};

/// For commands that have been told to end. One that the user has suspended never does.
const PATIENCE: Duration = Duration::from_secs(5);

/// Everything in a sandbox ends when it is dropped, or when its owner dies.
pub struct Sandbox {
    init: Option<Arc<Init>>,
    handle: SandboxHandle,
    ports: Arc<Mutex<Ports>>,
    /// The other end of [`SandboxHandle::servers`].
    announced: PipeReader,
    /// The other end of [`SandboxHandle::lifeline`].
    lifeline: UnixStream,
    _scratch: Scratch,
}

/// What a supervisor needs in order to start a command in a sandbox.
pub struct SandboxHandle {
    pub scratch: AbsPath,
    /// Reads as closed once the sandbox has ended.
    pub(crate) lifeline: UnixStream,
    /// Takes the port of each server that may be opened on the host. It never blocks.
    pub(crate) servers: PipeWriter,
    /// User, network and process namespaces. `None` where the machine allows none.
    pub(crate) namespaces: Option<[OwnedFd; 3]>,
}

/// The supervisors of a sandbox that is being cleared.
pub struct Clearing(UnixStream);

impl Clearing {
    /// Returns once they have put files back, given `.env` copies their values, and ended.
    pub fn wait(mut self) {
        if self.0.set_read_timeout(Some(PATIENCE)).is_ok() {
            let _ = self.0.read_to_end(&mut Vec::new());
        }
    }
}

/// Where a sandbox's `$TMPDIR` is on the host.
pub struct TemporaryFolder {
    pub path: std::path::PathBuf,
    pub is_mounted_at_tmp: bool,
}

impl SandboxHandle {
    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        [self.lifeline.as_fd(), self.servers.as_fd()]
            .into_iter()
            .chain(self.namespaces.iter().flatten().map(AsFd::as_fd))
            .collect()
    }

    /// The reverse of [`Self::descriptors`], in another process.
    pub fn received(scratch: AbsPath, descriptors: Vec<OwnedFd>) -> io::Result<Self> {
        let mut descriptors = descriptors.into_iter();
        let lifeline = descriptors.next().ok_or(io::ErrorKind::InvalidData)?.into();
        let servers = descriptors.next().ok_or(io::ErrorKind::InvalidData)?.into();
        let namespaces = descriptors.collect::<Vec<_>>().try_into().ok();
        Ok(Self { scratch, lifeline, servers, namespaces })
    }
}

impl Sandbox {
    /// Call it before this process has threads.
    pub fn create(workspace: &Path) -> io::Result<Self> {
        let scratch = Scratch::create(&scratch::base(workspace))?;
        let (lifeline, our_end) = UnixStream::pair()?;
        let (init, namespaces) = Init::start(&scratch.path).ok().unzip();
        let (announced, servers) = io::pipe()?;
        rustix::io::ioctl_fionbio(&servers, true)?;
        let path = AbsPath(scratch.path.clone());
        let handle = SandboxHandle { scratch: path, lifeline, servers, namespaces };
        Ok(Self {
            init: init.map(Arc::new),
            handle,
            ports: Arc::default(),
            announced,
            lifeline: our_end,
            _scratch: scratch,
        })
    }

    pub fn handle(&self) -> &SandboxHandle {
        &self.handle
    }

    pub fn temporary_folder(&self) -> TemporaryFolder {
        let path = self.handle.scratch.to_path_buf().join(scratch::TEMPORARY);
        TemporaryFolder { path, is_mounted_at_tmp: self.init.is_some() }
    }

    pub fn published(&self) -> Vec<Port> {
        locked(&self.ports).open.iter().map(|published| published.port).collect()
    }

    /// Ends its commands and servers, and leaves it ready for more.
    pub fn clear(&mut self) -> io::Result<Clearing> {
        let (lifeline, our_end) = UnixStream::pair()?;
        self.handle.lifeline = lifeline;
        let old = std::mem::replace(&mut self.lifeline, our_end);
        *locked(&self.ports) = Ports::default();
        // Each supervisor then ends what it has started. With none, macOS calls this an error.
        let _ = old.shutdown(Shutdown::Write);
        Ok(Clearing(old))
    }

    pub(crate) fn end_processes(&mut self) {
        if let Some(init) = self.init.take() {
            init.end();
        }
    }

    /// Makes ports of the sandbox's loopback reachable on the host's, until the sandbox ends.
    /// Returns a warning for each that cannot be. Those that `are_saved` wait for a server.
    pub fn publish_all(&self, wanted: &[Port], are_saved: bool) -> Vec<String> {
        let (mut ports, mut warnings) = (locked(&self.ports), Vec::new());
        for port in wanted {
            // Without namespaces there is only one loopback.
            let is_there = self.init.is_none() && port.inside == port.outside;
            if is_there || ports.open.iter().any(|published| published.port == *port) {
                continue;
            } else if are_saved && self.init.is_some() {
                if !ports.on_demand.contains(port) {
                    ports.on_demand.push(*port);
                    // Wakes the forwarder.
                    let _ = rustix::io::write(&self.handle.servers, &port.inside.to_ne_bytes());
                }
                continue;
            }
            match Published::open(*port, self.init.clone()) {
                Ok(published) => ports.open.push(published),
                Err(error) => {
                    warnings.push(format!("cannot publish port {}: {error}", port.outside))
                }
            }
        }
        warnings
    }

    /// From now on, opens each of the sandbox's servers on the host. `tell` runs on another thread.
    #[cfg(target_os = "linux")]
    pub fn forward_servers(&self, tell: impl Fn(Forwarding) + Send + 'static) {
        if let (Some(init), Ok(announced)) = (self.init.clone(), self.announced.try_clone()) {
            let ports = Arc::downgrade(&self.ports);
            let forwarder = crate::linux::forwarder::Forwarder { init, announced, ports };
            let _ = std::thread::Builder::new().spawn(move || forwarder.run(tell));
        }
    }

    /// Its servers are on the host's loopback already.
    #[cfg(not(target_os = "linux"))]
    pub fn forward_servers(&self, _tell: impl Fn(Forwarding) + Send + 'static) {
        let _ = &self.announced;
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.end_processes();
    }
}

/// Only Linux has namespaces.
#[cfg(not(target_os = "linux"))]
pub(crate) enum Init {}

#[cfg(not(target_os = "linux"))]
impl Init {
    fn start(_scratch: &Path) -> io::Result<(Self, [OwnedFd; 3])> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn connect(&self, _: std::net::SocketAddr) -> io::Result<std::net::TcpStream> {
        match *self {}
    }

    fn end(&self) {
        match *self {}
    }
}
