//! The table of formats. Their planes hold only what Mesa's `pan_format.c` gives to Midgard.

use std::sync::LazyLock;

use ash::vk::Format as Vk;
use embla_compiler::abi::{Channel, ColorFormat, Numeric};
use embla_hw::format::{
    self as hw, DepthTileFormat, Format, PixelFormat, Swizzle, TileFormat, WritebackFormat,
    ZsFormat,
};

use super::{FormatInfo, StencilPlace};

/// Vulkan 1.0 numbers its formats from zero, without gaps.
const CORE_FORMATS: usize = Vk::ASTC_12X12_SRGB_BLOCK.as_raw() as usize + 1;
const EXTENSION_FORMATS: [Vk; 6] = [
    Vk::A1B5G5R5_UNORM_PACK16_KHR,
    Vk::A8_UNORM_KHR,
    Vk::A4R4G4B4_UNORM_PACK16,
    Vk::A4B4G4R4_UNORM_PACK16,
    Vk::G8_B8R8_2PLANE_420_UNORM,
    Vk::G8_B8_R8_3PLANE_420_UNORM,
];

pub(crate) fn lookup(format: Vk) -> Option<&'static FormatInfo> {
    static TABLE: LazyLock<Vec<Option<FormatInfo>>> =
        LazyLock::new(|| listed().map(describe).collect());
    let index = match usize::try_from(format.as_raw()) {
        Ok(index) if index < CORE_FORMATS => index,
        _ => CORE_FORMATS + EXTENSION_FORMATS.iter().position(|&it| it == format)?,
    };
    TABLE[index].as_ref()
}

/// The formats that the table has a place for, in its order.
fn listed() -> impl Iterator<Item = Vk> {
    (0..CORE_FORMATS as i32).map(Vk::from_raw).chain(EXTENSION_FORMATS)
}

fn describe(format: Vk) -> Option<FormatInfo> {
    array(format)
        .or_else(|| packed(format))
        .or_else(|| depth(format))
        .or_else(|| compressed(format))
        .or_else(|| ycbcr(format))
}

/// A numeric type, and whether vertex fetch scales it to a float.
type Variant = (Numeric, bool);

/// The orders in which Vulkan numbers the variants of one layout.
const NARROW: [Variant; 6] = [
    (Numeric::Unorm, false),
    (Numeric::Snorm, false),
    (Numeric::Uint, true),
    (Numeric::Sint, true),
    (Numeric::Uint, false),
    (Numeric::Sint, false),
];

fn variant(format: Vk, first: Vk, bits: u8) -> Option<Variant> {
    let nth = usize::try_from(format.as_raw() - first.as_raw()).ok()?;
    match (bits, if bits == 32 { nth + 4 } else { nth }) {
        (8, 6) => Some((Numeric::Srgb, false)),
        (16 | 32, 6) => Some((Numeric::Float, false)),
        (_, nth) => NARROW.get(nth).copied(),
    }
}

