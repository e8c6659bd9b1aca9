//! Colour targets, as far as a fragment shader must know them.

/// A colour target and the part of the output merger that the shader takes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColorTarget {
    pub format: ColorFormat,
    /// The tile buffer holds the format's bits as they lie in memory, so the shader packs them.
    /// Otherwise it holds a blendable format, and the hardware converts.
    pub raw: bool,
    /// Unless this is [`Operation::FixedFunction`], set the hardware's equation to replace and its
    /// mask to all channels.
    pub operation: Operation,
    /// The channels to write, red in bit 0. The hardware applies it under
    /// [`Operation::FixedFunction`].
    pub write_mask: u8,
}

impl ColorTarget {
    /// Eight-bit RGBA, blended by the hardware if at all.
    pub const RGBA8: Self = Self {
        format: ColorFormat::array(Numeric::Unorm, 8, 4),
        raw: false,
        operation: Operation::FixedFunction,
        write_mask: 0xf,
    };
}

/// Where the tile buffer holds an input attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileInput {
    /// The last two are as in a [`ColorTarget`].
    Color { slot: u8, format: ColorFormat, raw: bool },
    /// A shader that reads floats gets the depth, and one that reads integers the stencil.
    DepthStencil,
}

/// How a fragment's colour is combined with the target's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// The hardware blends. On a raw target this means [`Self::Replace`].
    FixedFunction,
    Replace,
    Blend(Blend),
    /// Acts as [`Self::Replace`] on float and sRGB formats.
    Logic(LogicOp),
}

/// The layout of a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColorFormat {
    pub numeric: Numeric,
    /// Red, green, blue and alpha. None crosses a 32-bit word.
    pub channels: [Channel; 4],
}

impl ColorFormat {
    /// `count` channels of `bits` each, in the order red, green, blue, alpha.
    pub const fn array(numeric: Numeric, bits: u8, count: u8) -> Self {
        let mut channels = [Channel::ABSENT; 4];
        let mut index = 0;
        while index < count {
            channels[index as usize] = Channel { shift: index * bits, bits };
            index += 1;
        }
        Self { numeric, channels }
    }

    /// The bits that a pixel takes in a raw tile buffer: a power of two.
    pub fn tile_bits(&self) -> u32 {
        let ends = self.channels.map(|channel| u32::from(channel.shift) + u32::from(channel.bits));
        ends.into_iter().fold(8, u32::max).next_power_of_two()
    }
}

/// The place of one channel in a little-endian pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channel {
    pub shift: u8,
    pub bits: u8,
}

impl Channel {
    pub const ABSENT: Self = Self { shift: 0, bits: 0 };
}

/// What a channel's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    /// Unorm with the sRGB curve on all channels but alpha.
    Srgb,
    Uint,
    Sint,
    /// Signed with 16 or 32 bits, unsigned with 10 or 11.
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blend {
    pub color: BlendEquation,
    pub alpha: BlendEquation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlendEquation {
    pub op: BlendOp,
    pub src: BlendFactor,
    pub dst: BlendFactor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BlendOp {
    Add,
    Subtract,
    ReverseSubtract,
    Min,
    Max,
}

/// `Src1` is the second output of location 0; `Constant` is
/// [`SystemValue::BlendConstants`](super::SystemValue::BlendConstants).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BlendFactor {
    Zero,
    One,
    SrcColor,
    OneMinusSrcColor,
    DstColor,
    OneMinusDstColor,
    SrcAlpha,
    OneMinusSrcAlpha,
    DstAlpha,
    OneMinusDstAlpha,
    ConstantColor,
    OneMinusConstantColor,
    ConstantAlpha,
    OneMinusConstantAlpha,
    SrcAlphaSaturate,
    Src1Color,
    OneMinusSrc1Color,
    Src1Alpha,
    OneMinusSrc1Alpha,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LogicOp {
    Clear,
    And,
    AndReverse,
    Copy,
    AndInverted,
    NoOp,
    Xor,
    Or,
    Nor,
    Equivalent,
    Invert,
    OrReverse,
    CopyInverted,
    OrInverted,
    Nand,
    Set,
}
