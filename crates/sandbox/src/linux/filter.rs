//! The seccomp filter: which calls are refused outright, and which go to the supervisor.

use glassbox_sys::seccomp::Instruction;
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, EACCES, ENOSYS, EPERM, c_int, c_long};

use super::syscalls::calls::{self, PATH_CALLS, SYS_REMOVEXATTRAT, SYS_SETXATTRAT, Use, WRITING};
use crate::linux::Level;

#[cfg(target_arch = "x86_64")]
const NATIVE_ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const NATIVE_ARCHITECTURE: u32 = 0xc000_00b7;
/// Calls of the x32 ABI have this bit set, and would slip past every rule.
const X32_BIT: u32 = 0x4000_0000;
const SOCKET_KIND: c_int = 0xf;

#[derive(Clone, Copy)]
pub struct Needs {
    pub level: Level,
    pub landlock_abi: u32,
    pub scopes_signals: bool,
    /// With a terminal, the command stays in its caller's process group, for job control.
    pub has_terminal: bool,
    pub network_open: bool,
    pub supervised: bool,
    /// A tracer stands in for the listener, which another program has.
    pub is_traced: bool,
    /// The supervisor can copy a descriptor of the command's. Stock Docker forbids that.
    pub can_borrow: bool,
    pub watches_files: bool,
    /// A masked file may have no mount over it.
    pub traps_every_read: bool,
    /// It shows refused reads, so none need be trapped.
    pub has_cover: bool,
    /// The supervisor makes the command's changes to the writable folders for it.
    pub brokered: bool,
}

impl Needs {
    /// The supervisor makes each socket, and keeps a copy. It could not make one in another network.
    pub fn keeps_sockets(self) -> bool {
        self.supervised && !self.can_borrow && self.level == Level::Landlock
    }

    pub fn supervises_sockets(self) -> bool {
        (self.supervised && self.can_borrow) || self.keeps_sockets()
    }
}

#[derive(Clone, Copy)]
enum Action {
    Allow,
    Fail(c_int),
    Notify,
}

/// Holds when the low 32 bits of an argument, masked, equal a value.
#[derive(Clone, Copy)]
struct Test {
    argument: usize,
    mask: c_int,
    value: c_int,
}

fn is(argument: usize, value: c_int) -> Test {
    Test { argument, mask: -1, value }
}

fn masked(argument: usize, mask: c_int, value: c_int) -> Test {
    Test { argument, mask, value }
}

/// Of the rules for a call, the first whose tests all hold decides. With none, it is allowed.
#[derive(Default)]
struct Rules(std::collections::BTreeMap<c_long, Vec<(Vec<Test>, Action)>>);

pub fn program(needs: Needs) -> Vec<Instruction> {
    let mut rules = Rules::default();
    rules.close_side_doors(needs);
    rules.limit_sockets(needs);
    if needs.level == Level::Landlock {
        rules.make_up_for_namespaces(needs);
    }
    if needs.supervised && needs.watches_files {
        rules.watch(needs);
    }
    if needs.brokered {
        rules.suit_the_broker(needs);
    }
    if needs.is_traced {
        rules.keep_to_the_tracer();
    }
    rules.compile(if needs.is_traced {
        libc::SECCOMP_RET_TRACE
    } else {
        libc::SECCOMP_RET_USER_NOTIF
    })
}

impl Rules {
    fn add(&mut self, call: c_long, tests: &[Test], action: Action) {
        self.0.entry(call).or_default().push((tests.to_vec(), action));
    }

    fn always(&mut self, calls: &[c_long], action: Action) {
        for &call in calls {
            self.add(call, &[], action);
        }
    }

