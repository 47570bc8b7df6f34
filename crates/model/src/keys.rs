use hkdf::Hkdf;
use sha2::Sha256;
use zeroize::Zeroizing;

pub type Key = Zeroizing<[u8; 32]>;

/// Each use has a key of its own.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    LedgerMac,
    LedgerSignature,
    StoreId,
    StoreEncryption,
    /// Hashes of text that is not kept, and names of files in the data folder.
    Fingerprint,
    // The next three are given to a sandbox's supervisor, which gets no other key.
    GuardJournal,
    WriteLog,
    Vault,
    /// A client shows with it that it is outside the sandbox.
    SessionClient,
}

/// The master key of a data folder.
#[derive(Clone, PartialEq, Eq)]
pub struct Keys(Key);

impl Keys {
    pub fn new(master: [u8; 32]) -> Self {
        Self(master.into())
    }

    pub fn derive(&self, purpose: Purpose) -> Key {
        let label = match purpose {
            Purpose::LedgerMac => "glassbox v1 ledger hmac",
            Purpose::LedgerSignature => "glassbox v1 ledger signature",
            Purpose::StoreId => "glassbox v1 store id",
            Purpose::StoreEncryption => "glassbox v1 store encryption",
            Purpose::Fingerprint => "glassbox v1 fingerprint",
            Purpose::GuardJournal => "glassbox v1 guard journal",
            Purpose::WriteLog => "glassbox v1 write log",
            Purpose::Vault => "glassbox v1 vault",
            Purpose::SessionClient => "glassbox v1 session client",
        };
        let mut key = Key::default();
        #[expect(clippy::expect_used, reason = "it fails only for outputs over 8,160 bytes")]
        Hkdf::<Sha256>::new(None, &*self.0).expand(label.as_bytes(), &mut *key).expect("short");
        key
    }
}

/// Bytes from the operating system's generator.
pub fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(bytes)
}
