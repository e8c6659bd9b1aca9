//! Numbers on the command line, and the bytes that they stand for.

use anyhow::{Context, Result, bail, ensure};
use half::f16;

/// `u8` to `u64`, `i8` to `i64`, `f16`, `f32`, or `x8` to `x64` for hexadecimal.
#[derive(Clone, Copy, Debug)]
pub(super) struct NumberType {
    class: u8,
    bytes: usize,
}

impl NumberType {
    pub(super) fn parse(name: &str) -> Result<Self> {
        match name.as_bytes() {
            [class @ (b'u' | b'i' | b'x'), ..] if ["8", "16", "32", "64"].contains(&&name[1..]) => {
                Ok(Self { class: *class, bytes: name[1..].parse::<usize>()? / 8 })
            }
            b"f16" => Ok(Self { class: b'f', bytes: 2 }),
            b"f32" => Ok(Self { class: b'f', bytes: 4 }),
            _ => bail!("{name:?} is no type: use u, i or x with 8, 16, 32 or 64, or f16 or f32"),
        }
    }

    fn bits_of(self, text: &str) -> Option<u64> {
        let spare = 64 - 8 * self.bytes;
        let unsigned = |value: u64| (value.leading_zeros() as usize >= spare).then_some(value);
        match (self.class, self.bytes) {
            (b'f', 2) => Some(f16::from_f64(text.parse().ok()?).to_bits().into()),
            (b'f', _) => Some(text.parse::<f32>().ok()?.to_bits().into()),
            (b'i', _) => text
                .parse::<i64>()
                .ok()
                .filter(|v| v << spare >> spare == *v)
                .map(i64::cast_unsigned),
            (b'x', _) => unsigned(u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()?),
            _ => unsigned(text.parse().ok()?),
        }
    }

    /// Every whole number in `bytes`, with spaces between.
    pub(super) fn format(self, bytes: &[u8]) -> String {
        let spare = 64 - 8 * self.bytes;
        let number = |chunk: &[u8]| {
            let bits = little_endian(chunk);
            match (self.class, self.bytes) {
                (b'f', 2) => f16::from_bits(bits as u16).to_string(),
                (b'f', _) => f32::from_bits(bits as u32).to_string(),
                (b'i', _) => (bits.cast_signed() << spare >> spare).to_string(),
                (b'x', _) => format!("{bits:0digits$x}", digits = 2 * self.bytes),
                _ => bits.to_string(),
            }
        };
        bytes.chunks_exact(self.bytes).map(number).collect::<Vec<_>>().join(" ")
    }
}

pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Packs a list such as `u32:1,2,f32:0.5`, in which a type holds until the next one.
pub(crate) fn pack(list: &str) -> Result<Vec<u8>> {
    let (mut bytes, mut current) = (Vec::new(), None);
    for item in list.split(',').map(str::trim) {
        let number = match item.split_once(':') {
            Some((name, number)) => {
                current = Some((name, NumberType::parse(name)?));
                number
            }
            None => item,
        };
        let (name, ty) = current.context("the list must start with a type, as in u32:1,2")?;
        let bits = ty.bits_of(number).with_context(|| format!("{number:?} is no {name}"))?;
        bytes.extend(&bits.to_le_bytes()[..ty.bytes]);
    }
    Ok(bytes)
}

/// Up to three counts with `separator` between. The missing ones are 1.
pub(super) fn counts(text: &str, separator: char) -> Result<[u32; 3]> {
    let mut counts = [1; 3];
    ensure!(text.split(separator).count() <= 3, "{text:?} has more than three numbers");
    for (count, part) in counts.iter_mut().zip(text.split(separator)) {
        *count = part.trim().parse().ok().with_context(|| format!("{part:?} is no count"))?;
    }
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_holds_until_the_next() {
        let bytes = pack("i8:-2,3, f32:1, x16:0xbeef,f16:-2").unwrap();
        assert_eq!(bytes, [0xfe, 3, 0, 0, 0x80, 0x3f, 0xef, 0xbe, 0, 0xc0]);
        assert_eq!(NumberType::parse("i16").unwrap().format(&bytes[6..]), "-16657 -16384");
    }

    #[test]
    fn a_number_must_fit_its_type() {
        for list in ["u8:256", "i8:128", "i8:-129", "u32:-1", "u32:1.5", "f32:", "1", "u24:1"] {
            assert!(pack(list).is_err(), "{list}");
        }
        assert_eq!(pack("i8:-128,u8:255").unwrap(), [0x80, 0xff]);
    }
}
