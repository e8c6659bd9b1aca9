//! Residency maps: which blocks of an image a sparse fetch finds.

use std::collections::BTreeSet;
use std::ops::Range;

use ash::vk;

use super::layout::ImageLayout;

/// The blocks that an image lacks. They have Vulkan's standard sparse shapes, of 64 KiB.
#[derive(Clone, Debug)]
pub struct Residency {
    /// The base-2 logarithms of a block's width, height and depth in texels.
    pub(crate) shifts: [u32; 3],
    /// Each missing block's level, and its position in blocks.
    absent: BTreeSet<(u32, [u32; 3])>,
}

impl Residency {
    /// Every block starts resident.
    pub fn new(layout: &ImageLayout) -> Self {
        let bits = 16 - layout.format.bytes.ilog2();
        let shifts = if layout.desc().ty == vk::ImageType::TYPE_3D {
            [bits.div_ceil(3), (bits + 1) / 3, bits / 3]
        } else {
            [bits.div_ceil(2), bits / 2, 0]
        };
        Self { shifts, absent: BTreeSet::new() }
    }

    /// A block's size in texels.
    pub fn block_extent(&self) -> [u32; 3] {
        self.shifts.map(|shift| 1 << shift)
    }

    /// Takes away one block of a level. Its `z` is the layer, unless the image is 3D.
    pub fn evict(&mut self, level: u32, block: [u32; 3]) {
        self.absent.insert((level, block));
    }

    /// The words that shaders read, as the compiler's `SystemValue::Residency` describes them.
    pub(crate) fn map(
        &self,
        layout: &ImageLayout,
        levels: Range<u32>,
        layers: Range<u32>,
    ) -> Vec<u32> {
        let mut words = vec![0; levels.len()];
        for (nth, level) in levels.enumerate() {
            let extent = layout.extent(level).into_array();
            let [across, down, deep] = [0, 1, 2].map(|i| extent[i].div_ceil(1 << self.shifts[i]));
            let slices = if extent[2] > 1 { 0..deep } else { layers.clone() };
            let start = words.len();
            words[nth] = start as u32;
            words.resize(start + (across * down * slices.len() as u32).div_ceil(32) as usize, !0);
            for &(_, [x, y, z]) in self.absent.range((level, [0; 3])..(level + 1, [0; 3])) {
                if x < across && y < down && slices.contains(&z) {
                    let bit = (((z - slices.start) * down + y) * across + x) as usize;
                    words[start + bit / 32] &= !(1 << (bit % 32));
                }
            }
        }
        words
    }
}