    fn close_side_doors(&mut self, needs: Needs) {
        // Work submitted through io_uring passes no filter. Programs fall back when it is missing.
        self.always(
            &[libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register],
            Action::Fail(ENOSYS),
        );
        self.always(
            &[libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key],
            Action::Fail(ENOSYS),
        );
        self.always(
            &[libc::SYS_bpf, libc::SYS_open_by_handle_at, libc::SYS_syslog],
            Action::Fail(EPERM),
        );
        for typing in [libc::TIOCSTI, libc::TIOCLINUX] {
            self.add(libc::SYS_ioctl, &[is(1, typing as c_int)], Action::Fail(EPERM));
        }
        if !needs.scopes_signals && needs.has_terminal {
            // The command shares its process group with whoever started it.
            self.add(libc::SYS_kill, &[is(0, 0)], Action::Fail(EPERM));
        }
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            // TCP Fast Open connects without `connect`.
            self.add(
                call,
                &[masked(flags, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN)],
                Action::Fail(libc::EOPNOTSUPP),
            );
        }
    }

    /// A datagram socket names its peer in each send, so it is allowed only where every peer is.
    fn limit_sockets(&mut self, needs: Needs) {
        let create = if needs.keeps_sockets() { Action::Notify } else { Action::Allow };
        for kind in [libc::SOCK_STREAM, libc::SOCK_SEQPACKET] {
            let unix = [is(0, AF_UNIX), masked(1, SOCKET_KIND, kind)];
            self.add(libc::SYS_socketpair, &unix, Action::Allow);
            if needs.supervises_sockets() {
                self.add(libc::SYS_socket, &unix, create);
            }
        }
        for family in [AF_INET, AF_INET6] {
            if needs.level == Level::Namespaces || needs.network_open {
                self.add(libc::SYS_socket, &[is(0, family)], create);
            } else if needs.supervised {
                for protocol in [0, libc::IPPROTO_TCP] {
                    let stream = masked(1, SOCKET_KIND, libc::SOCK_STREAM);
                    self.add(libc::SYS_socket, &[is(0, family), stream, is(2, protocol)], create);
                }
            }
        }
        self.add(libc::SYS_socket, &[is(0, AF_NETLINK), is(2, libc::NETLINK_ROUTE)], Action::Allow);
        self.always(&[libc::SYS_socket, libc::SYS_socketpair], Action::Fail(EACCES));
        if needs.supervises_sockets() {
            self.always(&[libc::SYS_connect, libc::SYS_listen], Action::Notify);
        }
    }

    fn make_up_for_namespaces(&mut self, needs: Needs) {
        self.always(
            &[
                libc::SYS_shmget,
                libc::SYS_shmat,
                libc::SYS_shmctl,
                libc::SYS_semget,
                libc::SYS_semop,
                libc::SYS_semtimedop,
            ],
            Action::Fail(ENOSYS),
        );
        self.always(
            &[
                libc::SYS_semctl,
                libc::SYS_msgget,
                libc::SYS_msgsnd,
                libc::SYS_msgrcv,
                libc::SYS_msgctl,
            ],
            Action::Fail(ENOSYS),
        );
        self.add(libc::SYS_prlimit64, &[is(0, 0)], Action::Allow);
        self.always(&[libc::SYS_prlimit64], Action::Fail(EPERM));
        // An ACL is a mode by another name. Tools that copy one fall back to `chmod`.
        self.always(
            &[libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SYS_SETXATTRAT],
            Action::Fail(libc::EOPNOTSUPP),
        );
        self.always(
            &[
                libc::SYS_removexattr,
                libc::SYS_lremovexattr,
                libc::SYS_fremovexattr,
                SYS_REMOVEXATTRAT,
            ],
            Action::Fail(libc::EOPNOTSUPP),
        );
        if needs.supervised {
            self.always(calls::MODE_CALLS, Action::Notify);
            self.always(&[libc::SYS_bind], Action::Notify);
        }
        if needs.brokered {
            self.add(libc::SYS_ioctl, &[is(1, libc::TIOCGPTPEER as c_int)], Action::Notify);
        }
        if needs.landlock_abi < 3 {
            // Before this version Landlock lets any readable file be emptied.
            self.always(&[libc::SYS_truncate], Action::Fail(EACCES));
            self.always(&[libc::SYS_openat2], Action::Fail(ENOSYS));
            for (call, flags) in
                PATH_CALLS.iter().filter_map(|call| Some((call.number, call.flags_argument()?)))
            {
                for mode in [libc::O_RDONLY, libc::O_ACCMODE] {
                    self.add(
                        call,
                        &[masked(flags, libc::O_ACCMODE | libc::O_TRUNC, mode | libc::O_TRUNC)],
                        Action::Fail(EACCES),
                    );
                }
            }
        }
    }

    /// A process must neither get out from under the tracer, nor answer another's calls in its place.
    fn keep_to_the_tracer(&mut self) {
        let (untraced, listener) =
            (libc::CLONE_UNTRACED, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int);
        self.always(&[libc::SYS_ptrace], Action::Fail(EPERM));
        self.add(libc::SYS_clone, &[masked(0, untraced, untraced)], Action::Fail(EPERM));
        // Its flags are in memory. The C library falls back to `clone`.
        self.always(&[libc::SYS_clone3], Action::Fail(ENOSYS));
        self.add(libc::SYS_seccomp, &[masked(1, listener, listener)], Action::Fail(libc::EBUSY));
    }

    fn suit_the_broker(&mut self, needs: Needs) {
        // A mask's mount is read-only. A project that has `.env` files has no cover.
        if needs.level == Level::Namespaces && !needs.has_cover {
            self.add(libc::SYS_utimensat, &[is(1, 0)], Action::Allow);
            self.always(&[libc::SYS_utimensat], Action::Notify);
        }
        // The broker would go past a program's own rules, so the program is told that it has none.
        self.always(&[libc::SYS_landlock_create_ruleset], Action::Fail(libc::EOPNOTSUPP));
        if needs.level == Level::Landlock || needs.is_traced {
            // The broker could not read such a process's calls. An error of 0 is success.
            self.add(libc::SYS_prctl, &[is(0, libc::PR_SET_DUMPABLE), is(1, 0)], Action::Fail(0));
        }
    }

    fn watch(&mut self, needs: Needs) {
        // A tree walk reads relative to folders that it has opened, and those opens were seen.
        if !needs.has_cover && !needs.traps_every_read {
            self.add(libc::SYS_openat, &[is(0, libc::AT_FDCWD)], Action::Notify);
            self.add(libc::SYS_openat, &[masked(2, WRITING, 0)], Action::Allow);
        }
        for call in PATH_CALLS {
            if needs.has_cover && matches!(call.operands, [(.., Use::Enter)]) {
                continue;
            } else if let Some(flags) = call.flags_argument().filter(|_| needs.has_cover) {
                self.add(call.number, &[masked(flags, WRITING, 0)], Action::Allow);
            }
            self.add(call.number, &[], Action::Notify);
        }
        self.always(calls::DESCRIPTOR_CALLS, Action::Notify);
    }

    fn compile(&self, trap: u32) -> Vec<Instruction> {
        use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
        let instruction = |code: u32, k: u32, jt: usize, jf: usize| Instruction {
            code: code as u16,
            jt: jt as u8,
            jf: jf as u8,
            k,
        };
        let load = |offset: usize| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
        let give = |action| {
            let verdict = match action {
                Action::Allow => libc::SECCOMP_RET_ALLOW,
                Action::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno.cast_unsigned(),
                Action::Notify => trap,
            };
            instruction(BPF_RET, verdict, 0, 0)
        };
        // `seccomp_data` is the call's number, the architecture, a pointer, and then the arguments.
        let mut program = vec![
            load(4),
            instruction(BPF_JMP | BPF_JEQ, NATIVE_ARCHITECTURE, 0, 2),
            load(0),
            instruction(BPF_JMP | BPF_JGE, X32_BIT, 0, 1),
            give(Action::Fail(ENOSYS)),
        ];
        for (&call, rules) in &self.0 {
            let mut body = Vec::new();
            for (tests, action) in rules {
                for (at, test) in tests.iter().enumerate() {
                    body.push(load(16 + 8 * test.argument));
                    body.push(instruction(BPF_ALU | BPF_AND, test.mask.cast_unsigned(), 0, 0));
                    body.push(instruction(
                        BPF_JMP | BPF_JEQ,
                        test.value.cast_unsigned(),
                        0,
                        3 * (tests.len() - at - 1) + 1,
                    ));
                }
                body.push(give(*action));
            }
            body.push(give(Action::Allow));
            program.push(instruction(BPF_JMP | BPF_JEQ, call as u32, 0, body.len()));
            program.extend(body);
        }
        program.push(give(Action::Allow));
        program
    }
}
