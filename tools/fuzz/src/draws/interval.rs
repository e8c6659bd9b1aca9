//! The values that a conforming device may compute, as closed intervals.

use std::fmt;
use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub(super) const ZERO: Self = Self::exactly(0.0);
    pub(super) const ONE: Self = Self::exactly(1.0);
    /// Anything, even a NaN. Its ends are finite so that arithmetic on it stays ordered.
    pub(super) const UNDEFINED: Self = Self { low: -1e30, high: 1e30 };

    pub(super) const fn exactly(value: f64) -> Self {
        Self { low: value, high: value }
    }

    pub(super) fn is_undefined(self) -> bool {
        self.high - self.low >= Self::UNDEFINED.high
    }

    pub(super) fn contains(self, value: f64) -> bool {
        self.is_undefined() || (self.low..=self.high).contains(&value)
    }

    pub(super) fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub(super) fn widen(self, error: f64) -> Self {
        Self { low: self.low - error, high: self.high + error }
    }

    /// After a rounding with this relative error.
    pub(super) fn rounded(self, precision: f64) -> Self {
        self.widen(self.magnitude() * precision)
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The image under a function that never decreases.
    pub(super) fn map(self, rising: impl Fn(f64) -> f64) -> Self {
        Self { low: rising(self.low), high: rising(self.high) }
    }

    pub(super) fn clamp(self, range: Self) -> Self {
        self.map(|value| value.clamp(range.low, range.high))
    }

    pub(super) fn min(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.min(other.high) }
    }

    pub(super) fn max(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.max(other.high) }
    }
}

impl From<f32> for Interval {
    fn from(value: f32) -> Self {
        Self::exactly(value.into())
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }
}

impl Sub for Interval {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { low: self.low - other.high, high: self.high - other.low }
    }
}

impl Mul for Interval {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let by =
            |factor: f64| Self::exactly(self.low * factor).hull(Self::exactly(self.high * factor));
        by(other.low).hull(by(other.high))
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            _ if self.is_undefined() => write!(f, "any"),
            Self { low, high } if low == high => write!(f, "{}", low + 0.0),
            Self { low, high } => write!(f, "{} to {}", low as f32 + 0.0, high as f32),
        }
    }
}
