//! Swapchains, and what reaches each kind of screen.
//!
//! Xvfb and headless Weston take no dma-bufs and there is no display controller, so stand-ins that
//! hold us to the protocols' rules take their places.

mod clocks;
mod compositor;
mod cube;
mod kms;
mod overlap;
mod stand_in;
mod swapchain;
mod wayland;
mod x11;
mod x_server;

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use ash::{ext, khr};
use embla_tests::{Config, Gpu, vk};

use swapchain::{Extras, Origin, Surface, Swapchain};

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

/// For what must come, and for what must not.
const LONG: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_millis(50);

/// Two parts of a frame, as x, y, width and height.
const DAMAGE: [[u32; 4]; 2] = [[1, 2, 3, 4], [30, 10, 7, 11]];

fn config() -> Config {
    Config {
        instance_extensions: &[
            khr::display::NAME,
            khr::get_surface_capabilities2::NAME,
            khr::surface::NAME,
            khr::wayland_surface::NAME,
            khr::xcb_surface::NAME,
            khr::xlib_surface::NAME,
            ext::headless_surface::NAME,
            ext::surface_maintenance1::NAME,
        ],
        device_extensions: &[
            khr::incremental_present::NAME,
            khr::present_id::NAME,
            khr::present_wait::NAME,
            khr::swapchain::NAME,
            ext::swapchain_maintenance1::NAME,
        ],
        api_version: vk::API_VERSION_1_1,
        ..Config::default()
    }
}

fn gpu() -> Gpu {
    gpu_with(config())
}

/// Without the validation layer.
fn unchecked_gpu() -> Gpu {
    gpu_with(Config { validation: false, ..config() })
}

fn gpu_with(config: Config) -> Gpu {
    let mut id = vk::PhysicalDevicePresentIdFeaturesKHR::default().present_id(true);
    let mut wait = vk::PhysicalDevicePresentWaitFeaturesKHR::default().present_wait(true);
    let mut maintenance =
        vk::PhysicalDeviceSwapchainMaintenance1FeaturesEXT::default().swapchain_maintenance1(true);
    Gpu::with_features(config, |it| {
        it.push_next(&mut id).push_next(&mut wait).push_next(&mut maintenance)
    })
}

/// Presents a frame that claims to differ only in [`DAMAGE`], and waits until it is shown.
fn show_damaged(swapchain: &Swapchain<'_>, frame: u8) {
    let parts = DAMAGE.map(|[x, y, width, height]| {
        let offset = vk::Offset2D { x: x as i32, y: y as i32 };
        vk::RectLayerKHR { offset, extent: vk::Extent2D { width, height }, layer: 0 }
    });
    let extras = Extras { id: Some(frame.into()), damage: Some(&parts), ..Default::default() };
    assert_eq!(swapchain.show_with(frame, extras), Ok(true));
    assert_eq!(swapchain.wait_for_id(frame, LONG), Ok(()));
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
        assert!(start.elapsed() < LONG, "this never came about: {what}");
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

    /// Vulkan lets one thread wait while another presents, but the validation layer does not.
    fn assert_waits_end_when_frames_are_shown(&self, swapchain: &Swapchain<'_>) {
        swapchain.show_with_id(1);
        assert_eq!((swapchain.wait_for_id(1, LONG), self.frames()), (Ok(()), vec![1]));
        self.paused(|| {
            swapchain.show_with_id(2);
            assert_eq!(swapchain.wait_for_id(2, SHORT), Err(vk::Result::TIMEOUT));
        });
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| swapchain.wait_for_id(FRAMES, LONG));
            (3..=FRAMES).for_each(|frame| swapchain.show_with_id(frame));
            assert_eq!((waiter.join().unwrap(), self.frames().pop()), (Ok(()), Some(FRAMES)));
        });
        assert_eq!(swapchain.wait_for_id(2, Duration::ZERO), Ok(()));
    }

    fn assert_changes_modes(&self, swapchain: &Swapchain<'_>) {
        let show = |frames: RangeInclusive<u8>, mut mode: Option<_>| {
            for frame in frames {
                let extras = Extras { mode: mode.take(), ..Default::default() };
                assert_eq!(swapchain.show_with(frame, extras), Ok(true));
            }
        };
        show(1..=3, None);
        show(4..=4, Some(MAILBOX));
        self.wait_for(4);
        assert_eq!(self.frames(), [1, 2, 3, 4]);
        self.paused(|| show(5..=12, None));
        self.wait_for(12);
        assert!(self.frames().len() <= 6, "{:?}", self.frames());
        show(13..=20, Some(FIFO));
        self.wait_for(20);
        assert!(self.frames().ends_with(&Vec::from_iter(12..=20)), "{:?}", self.frames());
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
    let gpu = unchecked_gpu();
    let surface = headless(&gpu);
    let (first, info) = (surface.swapchain(SIZE, FIFO), surface.info(SIZE, FIFO));
    assert_eq!(surface.create(&info).err(), Some(vk::Result::ERROR_NATIVE_WINDOW_IN_USE_KHR));

    let empty = info.image_extent(Default::default()).old_swapchain(first.raw);
    assert_eq!(surface.create(&empty).err(), Some(vk::Result::ERROR_INITIALIZATION_FAILED));
    assert_eq!(first.show(1), Err(vk::Result::ERROR_OUT_OF_DATE_KHR));
    assert_eq!(surface.swapchain(SIZE, FIFO).show(1), Ok(true));
}

