//! Resource quantities, with exact arithmetic.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde_json::Value;

const NANO: i128 = 1_000_000_000;
/// Kubernetes caps a quantity here.
const MAX: i128 = i64::MAX as i128 * NANO;
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// A quantity such as `500m` or `1.5Gi`. Two are equal if their amounts are. Arithmetic saturates.
#[derive(Debug, Clone, Copy, Default)]
pub struct Quantity {
    nanos: i128,
    /// Whether to write it with `Ki`, `Mi` and so on.
    binary: bool,
}

/// Text that is not a quantity.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 2, 500m or 1.5Gi")]
pub struct QuantityError(String);

impl Quantity {
    /// From a string or a number, as manifests have both.
    ///
    /// # Errors
    /// Any other value, or text that is not a quantity.
    pub fn from_json(value: &Value) -> Result<Self, QuantityError> {
        match value {
            Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
    }

    /// The amount, in billionths.
    pub fn nanos(self) -> i128 {
        self.nanos
    }

    /// Another amount, in billionths, written with the same kind of suffix as this one.
    #[must_use]
    pub fn with_nanos(self, nanos: i128) -> Self {
        Self { nanos: nanos.clamp(-MAX, MAX), ..self }
    }

    /// Whether it is 0.
    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    /// The fix, if this is an amount of memory or storage that was written with `m` for `Mi`.
    pub fn millibytes_hint(self, resource: &str) -> Option<String> {
        const MILLI: i128 = 1_000_000;
        let is_small_memory =
            matches!(resource, "memory" | "ephemeral-storage") && (1..100_000 * MILLI).contains(&self.nanos());
        (is_small_memory && self.nanos() % (1000 * MILLI) != 0)
            .then(|| format!("did you mean {}Mi?", self.nanos() / MILLI))
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        parse(text.trim()).ok_or_else(|| QuantityError(text.chars().take(64).collect()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (number, suffix) =
        unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = if fraction.is_empty() { whole.parse() } else { [whole, fraction].concat().parse() }.ok()?;

    let rank = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|rank| rank as u32);
    let (binary_exponent, decimal_exponent) = match (rank(&DECIMAL), rank(&BINARY)) {
        (Some(rank), _) => (0, i64::from(rank) * 3),
        (None, Some(rank)) => (rank * 10, 9),
        (None, None) => (0, i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?) + 9),
    };
    let scaled = digits.checked_mul(1 << binary_exponent)?;
    let decimal_exponent = decimal_exponent - i64::try_from(fraction.len()).ok()?;
    let power = u32::try_from(decimal_exponent.abs())
        .ok()
        .and_then(|decimal_exponent| 10_i128.checked_pow(decimal_exponent))
        .unwrap_or(i128::MAX);
    // As Kubernetes does, round away from zero below a nano.
    let nanos = if decimal_exponent >= 0 {
        scaled.saturating_mul(power)
    } else {
        scaled / power + i128::from(scaled % power != 0)
    };
    Some(Quantity { nanos: nanos.min(MAX) * if text.starts_with('-') { -1 } else { 1 }, binary: binary_exponent > 0 })
}

/// The canonical form, as the API server writes it: no fraction, and the largest suffix that loses nothing.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.nanos == 0 {
            return f.write_str("0");
        }
        let binary = self.binary && self.nanos % NANO == 0 && self.nanos.abs() >= 1024 * NANO;
        let (mut amount, base, suffixes) =
            if binary { (self.nanos / NANO, 1024, &BINARY[..]) } else { (self.nanos, 1000, &DECIMAL[..]) };
        let mut rank = 0;
        while amount % base == 0 && rank + 1 < suffixes.len() {
            amount /= base;
            rank += 1;
        }
        write!(f, "{amount}{}", suffixes[rank])
    }
}

impl std::ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let binary = if self.is_zero() { other.binary } else { self.binary };
        Self { nanos: (self.nanos + other.nanos).clamp(-MAX, MAX), binary }
    }
}

impl std::ops::Mul<u32> for Quantity {
    type Output = Self;

    fn mul(self, count: u32) -> Self {
        Self { nanos: self.nanos.saturating_mul(count.into()).clamp(-MAX, MAX), ..self }
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl std::hash::Hash for Quantity {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.nanos.hash(state);
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}
