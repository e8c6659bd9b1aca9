//! Agreeing on a layout with whoever shows the frames: compressed if they take that, else linear.
//!
//! Every buffer is new from the kernel and so holds zeros, which AFBC's headers need.

use std::sync::Arc;

use embla_winsys::{DmaBuf, Sharing};

use crate::images::Images;
use crate::{ChainDesc, Layout, Result};

/// An RK3399 lists AFBC for any size, but ChromeOS gives it none that is wider (`rockchip.c` of
/// minigbm). This binds windows too, since a compositor may hand their buffers to the display.
const MAX_COMPRESSED_WIDTH: u32 = 2560;

/// The images that a chain has yet to make.
pub(crate) struct Supply<'a> {
    pub(crate) sharing: &'a Arc<Sharing>,
    pub(crate) desc: &'a ChainDesc<'a>,
}

pub(crate) struct Agreed {
    pub(crate) images: Images,
    /// The images as a window system has them. Empty if it has not.
    pub(crate) dma_bufs: Vec<DmaBuf>,
}

impl Supply<'_> {
    /// The compressed layouts whose modifiers the other side `lists`, best first.
    pub(crate) fn compressed(&self, lists: impl Fn(u64) -> bool) -> impl Iterator<Item = Layout> {
        let suits = move |it: &Layout| it.size.width <= MAX_COMPRESSED_WIDTH && lists(it.modifier);
        self.desc.compressed.iter().copied().filter(suits)
    }

    pub(crate) fn allocate(&self, layout: Layout) -> Result<Images> {
        Images::allocate(self.sharing, layout, self.desc.images)
    }

    /// Tries each layout until `share` gives the dma-bufs that a window system has taken. If it
    /// takes none, the images are linear, to be copied.
    pub(crate) fn offer(
        &self,
        lists: impl Fn(u64) -> bool,
        mut share: impl FnMut(&Images) -> Result<Option<Vec<DmaBuf>>>,
    ) -> Result<Agreed> {
        for layout in self.compressed(lists) {
            let images = self.allocate(layout)?;
            if let Some(dma_bufs) = share(&images)? {
                return Ok(Agreed { images, dma_bufs });
            }
        }
        let images = self.allocate(self.desc.linear)?;
        Ok(Agreed { dma_bufs: share(&images)?.unwrap_or_default(), images })
    }
}
