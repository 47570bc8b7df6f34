//! A stand-in for a secret: of the same shape, always the same, and of no use for guessing it.

use super::providers::known_prefix;

/// A shorter one could turn up by chance.
const SHORTEST: usize = 12;
/// In a value as long as this, its separators give little away.
const LONG: usize = 24;
const DIGITS: &[u8] = b"0123456789";
const HEX: &[u8] = b"0123456789abcdef";
const BASE32: &[u8] = b"234567ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const ANY: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

pub fn placeholder(key: &[u8; 32], value: &[u8]) -> String {
    let is_number =
        value.strip_prefix(b"0x").is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
    let prefix = if is_number { "0x" } else { known_prefix(value) };
    let rest = &value[prefix.len()..];
    let is_all_of =
        |alphabet: &[u8]| rest.iter().all(|byte| alphabet.contains(byte) || b"-=".contains(byte));
    let alphabet = [DIGITS, HEX, BASE32]
        .into_iter()
        .find(|it| rest.len() >= SHORTEST && is_all_of(it))
        .unwrap_or(ANY);
    let alphabet = if is_number { HEX } else { alphabet };
    let mut random = vec![0; rest.len().max(SHORTEST)];
    blake3::Hasher::new_keyed(key).update(value).finalize_xof().fill(&mut random);

    let kept = kept_bytes(rest);
    let character = |(at, random): (usize, &u8)| match kept.get(at) {
        Some(true) => rest[at] as char,
        _ => alphabet[usize::from(*random) % alphabet.len()] as char,
    };
    prefix.chars().chain(random.iter().enumerate().map(character)).collect()
}

/// Separators, padding, line breaks, and the lines around a PEM key.
fn kept_bytes(value: &[u8]) -> Vec<bool> {
    if value.len() < LONG {
        return Vec::new();
    }
    let mut kept: Vec<_> = value.iter().map(|byte| b"-_.=\r\n".contains(byte)).collect();
    let dashes: Vec<_> = memchr::memmem::find_iter(value, b"-----").collect();
    for &[start, end] in dashes.as_chunks().0 {
        let is_label =
            value[start + 5..end].iter().all(|it| it.is_ascii_uppercase() || *it == b' ');
        kept[start..end].iter_mut().for_each(|kept| *kept |= is_label);
    }
    for at in memchr::memmem::find_iter(value, b"\\n").filter(|_| !dashes.is_empty()) {
        kept[at..at + 2].fill(true);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_the_shape_of_its_value_and_depends_on_the_key() {
        let value = b"sk-ant-api03-Zk8Qw3Lm9Xv2Tb7N_c4Hs6Wy1Pe5Ju0Gf";
        let (one, other) = (placeholder(&[1; 32], value), placeholder(&[2; 32], value));
        assert!(one.starts_with("sk-ant-") && one.len() == value.len() && !one.contains("Zk8Q"));
        assert!(one != other && one == placeholder(&[1; 32], value));

        let hex = placeholder(&[1; 32], b"0123456789abcdef0123456789abcdef");
        assert!(hex.len() == 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let number = placeholder(&[1; 32], b"0x0123456789ABCDEF");
        assert!(u64::from_str_radix(number.strip_prefix("0x").unwrap(), 16).is_ok());
        let seed = placeholder(&[1; 32], b"DBZ4TTNHKM4SJLWQDN7JDI6KVHFSEZUS");
        assert!(seed.bytes().all(|byte| BASE32.contains(&byte)));
        let pem = placeholder(
            &[1; 32],
            b"-----BEGIN PRIVATE KEY-----\\nMIIEvQ\\n-----END PRIVATE KEY-----",
        );
        assert!(pem.starts_with("-----BEGIN PRIVATE KEY-----\\n") && !pem.contains("MIIEvQ"));
    }
}