/// The formats whose channels are all alike.
fn array(format: Vk) -> Option<FormatInfo> {
    const LAYOUTS: [(Vk, u8, usize, &[u8; 4]); 15] = [
        (Vk::R8_UNORM, 8, 1, b"R001"),
        (Vk::R8G8_UNORM, 8, 2, b"RG01"),
        (Vk::R8G8B8_UNORM, 8, 3, b"RGB1"),
        (Vk::B8G8R8_UNORM, 8, 3, b"BGR1"),
        (Vk::R8G8B8A8_UNORM, 8, 4, b"RGBA"),
        (Vk::B8G8R8A8_UNORM, 8, 4, b"BGRA"),
        (Vk::A8B8G8R8_UNORM_PACK32, 8, 4, b"RGBA"),
        (Vk::R16_UNORM, 16, 1, b"R001"),
        (Vk::R16G16_UNORM, 16, 2, b"RG01"),
        (Vk::R16G16B16_UNORM, 16, 3, b"RGB1"),
        (Vk::R16G16B16A16_UNORM, 16, 4, b"RGBA"),
        (Vk::R32_UINT, 32, 1, b"R001"),
        (Vk::R32G32_UINT, 32, 2, b"RG01"),
        (Vk::R32G32B32_UINT, 32, 3, b"RGB1"),
        (Vk::R32G32B32A32_UINT, 32, 4, b"RGBA"),
    ];
    LAYOUTS.into_iter().find_map(|(first, bits, count, swizzle)| {
        let (numeric, scaled) = variant(format, first, bits)?;
        let class = match numeric {
            Numeric::Unorm | Numeric::Srgb => hw::Numeric::Unorm,
            Numeric::Snorm => hw::Numeric::Snorm,
            Numeric::Uint => hw::Numeric::Uint,
            Numeric::Sint => hw::Numeric::Sint,
            Numeric::Float => hw::Numeric::Float,
        };
        let storage = Format::from_regular(class, count as u32, bits.into())?;
        let writeback = match storage {
            Format::R8Unorm => Some(WritebackFormat::R8),
            Format::Rg8Unorm => Some(WritebackFormat::R8G8),
            Format::Rgba8Unorm => Some(WritebackFormat::R8G8B8A8),
            _ => None,
        };
        let linear = numeric != Numeric::Srgb;
        Some(FormatInfo {
            blendable: writeback.map(|writeback| (TileFormat::R8G8B8A8, writeback)),
            vertex: linear,
            texel_buffer: linear && !scaled && (count != 3 || bits == 32),
            image: !scaled && count != 3,
            ..color(storage, swizzle, numeric, &[bits; 4][..count])
        })
    })
}

/// Vulkan names these from the highest bit down, and the hardware from the lowest up.
fn packed(format: Vk) -> Option<FormatInfo> {
    use {TileFormat as Tile, WritebackFormat as Back};
    let short = |storage, swizzle, widths: &[u8], tile, writeback| FormatInfo {
        blendable: Some((tile, writeback)),
        ..color(storage, swizzle, Numeric::Unorm, widths)
    };
    let rgba4 =
        |swizzle| short(Format::Rgba4Unorm, swizzle, &[4; 4], Tile::R4G4B4A4, Back::R4G4B4A4);
    let rgb565 = |swizzle| short(Format::Rgb565, swizzle, &[5, 6, 5], Tile::R5G6B5A0, Back::R5G6B5);
    let rgb5a1 = |swizzle| {
        short(Format::Rgb5A1Unorm, swizzle, &[5, 5, 5, 1], Tile::R5G5B5A1, Back::R5G5B5A1)
    };
    let ten_bits = |first, swizzle| {
        let (numeric, scaled) = variant(format, first, 10)?;
        let storage = match numeric {
            Numeric::Unorm => Format::Rgb10A2Unorm,
            Numeric::Snorm => Format::Rgb10A2Snorm,
            Numeric::Uint => Format::Rgb10A2Uint,
            _ => Format::Rgb10A2Sint,
        };
        Some(FormatInfo {
            blendable: (numeric == Numeric::Unorm)
                .then_some((Tile::R10G10B10A2, Back::R10G10B10A2)),
            vertex: true,
            texel_buffer: !scaled,
            image: !scaled,
            ..color(storage, swizzle, numeric, &[10, 10, 10, 2])
        })
    };
    Some(match format {
        Vk::R4G4B4A4_UNORM_PACK16 => rgba4(b"ABGR"),
        Vk::B4G4R4A4_UNORM_PACK16 => rgba4(b"GBAR"),
        Vk::A4R4G4B4_UNORM_PACK16 => rgba4(b"BGRA"),
        Vk::A4B4G4R4_UNORM_PACK16 => rgba4(b"RGBA"),
        Vk::R5G6B5_UNORM_PACK16 => rgb565(b"BGR1"),
        Vk::B5G6R5_UNORM_PACK16 => rgb565(b"RGB1"),
        Vk::A1R5G5B5_UNORM_PACK16 => rgb5a1(b"BGRA"),
        Vk::A1B5G5R5_UNORM_PACK16_KHR => rgb5a1(b"RGBA"),
        Vk::A8_UNORM_KHR => color(Format::R8Unorm, b"000R", Numeric::Unorm, &[8]),
        Vk::B10G11R11_UFLOAT_PACK32 => FormatInfo {
            vertex: true,
            texel_buffer: true,
            ..color(Format::R11fG11fB10f, b"RGB1", Numeric::Float, &[11, 11, 10])
        },
        Vk::E5B9G9R9_UFLOAT_PACK32 => texture(Format::R9fG9fB9fE5f, b"RGB1", Numeric::Float, 4),
        _ => ten_bits(Vk::A2R10G10B10_UNORM_PACK32, b"BGRA")
            .or_else(|| ten_bits(Vk::A2B10G10R10_UNORM_PACK32, b"RGBA"))?,
    })
}

