//! Depth bias and clamping, and the stencil and depth tests.

use std::cmp::Ordering;

use ash::vk::{CompareOp, StencilOp};

use super::Device;
use super::fragment::Fragment;
use crate::draws::case::{DEPTH, Draw, STENCIL};
use crate::draws::format::{Format, SINGLE};
use crate::draws::interval::Interval;

impl Device<'_> {
    /// Whether the sample `at` passes both tests, or `None` if that is ambiguous.
    pub(super) fn test(&mut self, draw: &Draw, fragment: &Fragment, at: usize) -> Option<bool> {
        let face = &draw.stencil[usize::from(!fragment.primitive.front)];
        let mut stencil = None;
        if draw.state.stencil_test && self.attached[STENCIL].is_some() {
            let stored = self.expected.images[STENCIL][at][0];
            stencil = Some((!stored.is_undefined()).then_some(stored.low as u8)?);
        }
        let stencil_passes = stencil.is_none_or(|stored| {
            let mask = face.compare_mask;
            passes(face.compare, (face.reference & mask).cmp(&(stored & mask)))
        });
        let all_pass = stencil_passes && self.test_depth(draw, fragment, at)?;
        if let Some(old) = stencil {
            let op = match (stencil_passes, all_pass) {
                (false, _) => face.fail,
                (true, false) => face.depth_fail,
                (true, true) => face.pass,
            };
            let new = operate(op, old, face.reference) & face.write_mask | old & !face.write_mask;
            self.expected.images[STENCIL][at][0] = Interval::exactly(new.into());
        }
        Some(all_pass)
    }

    fn test_depth(&mut self, draw: &Draw, fragment: &Fragment, at: usize) -> Option<bool> {
        let Some(format) = self.attached[DEPTH].filter(|_| draw.state.depth_test) else {
            return Some(true);
        };
        let (new, stored) = (depth(draw, fragment, &format)?, &mut self.expected.images[DEPTH][at]);
        let apart = new.widen(if format.is_float() { 0.0 } else { 2.0 / format.codes(0).high });
        let order = match draw.state.depth_compare {
            CompareOp::NEVER | CompareOp::ALWAYS => Ordering::Equal,
            // The same computation, which invariance makes repeatable, or the same exact number.
            _ if new == stored[0] => Ordering::Equal,
            _ if apart.high < stored[0].low => Ordering::Less,
            _ if apart.low > stored[0].high => Ordering::Greater,
            _ => return None,
        };
        let passed = passes(draw.state.depth_compare, order);
        if passed && draw.state.depth_write {
            stored[0] = new;
        }
        Some(passed)
    }
}

/// `None` if it is undefined.
fn depth(draw: &Draw, fragment: &Fragment, format: &Format) -> Option<Interval> {
    let [near, far] = fragment.primitive.state.depth_range.map(Interval::from);
    let depth = fragment.written_depth().unwrap_or_else(|| {
        let depth = fragment.primitive.depth_at(fragment.sample.position);
        match draw.state.depth_bias.zip(fragment.primitive.polygon_slopes) {
            Some((factors, slopes)) => depth + bias(factors, slopes, format),
            None => depth.clamp(near.hull(far)),
        }
    });
    match draw.fixed.depth_clamp {
        true => Some(depth.clamp(near.hull(far))),
        false => (depth.low >= 0.0 && depth.high <= 1.0).then_some(depth),
    }
}

fn bias([constant, clamp, slope]: [f32; 3], slopes: [f64; 2], format: &Format) -> Interval {
    let [across, down] = slopes.map(f64::abs);
    let steepest = Interval { low: across.max(down), high: across.hypot(down) };
    let unit = match format.is_float() {
        // It follows the exponent of the primitive's greatest depth, which clipping changes.
        true => Interval { low: 0.0, high: 2.0 * SINGLE },
        false => Interval { low: 1.0, high: 2.0 }.map(|it| it / (format.codes(0).high + 1.0)),
    };
    let bias = (steepest * slope.into() + unit * constant.into()).rounded(1e-4).widen(SINGLE);
    match clamp {
        0.0 => bias,
        ..0.0 => bias.max(Interval::from(clamp).widen(SINGLE)),
        _ => bias.min(Interval::from(clamp).widen(SINGLE)),
    }
}

/// The bits of a comparison are less, equal and greater.
fn passes(op: CompareOp, order: Ordering) -> bool {
    op.as_raw() >> (order as i32 + 1) & 1 == 1
}

fn operate(op: StencilOp, old: u8, reference: u8) -> u8 {
    match op {
        StencilOp::ZERO => 0,
        StencilOp::REPLACE => reference,
        StencilOp::INCREMENT_AND_CLAMP => old.saturating_add(1),
        StencilOp::DECREMENT_AND_CLAMP => old.saturating_sub(1),
        StencilOp::INVERT => !old,
        StencilOp::INCREMENT_AND_WRAP => old.wrapping_add(1),
        StencilOp::DECREMENT_AND_WRAP => old.wrapping_sub(1),
        _ => old,
    }
}
