//! Where the sandbox remembers a workspace's secrets.

use glassbox_model::{AbsPath, DataDir, Purpose};
use glassbox_sandbox::secrets::Vault;

use crate::sequence::StateDir;

pub fn vault(data: &DataDir, workspace: &AbsPath) -> Vault {
    let folder = AbsPath(StateDir::of(data, workspace).file("secrets"));
    let shared_folder = AbsPath(data.path().join("running"));
    Vault { folder, shared_folder, key: *data.keys().derive(Purpose::Vault) }
}