fn depth(format: Vk) -> Option<FormatInfo> {
    use DepthTileFormat::{D16, D24, D32};
    use StencilPlace::{OwnPlane, TopByte};
    let (storage, bytes, tile, writeback, stencil) = match format {
        Vk::D16_UNORM => (Format::R16Unorm, 2, D16, ZsFormat::D16, None),
        Vk::X8_D24_UNORM_PACK32 => (Format::Z24x8Unorm, 4, D24, ZsFormat::D24X8, None),
        Vk::D24_UNORM_S8_UINT => (Format::Z24x8Unorm, 4, D24, ZsFormat::D24S8, Some(TopByte)),
        Vk::D32_SFLOAT => (Format::R32Float, 4, D32, ZsFormat::D32, None),
        Vk::D32_SFLOAT_S8_UINT => (Format::R32Float, 4, D32, ZsFormat::D32, Some(OwnPlane)),
        _ => return None,
    };
    let numeric = if tile == D32 { Numeric::Float } else { Numeric::Unorm };
    Some(FormatInfo {
        depth: Some((tile, writeback)),
        stencil,
        ..texture(storage, b"R001", numeric, bytes)
    })
}

fn compressed(format: Vk) -> Option<FormatInfo> {
    use Numeric::{Float, Snorm, Srgb, Unorm};
    type Pair = [(Format, Numeric); 2];
    /// From `BC1_RGB_UNORM_BLOCK` on, Vulkan numbers compressed formats in pairs.
    const PAIRS: [(Pair, &[u8; 4], u32); 13] = [
        ([(Format::Bc1Unorm, Unorm), (Format::Bc1Unorm, Srgb)], b"RGB1", 8),
        ([(Format::Bc1Unorm, Unorm), (Format::Bc1Unorm, Srgb)], b"RGBA", 8),
        ([(Format::Bc2Unorm, Unorm), (Format::Bc2Unorm, Srgb)], b"RGBA", 16),
        ([(Format::Bc3Unorm, Unorm), (Format::Bc3Unorm, Srgb)], b"RGBA", 16),
        ([(Format::Bc4Unorm, Unorm), (Format::Bc4Snorm, Snorm)], b"R001", 8),
        ([(Format::Bc5Unorm, Unorm), (Format::Bc5Snorm, Snorm)], b"RG01", 16),
        ([(Format::Bc6hUf16, Float), (Format::Bc6hSf16, Float)], b"RGB1", 16),
        ([(Format::Bc7Unorm, Unorm), (Format::Bc7Unorm, Srgb)], b"RGBA", 16),
        ([(Format::Etc2Rgb8, Unorm), (Format::Etc2Rgb8, Srgb)], b"RGB1", 8),
        ([(Format::Etc2Rgb8a1, Unorm), (Format::Etc2Rgb8a1, Srgb)], b"RGBA", 8),
        ([(Format::Etc2Rgba8, Unorm), (Format::Etc2Rgba8, Srgb)], b"RGBA", 16),
        ([(Format::Etc2R11Unorm, Unorm), (Format::Etc2R11Snorm, Snorm)], b"R001", 8),
        ([(Format::Etc2Rg11Unorm, Unorm), (Format::Etc2Rg11Snorm, Snorm)], b"RG01", 16),
    ];
    #[rustfmt::skip]
    const ASTC_BLOCKS: [[u32; 2]; 14] = [
        [4, 4], [5, 4], [5, 5], [6, 5], [6, 6], [8, 5], [8, 6],
        [8, 8], [10, 5], [10, 6], [10, 8], [10, 10], [12, 10], [12, 12],
    ];
    const ASTC: Pair = [(Format::Astc2dHdr, Unorm), (Format::Astc2dLdr, Srgb)];

    let nth = usize::try_from(format.as_raw() - Vk::BC1_RGB_UNORM_BLOCK.as_raw()).ok()?;
    let ((pair, swizzle, bytes), block) = match PAIRS.get(nth / 2) {
        Some(&entry) => (entry, [4, 4]),
        None => ((ASTC, b"RGBA", 16), *ASTC_BLOCKS.get(nth / 2 - PAIRS.len())?),
    };
    let (storage, numeric) = pair[nth % 2];
    Some(FormatInfo { block, ..texture(storage, swizzle, numeric, bytes) })
}

