//! Showing finished frames: on Wayland, on X11, straight on a display, or nowhere.
//!
//! A frame has four bytes a pixel, in the order blue, green, red, alpha. A [`Chain`] gives the
//! window system the GPU's own buffers, compressed where it takes those and otherwise linear, and
//! copies frames where it takes neither. Window-system libraries are opened on first use.
//!
//! This crate depends on `embla-winsys` alone, and knows no Vulkan type.

mod chain;
mod courier;
mod images;
pub mod kms;
mod ledger;
mod request;
mod supply;
mod wayland;
mod x11;

use std::sync::{Mutex, MutexGuard, PoisonError};

use embla_winsys::Errno;

pub use chain::{Chain, ChainDesc, Gravity, Pacing};
pub use images::Layout;
pub use ledger::Frame;
pub use request::{Damage, Rectangle, Request};
pub use wayland::WaylandSurface;
pub use x11::{X11Display, X11Window};

/// Why frames cannot be shown.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("no memory for a swapchain's images: {0}")]
    OutOfMemory(Errno),
    #[error("the window's pixels are not 8-bit blue, green and red in 32 bits")]
    UnsupportedVisual,
    #[error("the display is in use: {0}")]
    InUse(String),
    #[error("the surface is lost: {0}")]
    Lost(String),
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// A size in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

/// Where frames go. Making one talks to no server, so a bad window shows only when it is used.
pub enum Surface {
    /// Takes frames of any size and format, and drops them.
    Headless,
    X11(X11Window),
    Wayland(WaylandSurface),
    Display(kms::Output),
}

/// What a surface is like at this moment.
#[derive(Clone, Copy, Debug)]
pub struct SurfaceInfo {
    /// `None` if the surface takes the size of its frames.
    pub size: Option<Size>,
    pub can_ignore_alpha: bool,
    /// As premultiplied.
    pub can_blend_alpha: bool,
}

impl Surface {
    pub fn describe(&self) -> Result<SurfaceInfo> {
        let opaque = |size| SurfaceInfo { size, can_ignore_alpha: true, can_blend_alpha: false };
        match self {
            Self::Headless => Ok(opaque(None)),
            Self::X11(window) => window.describe(),
            Self::Wayland(_) => Ok(SurfaceInfo { can_blend_alpha: true, ..opaque(None) }),
            Self::Display(output) => Ok(opaque(Some(output.mode.size()))),
        }
    }

    pub fn pacings(&self) -> &'static [Pacing] {
        match self {
            Self::Headless | Self::X11(_) => &[Pacing::Immediate, Pacing::Mailbox, Pacing::Fifo],
            Self::Wayland(_) | Self::Display(_) => &[Pacing::Mailbox, Pacing::Fifo],
        }
    }

    /// The fewest images with which this pacing works as it should.
    pub fn min_images(&self, pacing: Pacing) -> u32 {
        match (self, pacing) {
            // One on the screen, one on its way there, one waiting and one being drawn.
            (_, Pacing::Mailbox | Pacing::Immediate) => 4,
            (Self::Headless | Self::Display(_), Pacing::Fifo) => 2,
            // A compositor may keep one on the screen and another for its next frame.
            (Self::X11(_) | Self::Wayland(_), Pacing::Fifo) => 3,
        }
    }

    /// Whether it shows frames of another size than its own, unscaled and with any [`Gravity`].
    pub fn can_place_frames(&self) -> bool {
        matches!(self, Self::X11(_))
    }
}

/// How well the last frame suited its surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Exact,
    /// The window has another size by now.
    Resized,
    /// The display cannot show this chain's images after all. The next chain gets linear ones.
    Refused,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
