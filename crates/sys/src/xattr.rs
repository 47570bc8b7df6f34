//! Extended attributes, which include POSIX ACLs.

use std::io;
use std::os::fd::AsFd;

use rustix::fs;
use rustix::io::Errno;

/// Names and values, sorted by name.
pub type Attributes = Vec<(Vec<u8>, Vec<u8>)>;

/// `security.*` and `trusted.*` grant privileges or belong to the system, so they are neither
/// read nor written.
fn is_ours_to_keep(name: &[u8]) -> bool {
    name.starts_with(b"user.") || name.starts_with(b"system.posix_acl_")
}

pub fn read(file: impl AsFd) -> io::Result<Attributes> {
    let names = match sized(|| fs::flistxattr_query(&file), |buffer| fs::flistxattr(&file, buffer))
    {
        Err(Errno::NOTSUP) => return Ok(Vec::new()),
        names => names?,
    };
    let mut attributes = Vec::new();
    for name in names.split(|&byte| byte == 0).filter(|name| is_ours_to_keep(name)) {
        match sized(
            || fs::fgetxattr_query(&file, name),
            |buffer| fs::fgetxattr(&file, name, buffer),
        ) {
            Err(Errno::NODATA) => {}
            value => attributes.push((name.to_vec(), value?)),
        }
    }
    attributes.sort();
    Ok(attributes)
}

/// Makes the file's attributes exactly `wanted`, dropping any that it inherited.
pub fn replace(file: impl AsFd, wanted: &Attributes) -> io::Result<()> {
    let present = read(&file)?;
    for (name, _) in present.iter().filter(|attribute| !wanted.contains(attribute)) {
        fs::fremovexattr(&file, name.as_slice())?;
    }
    // In reverse, so that ACLs come last: one can take away the permission to set the others.
    for (name, value) in wanted.iter().rev().filter(|attribute| !present.contains(attribute)) {
        if is_ours_to_keep(name) {
            fs::fsetxattr(&file, name.as_slice(), value, fs::XattrFlags::empty())?;
        }
    }
    Ok(())
}

/// Asks for the size, then for the bytes, and again if they grew in between.
fn sized(
    size: impl Fn() -> Result<usize, Errno>,
    call: impl Fn(&mut [u8]) -> Result<usize, Errno>,
) -> Result<Vec<u8>, Errno> {
    loop {
        let mut buffer = vec![0; size()?];
        if buffer.is_empty() {
            return Ok(buffer);
        }
        match call(&mut buffer) {
            Err(Errno::RANGE) => continue,
            length => buffer.truncate(length?),
        }
        return Ok(buffer);
    }
}
