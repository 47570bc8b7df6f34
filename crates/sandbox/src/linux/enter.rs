//! The command's own process, from the fork to the exec.

use std::cell::Cell;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use glassbox_model::wire;
use glassbox_sys::channel::Channel;
use glassbox_sys::seccomp::{self, Listener};
use glassbox_sys::spawn;
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use serde::{Deserialize, Serialize};

use super::caches::Overlays;
use super::cover::{Cover, Place};
use super::filter::{self, Needs};
use super::masked_copies::MaskedCopies;
use super::mounts::Covering;
use super::ruleset::Rules;
use super::{mounts, name_service, relays};
use crate::SandboxHandle;
use crate::linux::Level;
use crate::plan::{self, Failure, Plan};
use crate::{Network, scratch};

/// On 127.0.0.1, the proxy could get the port of a server on the host, and take its connections.
/// Under a tracer it would also be taken for a server itself, and be opened on the host.
const PROXY_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 53, 0, 1);

#[derive(Serialize, Deserialize)]
pub enum Progress {
    /// The command's process has this id on the host.
    Forked(i32),
    /// With the FUSE device. The cover is to hold these.
    Covering(Vec<Place>),
    /// With the listener that stands in for this.
    Relay(relays::Target),
    /// With the proxy's socket, the resolver's and the seccomp listener, as far as there are any.
    Confined {
        supervised: bool,
        brokered: bool,
    },
    Failed(Failure),
}

/// What stands between a command and secrets.
#[derive(Clone, Copy)]
pub struct Masks<'m> {
    pub copies: &'m MaskedCopies,
    /// For its standard output and error, if those are masked.
    pub streams: Option<&'m [io::PipeWriter; 2]>,
}

/// Confines this process and executes the command. Returns only if that fails.
pub fn enter(
    plan: &Plan,
    sandbox: &SandboxHandle,
    mut needs: Needs,
    overlays: &Overlays,
    masks: Masks,
    cover: Option<Cover>,
    supervisor: &Channel,
) -> Result<std::convert::Infallible, Failure> {
    let is_apart = needs.level == Level::Namespaces || needs.is_traced;
    let address = if is_apart { PROXY_ADDRESS } else { Ipv4Addr::LOCALHOST };
    let proxy = plan.has_proxy().then(|| TcpListener::bind((address, 0))).transpose()?;
    let (mut temporary, mut resolver) = (sandbox.scratch.join(scratch::TEMPORARY), None);
    if needs.level == Level::Namespaces {
        let mut layout = plan.layout.clone();
        // Without it, only programs that use the proxy reach a host by its name.
        if let Some(proxy) = proxy.as_ref().filter(|_| !needs.network_open)
            && let Ok(socket) = name_service::listen(proxy.local_addr()?.port())
        {
            name_service::point_at(socket.local_addr()?, plan, &mut layout);
            resolver = Some(socket);
        }
        relays::allow_low_ports(plan);
        mounts::prepare()
            .map_err(|error| Failure::Unavailable(format!("mounts are refused: {error}")))?;
        let (device, mount) = cover.map(|it| (Cell::new(Some(it.device)), it.mount)).unzip();
        // With the device open here, no call on the cover would fail if its server did.
        let serve = |places| {
            let device = device.as_ref().and_then(Cell::take);
            wire::send(
                supervisor,
                &Progress::Covering(places),
                device.as_ref().map(AsFd::as_fd).as_slice(),
            )
        };
        needs.has_cover = mount.is_some();
        let covering = mount.as_ref().map(|mount| Covering { mount, serve: &serve });
        mounts::apply(&layout, masks.copies, &sandbox.scratch, overlays, covering)?;
        temporary = PathBuf::from("/tmp");
    }
    // By name, because the folder that this process was in may now be covered.
    std::env::set_current_dir(&*plan.current_dir)?;
    if let Some([output, errors]) = masks.streams {
        rustix::stdio::dup2_stdout(output)
            .and(rustix::stdio::dup2_stderr(errors))
            .map_err(io::Error::from)?;
    }
    spawn::hide_descriptors()?;
    if !needs.has_terminal {
        // Or a signal to the caller's group would arrive twice: directly, and passed on.
        rustix::process::setpgid(None, None).map_err(io::Error::from)?;
    }
    thread::set_no_new_privs(true).map_err(io::Error::from)?;
    drop_capabilities(needs.level)?;
    let mut for_broker = None;
    if needs.landlock_abi > 0 {
        let (rules, second_layer) = Rules::of(plan, &temporary, needs)?;
        rules.enforce()?;
        for_broker = second_layer;
    }

    let mut variables =
        plan.environment(&temporary, proxy.as_ref().map(TcpListener::local_addr).transpose()?);

    let listener = if needs.is_traced {
        install_for_tracer(needs)?;
        None
    } else {
        install_listener(&mut needs)
    };
    if let Some(rules) = for_broker.filter(|_| needs.brokered) {
        rules.enforce()?;
    }
    if !needs.brokered && needs.level == Level::Landlock && !plan.masked.is_empty() {
        return Err(Failure::Unenforceable(format!(
            "{} holds secrets, and can be neither masked nor closed without user namespaces or a supervisor; --reveal '*' shows it as it is",
            plan.masked[0].0
        )));
    }
    if !needs.supervises_sockets() {
        relays::open(plan, needs, &mut variables, supervisor)?;
    }
    if !needs.supervised {
        check_unsupervised(plan, needs.level)?;
        seccomp::install(&filter::program(needs))
            .map_err(|error| Failure::Unavailable(format!("seccomp is refused: {error}")))?;
    }
    let descriptors = [
        proxy.as_ref().map(AsFd::as_fd),
        resolver.as_ref().map(AsFd::as_fd),
        listener.as_ref().map(AsFd::as_fd),
    ];
    let descriptors: Vec<_> = descriptors.into_iter().flatten().collect();
    let Needs { supervised, brokered, .. } = needs;
    wire::send(supervisor, &Progress::Confined { supervised, brokered }, &descriptors)?;

    plan::await_go(supervisor)?;
    let (program, arguments) = plan.argv.split_first().ok_or(Failure::Start(libc::ENOENT))?;
    let error =
        std::process::Command::new(program).args(arguments).env_clear().envs(variables).exec();
    Err(Failure::Start(error.raw_os_error().unwrap_or(libc::EINVAL)))
}

