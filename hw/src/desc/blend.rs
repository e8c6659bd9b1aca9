//! Blend state: one record for each render target, after the renderer state.

use super::Reserved;
use crate::GpuVa;
use crate::declare::{
    Descriptor, Inspect, Inspector, Packed, choices, read_next, word, write_next,
};

choices! {
    pub enum BlendA {
        Src = 2,
        Zero = 1,
        Dest = 3,
    }

    pub enum BlendB {
        Src = 2,
        SrcMinusDest = 0,
        SrcPlusDest = 1,
        Dest = 3,
    }

    pub enum BlendC {
        Zero = 1,
        Src = 2,
        Dest = 3,
        SrcTimesTwo = 4,
        SrcAlpha = 5,
        DestAlpha = 6,
        Constant = 7,
    }
}

word! {
    /// `a + b * c`, in 12 bits. The default replaces the destination with the source.
    pub struct BlendFunction(u16) {
        #[bits(2, default = BlendA::Src)] pub a: BlendA,
        #[bits(1)] pub reserved_2: Reserved,
        pub negate_a: bool,
        #[bits(2, default = BlendB::Src)] pub b: BlendB,
        #[bits(1)] pub reserved_6: Reserved,
        pub negate_b: bool,
        #[bits(3, default = BlendC::Zero)] pub c: BlendC,
        /// Uses `1 - c`.
        pub invert_c: bool,
        #[bits(4)] pub outside: Reserved,
    }

    pub struct BlendEquation(u32) {
        #[bits(12, default = BlendFunction::new())] pub rgb: BlendFunction,
        #[bits(12, default = BlendFunction::new())] pub alpha: BlendFunction,
        #[bits(4)] pub reserved_24: Reserved,
        /// The channels to write, red in bit 0.
        #[bits(4)] pub color_mask: u8,
    }

    pub struct BlendFlags(u32) {
        pub load_destination: bool,
        /// Must agree with [`Blend::mode`]; the constructors of [`Blend`] set it.
        pub shader: bool,
        pub shader_contains_discard: bool,
        #[bits(5)] pub reserved_3: Reserved,
        pub alpha_to_one: bool,
        #[bits(default = true)] pub enable: bool,
        pub srgb: bool,
        /// Set unless dithering.
        pub round_to_fb_precision: bool,
        #[bits(20)] pub reserved_12: Reserved,
    }
}

/// Words 2 and 3 of a blend record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlendMode {
    Fixed {
        equation: BlendEquation,
        constant: f32,
    },
    /// A pointer to a blend shader, tagged like any other.
    Shader(GpuVa),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blend {
    pub flags: BlendFlags,
    pub reserved: Reserved,
    pub mode: BlendMode,
}

impl Blend {
    /// For a target that is not written.
    pub const DISABLED: Self =
        Self::fixed(BlendFlags::new().with_enable(false), BlendEquation::from_bits(0), 0.0);

    pub const fn fixed(flags: BlendFlags, equation: BlendEquation, constant: f32) -> Self {
        let mode = BlendMode::Fixed { equation, constant };
        Self { flags: flags.with_shader(false), reserved: Reserved(0), mode }
    }

    pub const fn shader(flags: BlendFlags, code: GpuVa) -> Self {
        Self {
            flags: flags.with_shader(true),
            reserved: Reserved(0),
            mode: BlendMode::Shader(code),
        }
    }
}

impl Packed for Blend {
    const SIZE: usize = 16;

    fn read(mut bytes: &[u8]) -> Self {
        let bytes = &mut bytes;
        let (flags, reserved): (BlendFlags, _) = (read_next(bytes), read_next(bytes));
        let mode = if flags.shader() {
            BlendMode::Shader(read_next(bytes))
        } else {
            BlendMode::Fixed { equation: read_next(bytes), constant: read_next(bytes) }
        };
        Self { flags, reserved, mode }
    }

    fn write(&self, mut bytes: &mut [u8]) {
        let bytes = &mut bytes;
        write_next(&self.flags, bytes);
        write_next(&self.reserved, bytes);
        match &self.mode {
            BlendMode::Shader(code) => write_next(code, bytes),
            BlendMode::Fixed { equation, constant } => {
                write_next(equation, bytes);
                write_next(constant, bytes);
            }
        }
    }
}

impl Inspect for Blend {
    fn inspect(&self, field: &'static str, inspector: &mut Inspector<'_>) {
        self.flags.inspect(field, inspector);
        self.reserved.inspect("Blend.reserved", inspector);
        // Mesa leaves a disabled target's equation zero, which is no equation.
        if let (true, BlendMode::Fixed { equation, .. }) = (self.flags.enable(), self.mode) {
            equation.inspect(field, inspector);
        }
    }
}

impl Descriptor for Blend {
    const NAME: &'static str = "Blend";
    const ALIGN: u64 = 16;
    type Bytes = [u8; 16];

    fn pack(&self) -> [u8; 16] {
        let mut bytes = [0; 16];
        self.write(&mut bytes);
        bytes
    }
}
