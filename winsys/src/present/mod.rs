//! Showing finished frames: on an X11 window, or nowhere.
//!
//! A frame is linear, four bytes a pixel, in the order blue, green, red, alpha. Window-system
//! libraries are opened on first use.

mod x11;

use std::sync::Arc;

pub use x11::X11Display;

use crate::Mapping;

/// Why a frame cannot be shown. Every case is Vulkan's lost surface.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load a window-system library: {0}")]
    Library(String),
    #[error("the window's pixels are not 8-bit blue, green and red in 32 bits")]
    UnsupportedVisual,
    #[error("the X11 connection is unusable: {0}")]
    X11Connection(#[from] x11rb::errors::ConnectError),
    #[error("X11: {0}")]
    X11(#[from] x11rb::errors::ReplyOrIdError),
}

/// A size in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

/// Where frames go. Making one talks to no server, so a bad window shows only when it is used.
#[derive(Clone)]
pub enum Surface {
    /// Takes frames of any size and format, and drops them.
    Headless,
    X11 {
        display: Arc<X11Display>,
        window: u32,
    },
}

/// What a window is like at this moment.
#[derive(Clone, Copy, Debug)]
pub struct WindowInfo {
    pub size: Size,
    /// A compositor takes the frame's alpha as premultiplied. Otherwise alpha is ignored.
    pub has_alpha: bool,
}

impl Surface {
    /// Describes the window, if the surface has one.
    pub fn window(&self) -> Result<Option<WindowInfo>, Error> {
        match self {
            Self::Headless => Ok(None),
            Self::X11 { display, window } => display.describe(*window).map(Some),
        }
    }

    /// Prepares to show frames of one size.
    pub fn presenter(&self, size: Size) -> Result<Presenter, Error> {
        Ok(Presenter(match self {
            Self::Headless => None,
            Self::X11 { display, window } => Some(x11::Presenter::new(display, *window, size)?),
        }))
    }
}

/// A frame that the GPU has finished.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub memory: &'a Mapping,
    pub offset: usize,
    /// Bytes from one row to the next.
    pub stride: usize,
}

/// Whether a frame that was shown filled its window exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Exact,
    /// The window has another size by now.
    Resized,
}

/// A swapchain's way to its surface.
pub struct Presenter(Option<x11::Presenter>);

impl Presenter {
    /// Shows a frame. Its memory is free for reuse on return.
    pub fn present(&mut self, frame: Frame<'_>) -> Result<Fit, Error> {
        self.0.as_mut().map_or(Ok(Fit::Exact), |x11| x11.present(frame))
    }
}
