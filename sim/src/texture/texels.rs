//! Texels as a batch holds them: a row for each channel.

use embla_hw::format::Channel;

use crate::format::{Class, Texel};
use crate::shader::Vec4;

#[inline(always)]
pub(super) fn put(rows: &mut Vec4, lane: usize, texel: Texel) {
    rows.iter_mut().zip(texel).for_each(|(row, value)| row[lane] = value);
}

/// Applies a swizzle to whole rows.
pub(super) fn swizzle(rows: &mut Vec4, channels: [Channel; 4], class: Class) {
    let sources = *rows;
    for (row, channel) in rows.iter_mut().zip(channels) {
        match sources.get(channel as usize) {
            Some(source) => *row = *source,
            None => row.fill(if channel == Channel::One { class.one() } else { 0 }),
        }
    }
}
