//! Textures.

use anyhow::{Error, Result, bail};
use embla_tests::corpus::{Filter, Texture};
use embla_tests::{ImageDesc, vk};
use glow::{HasContext, PixelUnpackData};

use super::Gles;

impl Gles {
    /// A square RGBA8 texture with undefined contents.
    pub(super) fn blank_texture(&self, side: u32) -> Result<glow::Texture> {
        let desc = ImageDesc::plain(vk::Format::R8G8B8A8_UNORM, side, side);
        self.texture(&Texture { desc, levels: Vec::new() }, Filter::Nearest)
    }

    /// Leaves it bound to the active unit.
    pub(super) fn texture(&self, texture: &Texture, filter: Filter) -> Result<glow::Texture> {
        let Texture { desc, levels } = texture;
        let (sized, format, ty) = match desc.format {
            vk::Format::R8G8B8A8_UNORM => (glow::RGBA8, glow::RGBA, glow::UNSIGNED_BYTE),
            vk::Format::R8G8_UNORM => (glow::RG8, glow::RG, glow::UNSIGNED_BYTE),
            vk::Format::R16G16B16A16_SFLOAT => (glow::RGBA16F, glow::RGBA, glow::HALF_FLOAT),
            vk::Format::D16_UNORM => {
                (glow::DEPTH_COMPONENT16, glow::DEPTH_COMPONENT, glow::UNSIGNED_SHORT)
            }
            other => bail!("no OpenGL format is known for {other:?}"),
        };
        let (target, is_deep) = match desc.view_type {
            vk::ImageViewType::CUBE => (glow::TEXTURE_CUBE_MAP, false),
            vk::ImageViewType::TYPE_3D => (glow::TEXTURE_3D, true),
            vk::ImageViewType::TYPE_2D_ARRAY => (glow::TEXTURE_2D_ARRAY, true),
            _ => (glow::TEXTURE_2D, false),
        };
        let size = |level: i32| {
            let vk::Extent3D { width, height, depth } = desc.extent(level as u32);
            [width, height, depth * desc.layers].map(|side| side as i32)
        };
        unsafe {
            let name = self.create_texture().map_err(Error::msg)?;
            self.bind_texture(target, Some(name));
            self.pixel_store_i32(glow::UNPACK_ALIGNMENT, 1);
            let [w, h, d] = size(0);
            if is_deep {
                self.tex_storage_3d(target, desc.levels as i32, sized, w, h, d);
            } else {
                self.tex_storage_2d(target, desc.levels as i32, sized, w, h);
            }
            for (texels, level) in levels.iter().zip(0..) {
                let [w, h, d] = size(level);
                if is_deep {
                    let texels = PixelUnpackData::Slice(Some(texels));
                    self.tex_sub_image_3d(target, level, 0, 0, 0, w, h, d, format, ty, texels);
                    continue;
                }
                let first = if d == 1 { target } else { glow::TEXTURE_CUBE_MAP_POSITIVE_X };
                for (texels, face) in texels.chunks(texels.len() / d as usize).zip(first..) {
                    let texels = PixelUnpackData::Slice(Some(texels));
                    self.tex_sub_image_2d(face, level, 0, 0, w, h, format, ty, texels);
                }
            }
            self.set_filter(target, filter);
            Ok(name)
        }
    }

    fn set_filter(&self, target: u32, filter: Filter) {
        let set = |name, value: u32| unsafe { self.tex_parameter_i32(target, name, value as i32) };
        for axis in [glow::TEXTURE_WRAP_S, glow::TEXTURE_WRAP_T, glow::TEXTURE_WRAP_R] {
            set(axis, glow::CLAMP_TO_EDGE);
        }
        let (minify, magnify) = match filter {
            Filter::Nearest => (glow::NEAREST, glow::NEAREST),
            Filter::Trilinear | Filter::Less => (glow::LINEAR_MIPMAP_LINEAR, glow::LINEAR),
        };
        set(glow::TEXTURE_MIN_FILTER, minify);
        set(glow::TEXTURE_MAG_FILTER, magnify);
        if filter == Filter::Less {
            set(glow::TEXTURE_COMPARE_MODE, glow::COMPARE_REF_TO_TEXTURE);
            set(glow::TEXTURE_COMPARE_FUNC, glow::LESS);
        }
    }
}
