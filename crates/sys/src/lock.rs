//! Advisory locks. The kernel drops them when the holder dies, so none is ever stale.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::durable;

#[derive(Clone, Copy, Debug)]
pub enum Access {
    Shared,
    Exclusive,
}

/// Held until dropped.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Fails with [`io::ErrorKind::TimedOut`] if the lock is still taken at `deadline`.
    pub fn acquire(path: &Path, access: Access, deadline: Instant) -> io::Result<Self> {
        Self::on(durable::private().create(true).open(path)?, access, deadline)
    }

    /// Locks a file or folder that is already open.
    pub fn on(file: File, access: Access, deadline: Instant) -> io::Result<Self> {
        let mut pause = Duration::from_micros(100);
        loop {
            let attempt = match access {
                Access::Shared => file.try_lock_shared(),
                Access::Exclusive => file.try_lock(),
            };
            match attempt {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                    let reason = "another glassbox process is holding it";
                    return Err(io::Error::new(io::ErrorKind::TimedOut, reason));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
            }
            pause = (pause * 2).min(Duration::from_millis(5));
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while another thread's child holds a copy between fork and exec.
        let _ = self.0.unlock();
    }
}

/// For a mutex whose value stays usable if another thread has panicked while holding it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