#[test]
fn a_wait_for_a_frame_ends_with_any_later_one_or_with_the_swapchain() {
    // The layer forbids a wait on a retired swapchain, which this one may be by the time it starts.
    let gpu = unchecked_gpu();
    let surface = headless(&gpu);
    let swapchain = surface.swapchain(SIZE, FIFO);
    assert_eq!(swapchain.wait_for_id(1, Duration::ZERO), Err(vk::Result::TIMEOUT));
    swapchain.show_with_id(5);
    assert_eq!([3, 5].map(|id| swapchain.wait_for_id(id, LONG)), [Ok(()); 2]);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| swapchain.wait_for_id(6, LONG));
        assert_eq!(swapchain.wait_for_id(6, SHORT), Err(vk::Result::TIMEOUT));
        let _next = surface.create(&surface.info(SIZE, FIFO).old_swapchain(swapchain.raw)).unwrap();
        assert_eq!(waiter.join().unwrap(), Err(vk::Result::ERROR_OUT_OF_DATE_KHR));
    });
}

#[test]
fn released_images_can_be_acquired_again() {
    // The layer does not count released images, and forbids acquiring all.
    let gpu = unchecked_gpu();
    let surface = headless(&gpu);
    let deferred = vk::SwapchainCreateFlagsKHR::DEFERRED_MEMORY_ALLOCATION_EXT;
    let swapchain = surface.create(&surface.info(SIZE, FIFO).flags(deferred)).unwrap();
    let taken = [(); 3].map(|()| swapchain.take());
    assert_eq!(taken, [Ok(0), Ok(1), Err(vk::Result::NOT_READY)]);
    swapchain.release(&[1]);
    assert_eq!([(); 2].map(|()| swapchain.take()), taken[1..]);
    swapchain.release(&[0, 1]);
    (1..=FRAMES).for_each(|frame| assert_eq!(swapchain.show(frame), Ok(true)));
}

#[test]
fn modes_are_compatible_and_a_list_of_them_fixes_the_number_of_images() {
    let gpu = gpu();
    let surface = headless(&gpu);
    assert_eq!(surface.compatible_modes(FIFO, 1), (vec![FIFO], 2));
    let all = vec![MAILBOX, vk::PresentModeKHR::IMMEDIATE, FIFO];
    assert_eq!(surface.compatible_modes(MAILBOX, 8), (all, 4));
    assert_eq!(surface.swapchain(SIZE, MAILBOX).image_count(), 4);
    assert_eq!(surface.changeable(SIZE).image_count(), 4);
}

fn assert_present_fences_signal(gpu: &Gpu, swapchain: &Swapchain<'_>) {
    for frame in 1..=FRAMES {
        let fence = gpu.fence();
        let extras = Extras { fence: Some(fence), ..Default::default() };
        assert_eq!(swapchain.show_with(frame, extras), Ok(true));
        assert_eq!(unsafe { gpu.device.get_fence_status(fence) }, Ok(true));
    }
}

#[test]
fn a_present_fence_signals() {
    // The layer does not know that a presentation signals a fence.
    let gpu = unchecked_gpu();
    assert_present_fences_signal(&gpu, &headless(&gpu).swapchain(SIZE, FIFO));
}
