//! How one linear thread id becomes a vertex and an instance.
//!
//! The id is `instance * padded + vertex`, and each attribute takes a remainder or a quotient of
//! it. Sources: Mesa's `pan_attributes.c`, `pan_encoder.h` and `docs/drivers/panfrost/instancing.rst`.

use embla_hw::desc::{Padded, SpecialAddressing, SpecialAttribute, SpecialBuffer};

/// The count that the hardware lays instances out by.
pub(super) fn padded_count(vertices: u32) -> u32 {
    match vertices {
        0..10 => vertices,
        10..20 => vertices.next_multiple_of(2),
        _ => {
            // The least of 9, 10, 12, 14 and 16 that exceeds the leading four bits.
            let dropped = vertices.ilog2() - 3;
            let leading = vertices >> dropped;
            (if leading == 8 { 9 } else { (leading + 1).next_multiple_of(2) }) << dropped
        }
    }
}

/// Division by a constant that is no power of two, as a multiplication and a shift.
#[derive(Clone, Copy, Debug)]
pub(super) struct Magic {
    /// Without its top bit, which is always set.
    pub(super) multiplier: u32,
    /// The shift, and whether the id is first increased by one.
    pub(super) mode: Padded,
}

impl Magic {
    pub(super) fn new(divisor: u32) -> Self {
        let shift = divisor.ilog2();
        let (scale, divisor) = (1u64 << (32 + shift), u64::from(divisor));
        let round_down = scale % divisor <= 1 << shift;
        let multiplier = scale / divisor + u64::from(!round_down);
        Self {
            multiplier: multiplier as u32 & !(1 << 31),
            mode: Padded::from_parts(shift as u8, round_down.into()),
        }
    }
}

fn special(kind: SpecialAttribute, divisor: Padded, multiplier: u32) -> SpecialBuffer {
    let addressing = SpecialAddressing::new().with_kind(kind).with_divisor(divisor);
    SpecialBuffer { addressing, multiplier, offset: 0 }
}

/// `padded` is `None` for a draw of one instance, here and in [`instance_id`].
pub(super) fn vertex_id(padded: Option<Padded>) -> SpecialBuffer {
    const ABOVE_EVERY_ID: Padded = Padded::from_parts(31, 4);
    special(SpecialAttribute::VertexId, padded.unwrap_or(ABOVE_EVERY_ID), 0)
}

pub(super) fn instance_id(padded: Option<Padded>) -> SpecialBuffer {
    let divide = |mode, multiplier| special(SpecialAttribute::InstanceId, mode, multiplier);
    match padded.map(|padded| padded.get() as u32) {
        None => divide(Padded::from_parts(31, 1), u32::MAX >> 1),
        // The record cannot divide by one, but a vertex id without a modulus is the same number.
        Some(1) => vertex_id(None),
        Some(padded) if padded.is_power_of_two() => {
            divide(Padded::from_parts(padded.ilog2() as u8 - 1, 0), 0)
        }
        Some(padded) => {
            let magic = Magic::new(padded);
            divide(magic.mode, magic.multiplier)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_follows_the_hardwares_table() {
        let counts = [1, 9, 11, 19, 20, 32, 36, 70, 127];
        assert_eq!(counts.map(padded_count), [1, 9, 12, 20, 24, 36, 40, 72, 128]);
        assert!((1..5000).all(|n| padded_count(n) >= n && Padded::new(padded_count(n)).is_some()));
    }

    #[test]
    fn magic_multipliers_divide() {
        for divisor in [3, 5, 6, 7, 9, 36, 1000, 7 << 20] {
            let Magic { multiplier, mode } = Magic::new(divisor);
            for id in [0, 1, divisor - 1, divisor, 5 * divisor - 1, 5 * divisor, u32::MAX - 1] {
                let product =
                    (u64::from(id) + u64::from(mode.half_odd())) * u64::from(multiplier | 1 << 31);
                assert_eq!(
                    product >> (32 + mode.shift()),
                    u64::from(id / divisor),
                    "{id} / {divisor}"
                );
            }
        }
    }
}
