//! Swapchains, and what reaches each kind of screen.
//!
//! Xvfb and headless Weston take no dma-bufs and there is no display controller, so stand-ins that
//! hold us to the protocols' rules take their places.

mod compositor;
mod cube;
mod kms;
mod overlap;
mod stand_in;
mod swapchain;
mod wayland;
mod x11;
mod x_server;

use std::time::{Duration, Instant};

use ash::{ext, khr};
use embla_tests::{Config, Gpu, vk};

use swapchain::{Origin, Surface, Swapchain};

/// Odd, so that the rows of a frame are padded.
const SIZE: vk::Extent2D = vk::Extent2D { width: 37, height: 21 };

const FIFO: vk::PresentModeKHR = vk::PresentModeKHR::FIFO;
const MAILBOX: vk::PresentModeKHR = vk::PresentModeKHR::MAILBOX;

const LINEAR: u64 = 0;
/// Sparse superblocks of 16x16 pixels, without and with the colour transform.
const AFBC: u64 = 0x0800_0000_0000_0041;
const AFBC_YTR: u64 = 0x0800_0000_0000_0051;

/// More than a swapchain has images.
const FRAMES: u8 = 8;

fn config() -> Config {
    Config {
        instance_extensions: &[
            khr::display::NAME,
            khr::surface::NAME,
            khr::wayland_surface::NAME,
            khr::xcb_surface::NAME,
            khr::xlib_surface::NAME,
            ext::headless_surface::NAME,
        ],
        device_extensions: &[khr::swapchain::NAME],
        api_version: vk::API_VERSION_1_1,
        ..Config::default()
    }
}

fn gpu() -> Gpu {
    Gpu::new(config())
}

/// Blue, green and red, different for each pixel and frame.
fn pattern(size: vk::Extent2D, frame: u8) -> Vec<u8> {
    let pixel = |i: u32| [(i % size.width) as u8, (i / size.width) as u8, frame, 0];
    (0..size.width * size.height).flat_map(pixel).collect()
}

/// Which frame of [`pattern`] this is.
#[track_caller]
fn frame_number(size: vk::Extent2D, pixels: &[u8]) -> u8 {
    assert!(pixels == pattern(size, pixels[2]), "the screen shows no frame of ours");
    pixels[2]
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "this never came about: {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// What every stand-in has.
trait Monitor {
    /// The number of each frame that it has shown.
    fn frames(&self) -> Vec<u8>;
    /// Holds refreshes back for as long as `body` runs.
    fn paused(&self, body: impl FnOnce());

    fn wait_for(&self, frame: u8) {
        eventually("the last frame on the screen", || self.frames().last() == Some(&frame));
    }

    fn assert_shows_every_frame(&self, swapchain: &Swapchain<'_>) {
        (1..=FRAMES).for_each(|frame| assert_eq!(swapchain.show(frame), Ok(true)));
        self.wait_for(FRAMES);
        assert_eq!(self.frames(), Vec::from_iter(1..=FRAMES));
    }

    /// Frames that are copied in, drawn, and copied to an image that aliases the swapchain's.
    fn assert_shows_frames_of_every_origin(&self, swapchain: &Swapchain<'_>) {
        let origins = [Origin::Copy, Origin::Draw, Origin::Alias, Origin::Draw].into_iter().cycle();
        for (frame, origin) in (1..=FRAMES).zip(origins) {
            assert_eq!(swapchain.show_from(origin, frame), Ok(true));
        }
        self.wait_for(FRAMES);
        assert_eq!(self.frames(), Vec::from_iter(1..=FRAMES));
    }

    fn assert_shows_the_newest_frame(&self, swapchain: &Swapchain<'_>) {
        assert_eq!(swapchain.show(1), Ok(true));
        self.wait_for(1);
        self.paused(|| (2..=FRAMES).for_each(|frame| assert_eq!(swapchain.show(frame), Ok(true))));
        self.wait_for(FRAMES);
        // One may have been too far on its way to be replaced.
        assert!(self.frames().len() <= 3, "{:?}", self.frames());
    }
}

fn headless(gpu: &Gpu) -> Surface<'_> {
    let surfaces = ext::headless_surface::Instance::new(gpu.entry, &gpu.instance);
    Surface::new(gpu, unsafe { surfaces.create_headless_surface(&Default::default(), None) })
}

#[test]
fn a_headless_surface_takes_frames() {
    let gpu = gpu();
    let surface = headless(&gpu);
    let swapchain = surface.swapchain(SIZE, FIFO);
    (1..=FRAMES).for_each(|frame| assert_eq!(swapchain.show(frame), Ok(true)));
}

#[test]
fn images_are_compressed_unless_they_are_stored_to_or_too_wide_for_a_display() {
    let gpu = gpu();
    let surface = headless(&gpu);
    let is_compressed = |width, usage| {
        let info = surface.info(vk::Extent2D { width, ..SIZE }, FIFO);
        surface.create(&info.image_usage(info.image_usage | usage)).unwrap().is_compressed()
    };
    assert!(is_compressed(2560, vk::ImageUsageFlags::SAMPLED));
    assert!(!is_compressed(2561, vk::ImageUsageFlags::SAMPLED));
    assert!(!is_compressed(64, vk::ImageUsageFlags::STORAGE));
}

#[test]
fn a_surface_has_one_swapchain_at_a_time() {
    // Most of this is what Vulkan forbids.
    let gpu = Gpu::new(Config { validation: false, ..config() });
    let surface = headless(&gpu);
    let (first, info) = (surface.swapchain(SIZE, FIFO), surface.info(SIZE, FIFO));
    assert_eq!(surface.create(&info).err(), Some(vk::Result::ERROR_NATIVE_WINDOW_IN_USE_KHR));

    let empty = info.image_extent(Default::default()).old_swapchain(first.raw);
    assert_eq!(surface.create(&empty).err(), Some(vk::Result::ERROR_INITIALIZATION_FAILED));
    assert_eq!(first.show(1), Err(vk::Result::ERROR_OUT_OF_DATE_KHR));
    assert_eq!(surface.swapchain(SIZE, FIFO).show(1), Ok(true));
}
