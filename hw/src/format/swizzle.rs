//! The reordering of a value's four channels.

use std::fmt;

use crate::declare::{Inspect, Inspector, choices};

choices! {
    pub enum Channel {
        R = 0,
        G = 1,
        B = 2,
        A = 3,
        Zero = 4,
        One = 5,
    }
}

/// The source of each of four channels, in 12 bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Swizzle(u16);

impl Swizzle {
    pub const RGBA: Self = Self::parse(b"RGBA");

    pub const fn new([r, g, b, a]: [Channel; 4]) -> Self {
        Self(r as u16 | (g as u16) << 3 | (b as u16) << 6 | (a as u16) << 9)
    }

    /// From four of the letters `RGBA01`, for tables.
    pub const fn parse(letters: &[u8; 4]) -> Self {
        const fn channel(letter: u8) -> Channel {
            match letter {
                b'R' => Channel::R,
                b'G' => Channel::G,
                b'B' => Channel::B,
                b'A' => Channel::A,
                b'0' => Channel::Zero,
                b'1' => Channel::One,
                _ => panic!("a swizzle's letters are RGBA01"),
            }
        }
        let [r, g, b, a] = *letters;
        Self::new([channel(r), channel(g), channel(b), channel(a)])
    }

    /// Keeps the first `channels` in place and fills the rest from (0, 0, 0, 1).
    pub const fn first(channels: u32) -> Self {
        Self::parse(match channels {
            0 => b"0001",
            1 => b"R001",
            2 => b"RG01",
            3 => b"RGB1",
            _ => b"RGBA",
        })
    }

    pub fn channels(self) -> [Channel; 4] {
        [0, 3, 6, 9].map(|shift| Channel::from_bits(self.0 >> shift & 7))
    }

    /// The one swizzle that does `self` and then `after`.
    pub fn then(self, after: Self) -> Self {
        let sources = self.channels();
        Self::new(
            after.channels().map(|channel| *sources.get(channel as usize).unwrap_or(&channel)),
        )
    }

    pub const fn from_bits(bits: u16) -> Self {
        Self(bits)
    }

    pub const fn into_bits(self) -> u16 {
        self.0
    }
}

impl fmt::Debug for Swizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = |channel| "RGBA01".chars().nth(channel as usize).unwrap_or('?');
        f.write_str(&String::from_iter(self.channels().map(letter)))
    }
}

impl Inspect for Swizzle {
    fn inspect(&self, field: &'static str, inspector: &mut Inspector<'_>) {
        self.channels().inspect(field, inspector);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn composition_applies_the_first_swizzle_first() {
        let composed = Swizzle::parse(b"BGR1").then(Swizzle::parse(b"A0RG"));
        assert_eq!(format!("{composed:?}"), "10BG");
    }
}
