//! Fixed-function blending. Source: Mesa's `pan_blend.c`.

use embla_hw::desc::{BlendA, BlendB, BlendC, BlendEquation, BlendFlags, BlendFunction};

use super::colour::{Colours, Conversion, Field, saturate};
use crate::fault::{Result, known, require};
use crate::shader::{LANES, Row, Vec4};

pub(super) struct FixedBlend {
    conversion: Conversion,
    equation: BlendEquation,
    constant: f32,
    alpha_to_one: bool,
    /// The equation only passes the source on.
    replaces: bool,
    pub(super) reads_destination: bool,
    /// The bits of a sample that the colour mask leaves alone.
    pub(super) kept_bits: u32,
}

fn reads_destination(function: BlendFunction) -> bool {
    let scaled_away = function.c() == BlendC::Zero && !function.invert_c();
    function.a() == BlendA::Dest
        || matches!(function.c(), BlendC::Dest | BlendC::DestAlpha)
        || (function.b() != BlendB::Src && !scaled_away)
}

impl FixedBlend {
    pub(super) fn new(
        flags: BlendFlags,
        equation: BlendEquation,
        constant: f32,
        fields: [Field; 4],
    ) -> Result<Self> {
        known!(
            !flags.srgb() || fields[0].bits + fields[0].fraction == 8,
            "sRGB with other than 8 bits"
        );
        let masked = fields.iter().enumerate().filter(|(i, _)| equation.color_mask() >> i & 1 == 0);
        let functions = [equation.rgb(), equation.alpha()];
        let blend = Self {
            conversion: Conversion {
                fields,
                srgb: flags.srgb(),
                dither: !flags.round_to_fb_precision(),
            },
            equation,
            constant: saturate(constant),
            alpha_to_one: flags.alpha_to_one(),
            replaces: functions == [BlendFunction::new(); 2] && !flags.alpha_to_one(),
            reads_destination: functions.into_iter().any(reads_destination),
            kept_bits: masked.fold(0, |bits, (_, field)| bits | field.mask()),
        };
        let partial = !matches!(equation.color_mask(), 0 | 0xf);
        require!(
            flags.load_destination() || !(partial || blend.reads_destination),
            20,
            "the blend equation or colour mask needs the destination, but it is not loaded"
        );
        Ok(blend)
    }

    /// The new word of each lane, before the colour mask.
    pub(super) fn apply(&self, colour: &Vec4, old: &Row) -> Row {
        if self.replaces {
            return self.conversion.encode(bytemuck::cast_ref(colour));
        }
        let mut source: Colours = bytemuck::cast(*colour);
        source.as_flattened_mut().iter_mut().for_each(|value| *value = saturate(*value));
        if self.alpha_to_one {
            source[3] = [1.0; LANES];
        }
        let destination = self.conversion.decode(old);
        self.conversion
            .encode(&std::array::from_fn(|channel| self.channel(channel, &source, &destination)))
    }

    fn channel(&self, channel: usize, source: &Colours, destination: &Colours) -> [f32; LANES] {
        let function = if channel == 3 { self.equation.alpha() } else { self.equation.rgb() };
        let (s, d) = (&source[channel], &destination[channel]);
        // Each operand is a weighted sum, so that one loop serves every equation.
        let signed = |negate, weights: [f32; 2]| weights.map(|w| if negate { -w } else { w });
        let a = signed(
            function.negate_a(),
            match function.a() {
                BlendA::Src => [1.0, 0.0],
                BlendA::Dest => [0.0, 1.0],
                _ => [0.0, 0.0],
            },
        );
        let b = signed(
            function.negate_b(),
            match function.b() {
                BlendB::SrcMinusDest => [1.0, -1.0],
                BlendB::SrcPlusDest => [1.0, 1.0],
                BlendB::Src => [1.0, 0.0],
                _ => [0.0, 1.0],
            },
        );
        let (c, scale, offset) = match function.c() {
            BlendC::Src => (s, 1.0, 0.0),
            BlendC::SrcTimesTwo => (s, 2.0, 0.0),
            BlendC::Dest => (d, 1.0, 0.0),
            BlendC::SrcAlpha => (&source[3], 1.0, 0.0),
            BlendC::DestAlpha => (&destination[3], 1.0, 0.0),
            BlendC::Constant => (s, 0.0, self.constant),
            _ => (s, 0.0, 0.0),
        };
        let (scale, offset) =
            if function.invert_c() { (-scale, 1.0 - offset) } else { (scale, offset) };
        std::array::from_fn(|i| {
            a[0] * s[i] + a[1] * d[i] + (b[0] * s[i] + b[1] * d[i]) * (c[i] * scale + offset)
        })
    }
}

#[cfg(test)]
mod tests {
    use embla_hw::format::TileFormat;

    use super::super::colour::ColourFormat;
    use super::*;

    #[test]
    fn source_over_destination() {
        let Ok(ColourFormat::Blendable(fields)) = ColourFormat::new(TileFormat::R8G8B8A8) else {
            panic!("RGBA8 is blendable")
        };
        let over = BlendFunction::new()
            .with_a(BlendA::Dest)
            .with_b(BlendB::SrcMinusDest)
            .with_c(BlendC::SrcAlpha);
        let equation = BlendEquation::new().with_rgb(over).with_color_mask(0xf);
        let flags = BlendFlags::new().with_load_destination(true);
        let blend = FixedBlend::new(flags, equation, 0.0, fields).unwrap();
        let colour = [2.0f32, 0.0, 0.0, 0.2].map(|value| [value.to_bits(); LANES]);
        let old = [u32::from_le_bytes([0, 100, 255, 255]); LANES];
        assert_eq!(blend.apply(&colour, &old)[0].to_le_bytes(), [51, 80, 204, 51]);
    }
}
