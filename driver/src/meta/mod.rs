//! Copies, blits, clears, resolves and attachment loads, as ordinary draws and dispatches.
//!
//! Whatever only moves bits is a compute shader that addresses both sides itself, so compressed,
//! depth and multisampled images need no special route. Whatever converts or filters is a
//! rectangle drawn in a pass. The commands are methods of [`Recorder`](crate::pipe::Recorder) and
//! leave its bound state alone; their subresources may use `REMAINING_*`. Passes begin and end
//! here too, since any of them may need such draws.

mod blit;
mod clear;
mod copy;
mod copy_shader;
mod load;
mod pass;
mod rectangle;
mod rectangle_shader;
mod resolve;

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use ash::vk;
use embla_compiler::ir::{Access, Builder, Space, Src, Type};

use crate::pipe::{
    ComputeProgram, Device, GraphicsProgram, Image, ImageView, Result, ViewDesc, lock, span,
};

/// A device's own programs, each compiled when it is first needed.
#[derive(Default)]
struct Programs {
    copies: Cache<copy_shader::Key, ComputeProgram>,
    rectangles: Cache<rectangle::Key, GraphicsProgram>,
}

impl Programs {
    fn of(device: &Device) -> &Self {
        device.companion()
    }
}

type Cache<K, P> = Mutex<HashMap<K, Arc<P>>>;

fn cached<K: Hash + Eq, P>(
    cache: &Cache<K, P>,
    key: K,
    make: impl FnOnce() -> Result<Arc<P>>,
) -> Result<Arc<P>> {
    if let Some(program) = lock(cache).get(&key) {
        return Ok(Arc::clone(program));
    }
    let program = make()?;
    Ok(Arc::clone(lock(cache).entry(key).or_insert(program)))
}

fn push_constant(b: &mut Builder, word: u32, ty: Type) -> Src {
    let offset = b.u32(4 * word);
    b.load(
        Access::new(Space::PushConstant, if word.is_multiple_of(4) { 16 } else { 4 }),
        ty,
        &[offset],
    )
}

/// Layers, or slices of a 3D image, in one level of one aspect, seen as `format`.
#[derive(Clone)]
struct Slices<'a> {
    image: &'a Arc<Image>,
    format: vk::Format,
    aspect: vk::ImageAspectFlags,
    level: u32,
    layers: Range<u32>,
}

impl<'a> Slices<'a> {
    /// A 3D image's slices are those from `z` on.
    fn of(image: &'a Arc<Image>, subresource: &vk::ImageSubresourceLayers, z: i32) -> Self {
        let (layout, level) = (image.layout(), subresource.mip_level);
        let layers = match layout.desc().ty {
            vk::ImageType::TYPE_3D => z as u32..layout.depth(level),
            _ => span(subresource.base_array_layer, subresource.layer_count, layout.desc().layers),
        };
        Self { image, format: layout.desc().format, aspect: subresource.aspect_mask, level, layers }
    }

    /// One layer of a view.
    fn behind(view: &'a ImageView, aspect: vk::ImageAspectFlags, layer: u32) -> Self {
        let all = Self {
            image: &view.image,
            format: view.format(),
            aspect: view.plane(aspect),
            level: view.levels.start,
            layers: view.layers.clone(),
        };
        all.nth(layer)
    }

    fn nth(&self, layer: u32) -> Self {
        let layer = self.layers.start + layer;
        Self { layers: layer..layer + 1, ..*self }
    }

    fn view(
        &self,
        device: &Arc<Device>,
        ty: vk::ImageViewType,
        usage: vk::ImageUsageFlags,
    ) -> Result<Arc<ImageView>> {
        let range = vk::ImageSubresourceRange {
            aspect_mask: self.aspect,
            base_mip_level: self.level,
            level_count: 1,
            base_array_layer: self.layers.start,
            layer_count: self.layers.len() as u32,
        };
        let desc = ViewDesc { ty, format: self.format, swizzle: Default::default(), range, usage };
        ImageView::new(device, self.image, &desc)
    }

    fn texture(&self, device: &Arc<Device>) -> Result<Arc<ImageView>> {
        self.view(device, vk::ImageViewType::TYPE_2D, vk::ImageUsageFlags::SAMPLED)
    }

    fn target(&self, device: &Arc<Device>) -> Result<Arc<ImageView>> {
        self.view(device, vk::ImageViewType::TYPE_2D_ARRAY, vk::ImageUsageFlags::empty())
    }
}
