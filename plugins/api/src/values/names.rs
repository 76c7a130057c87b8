//! Kubernetes' rules for names, and the one function that makes them.

use sha2::{Digest, Sha256};

const MAX_LABEL: usize = 63;
const DIGEST_LENGTH: usize = 10;

/// A digest of these parts, as ten digits and consonants. Stored objects contain digests, so the algorithm must never
/// change.
pub fn digest(parts: &[&str]) -> String {
    const ALPHABET: &[u8; 30] = b"0123456789bcdfghjklmnpqrstvwxz";
    let mut number = hash(parts);
    let next = |_| {
        let digit = ALPHABET[(number % 30) as usize];
        number /= 30;
        char::from(digit)
    };
    (0..DIGEST_LENGTH).map(next).collect()
}

/// A hash of these parts that is the same in every process and release.
pub fn hash(parts: &[&str]) -> u64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// A name that is valid as a DNS label and as a label value: as much of `readable` as fits, then a digest of
/// `identity`, which has to hold everything that makes the name unique.
pub fn derived(readable: &str, identity: &[&str]) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let prefix: String = readable.chars().map(plain).take(MAX_LABEL - DIGEST_LENGTH - 1).collect();
    match prefix.trim_matches('-') {
        "" => digest(identity),
        prefix => format!("{prefix}-{}", digest(identity)),
    }
}

/// `name` itself if it is a DNS label, else a [`derived`] one.
pub fn fitted(name: &str) -> String {
    if is_dns_label(name) { name.to_owned() } else { derived(name, &[name]) }
}

/// Whether it can name a container, a volume or a namespace.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= MAX_LABEL && is_dns_part(name)
}

/// Whether it can name most objects.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_part)
}

/// Whether it can be a label's value.
pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= MAX_LABEL && is_word(value, u8::is_ascii_alphanumeric, b"-_."))
}

/// Whether it can be the key of a label or an annotation, or a resource's name.
pub fn is_qualified_name(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

fn is_dns_part(part: &str) -> bool {
    is_word(part, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

fn is_word(text: &str, anywhere: fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(anywhere)
        && bytes.last().is_some_and(anywhere)
        && bytes.iter().all(|byte| anywhere(byte) || inside.contains(byte))
}

/// Whether it can be the key of a Secret or a ConfigMap.
pub fn is_data_key(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=253).contains(&name.len()) && name.bytes().all(allowed) && name != "." && !name.starts_with("..")
}

/// Kubernetes' rule for a sub-path.
pub fn stays_inside(sub_path: &str) -> bool {
    !sub_path.starts_with('/') && sub_path.split('/').all(|segment| segment != "..")
}