/// Takes out of `needs` what cannot be had. A process tree can have only one listener, and whatever
/// started us may hold it.
fn install_listener(needs: &mut Needs) -> Option<Listener> {
    let install = |needs: Needs, ignores_signals| {
        let program = needs.supervised.then(|| filter::program(needs))?;
        seccomp::install_with_listener(&program, ignores_signals).ok()
    };
    let listener = install(*needs, true).or_else(|| {
        // A restarted call would be made twice.
        needs.brokered = false;
        install(*needs, false)
    });
    needs.supervised = listener.is_some();
    listener
}

fn install_for_tracer(needs: Needs) -> Result<(), Failure> {
    seccomp::install(&filter::program(needs))?;
    if seccomp::connect_is_traced() {
        return Ok(());
    }
    Err(Failure::Unenforceable("another program's seccomp filter decides on `connect`".into()))
}

fn check_unsupervised(plan: &Plan, level: Level) -> Result<(), Failure> {
    match &plan.network {
        Network::Hosts(hosts) if (!hosts.is_empty() || !plan.requests.is_empty()) && level == Level::Landlock => Err(Failure::Unenforceable(
            "a list of hosts needs user namespaces or a supervisor that can connect for the command, and this machine allows neither".into(),
        )),
        _ => Ok(()),
    }
}

/// Root stays able to work on files of any owner, where the policy lets it write at all.
fn drop_capabilities(level: Level) -> io::Result<()> {
    let mut kept = CapabilitySet::DAC_OVERRIDE;
    // Only a read-only mount keeps these two from files outside the workspace.
    if level == Level::Namespaces {
        kept |= CapabilitySet::FOWNER | CapabilitySet::CHOWN;
    }
    let is_root = glassbox_sys::process::user_id() == 0;
    let kept =
        if is_root { kept & thread::capabilities(None)?.permitted } else { CapabilitySet::empty() };
    // Under `no_new_privs` an exec cannot add to the permitted set, even for root.
    Ok(thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?)
}