/// NV12 and I420. To the hardware, each plane is a texture of its own.
fn ycbcr(format: Vk) -> Option<FormatInfo> {
    let chroma: &[Vk] = match format {
        Vk::G8_B8R8_2PLANE_420_UNORM => &[Vk::R8G8_UNORM],
        Vk::G8_B8_R8_3PLANE_420_UNORM => &[Vk::R8_UNORM; 2],
        _ => return None,
    };
    Some(FormatInfo { chroma, ..texture(Format::R8Unorm, b"R001", Numeric::Unorm, 1) })
}

/// A format for sampled images and nothing else.
fn texture(storage: Format, swizzle: &[u8; 4], numeric: Numeric, bytes: u32) -> FormatInfo {
    FormatInfo {
        pixel: PixelFormat::of(storage, Swizzle::parse(swizzle))
            .with_srgb(numeric == Numeric::Srgb),
        bytes,
        block: [1, 1],
        numeric,
        color: None,
        blendable: None,
        depth: None,
        stencil: None,
        chroma: &[],
        vertex: false,
        texel_buffer: false,
        image: true,
    }
}

/// A format whose stored channels have these `widths`, from the lowest bit up.
fn color(storage: Format, swizzle: &[u8; 4], numeric: Numeric, widths: &[u8]) -> FormatInfo {
    let channels = Swizzle::parse(swizzle).channels().map(|source| {
        let source = source as usize;
        let place = |&bits| Channel { shift: widths[..source].iter().sum(), bits };
        widths.get(source).map_or(Channel::ABSENT, place)
    });
    let bytes = u32::from(widths.iter().sum::<u8>()) / 8;
    FormatInfo {
        color: Some(ColorFormat { numeric, channels }),
        ..texture(storage, swizzle, numeric, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The table leans on Vulkan's numbering, so hold every entry to its name.
    #[test]
    fn entries_agree_with_their_names() {
        for format in listed() {
            let (Some(info), name) = (lookup(format), format!("{format:?}")) else { continue };
            let suffixes: &[&str] = match info.numeric {
                Numeric::Unorm => &["_UNORM"],
                Numeric::Snorm => &["_SNORM"],
                Numeric::Srgb => &["_SRGB"],
                Numeric::Uint => &["_UINT", "_USCALED"],
                Numeric::Sint => &["_SINT", "_SSCALED"],
                Numeric::Float => &["_SFLOAT", "_UFLOAT"],
            };
            assert!(suffixes.iter().any(|suffix| name.contains(suffix)), "{name}");
            if name.starts_with("ASTC") {
                assert!(name.contains(&format!("_{}X{}_", info.block[0], info.block[1])), "{name}");
            }
            let Some(color) = info.color else { continue };
            let mut channels: Vec<_> = color.channels.iter().zip("RGBA".chars()).collect();
            channels.retain(|(channel, _)| channel.bits != 0);
            channels.sort_by_key(|(channel, _)| channel.shift);
            if name.contains("PACK") {
                channels.reverse();
            }
            let layout: String = channels
                .iter()
                .map(|(channel, letter)| format!("{letter}{}", channel.bits))
                .collect();
            assert!(name.starts_with(&format!("{layout}_")), "{name} is laid out as {layout}");
        }
    }
}
