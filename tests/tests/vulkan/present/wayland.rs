//! Wayland surfaces, on the stand-in for a compositor.

use std::process::Command;
use std::{env, thread};

use ash::khr;
use embla_tests::{Gpu, drivers, vk};
use wayland_client::globals::{GlobalListContents, registry_queue_init};
use wayland_client::protocol::wl_compositor::WlCompositor;
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_surface::WlSurface;
use wayland_client::{Connection, Dispatch, EventQueue, Proxy, QueueHandle, delegate_noop};

use super::compositor::{Compositor, IMPLICIT, Offer, TILED};
use super::stand_in::StandIn;
use super::{
    AFBC, AFBC_YTR, DAMAGE, FIFO, FRAMES, LINEAR, LONG, MAILBOX, Monitor, SIZE, Surface,
    assert_present_fences_signal, gpu, show_damaged, unchecked_gpu,
};
use crate::programs::run;

const DMA_BUFS: Offer =
    Offer { modifiers: &[TILED, LINEAR], imports: usize::MAX, refuses: &[], gives_feedback: true };
const NO_DMA_BUFS: Offer = Offer { modifiers: &[], imports: 0, ..DMA_BUFS };

struct Client;

delegate_noop!(Client: WlCompositor);
delegate_noop!(Client: WlSurface);

impl Dispatch<WlRegistry, GlobalListContents> for Client {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: wl_registry::Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

struct Window {
    surface: WlSurface,
    _queue: EventQueue<Client>,
    connection: Connection,
    server: StandIn,
}

impl Window {
    fn open(offer: Offer) -> Self {
        Self::of_version(offer, 1)
    }

    fn of_version(offer: Offer, version: u32) -> Self {
        let (server, socket) = StandIn::start(move || Compositor::new(offer));
        let connection = Connection::from_socket(socket).unwrap();
        let (globals, queue) = registry_queue_init(&connection).unwrap();
        let compositor: WlCompositor =
            globals.bind(&queue.handle(), version..=version, ()).unwrap();
        Self {
            surface: compositor.create_surface(&queue.handle(), ()),
            _queue: queue,
            connection,
            server,
        }
    }

    fn surface<'a>(&self, gpu: &'a Gpu) -> Surface<'a> {
        let info = vk::WaylandSurfaceCreateInfoKHR::default()
            .display(self.connection.backend().display_ptr().cast())
            .surface(self.surface.id().as_ptr().cast());
        let surfaces = khr::wayland_surface::Instance::new(gpu.entry, &gpu.instance);
        Surface::new(gpu, unsafe { surfaces.create_wayland_surface(&info, None) })
    }
}

#[test]
fn fifo_shows_every_frame_and_copies_only_where_it_must() {
    let gpu = gpu();
    for (offer, shared_frames) in [
        (DMA_BUFS, FRAMES),
        (Offer { modifiers: &[IMPLICIT], ..DMA_BUFS }, FRAMES),
        (Offer { modifiers: &[TILED], ..DMA_BUFS }, 0),
        (Offer { imports: 1, ..DMA_BUFS }, 0),
        (NO_DMA_BUFS, 0),
    ] {
        let window = Window::open(offer);
        window.server.assert_shows_every_frame(&window.surface(&gpu).swapchain(SIZE, FIFO));
        window.connection.roundtrip().unwrap();
        let record = window.server.record();
        assert_eq!((record.shared_frames, record.live_buffers), (shared_frames.into(), 0));
    }
}

#[test]
fn frames_are_compressed_if_the_compositor_lists_and_takes_the_modifier() {
    let gpu = gpu();
    let all = Offer { modifiers: &[LINEAR, AFBC, AFBC_YTR], ..DMA_BUFS };
    for (offer, modifier, shared_frames) in [
        (all, AFBC_YTR, FRAMES),
        (Offer { modifiers: &[AFBC, LINEAR], ..all }, AFBC, FRAMES),
        (Offer { refuses: &[AFBC_YTR], ..all }, AFBC, FRAMES),
        (Offer { refuses: &[AFBC_YTR, AFBC], ..all }, LINEAR, FRAMES),
        (Offer { imports: 1, ..all }, LINEAR, 0),
    ] {
        let window = Window::open(offer);
        let surface = window.surface(&gpu);
        window.server.assert_shows_frames_of_every_origin(&surface.swapchain(SIZE, FIFO));
        window.connection.roundtrip().unwrap();
        let record = window.server.record();
        let seen = (record.modifier, record.shared_frames, record.live_buffers);
        assert_eq!(seen, (modifier, shared_frames.into(), 0));
    }
}

#[test]
fn frames_in_srgb_are_compressed_without_the_colour_transform() {
    let offer = Offer { modifiers: &[LINEAR, AFBC, AFBC_YTR], ..DMA_BUFS };
    let (window, gpu) = (Window::open(offer), gpu());
    let surface = window.surface(&gpu);
    let info = surface.info(SIZE, FIFO).image_format(vk::Format::B8G8R8A8_SRGB);
    window.server.assert_shows_every_frame(&surface.create(&info).unwrap());
    assert_eq!(window.server.record().modifier, AFBC);
}

#[test]
fn mailbox_shows_the_newest_frame() {
    let gpu = gpu();
    for window in [DMA_BUFS, NO_DMA_BUFS].map(Window::open) {
        window.server.assert_shows_the_newest_frame(&window.surface(&gpu).swapchain(SIZE, MAILBOX));
    }
}

#[test]
fn a_frame_is_committed_before_the_call_returns_even_to_a_hidden_window() {
    let (window, gpu) = (Window::open(DMA_BUFS), gpu());
    let surface = window.surface(&gpu);
    let swapchain = surface.swapchain(SIZE, FIFO);
    window.server.paused(|| {
        for frame in 1..=3 {
            assert_eq!(swapchain.show(frame), Ok(true));
            window.connection.roundtrip().unwrap();
            assert_eq!(window.server.record().commits, usize::from(frame));
        }
    });
}

#[test]
fn a_new_swapchain_sets_the_size_and_the_meaning_of_alpha() {
    let gpu = gpu();
    for window in [DMA_BUFS, NO_DMA_BUFS].map(Window::open) {
        let surface = window.surface(&gpu);
        let info =
            surface.info(SIZE, FIFO).composite_alpha(vk::CompositeAlphaFlagsKHR::PRE_MULTIPLIED);
        let first = surface.create(&info).unwrap();
        assert_eq!(first.show(1), Ok(true));
        window.server.wait_for(1);
        assert!(window.server.record().blends_alpha);

        let second = surface.replace(first, vk::Extent2D { width: 50, height: 9 });
        assert_eq!(second.show(2), Ok(true));
        window.server.wait_for(2);
        let record = window.server.record();
        assert_eq!((record.blends_alpha, record.live_buffers), (false, 3));
    }
}

#[test]
fn a_compositor_that_ends_loses_the_surface() {
    let (window, gpu) = (Window::open(DMA_BUFS), gpu());
    let surface = window.surface(&gpu);
    let swapchain = surface.swapchain(SIZE, FIFO);
    assert_eq!(swapchain.show(1), Ok(true));
    window.server.hang_up();
    assert_eq!(swapchain.first_error(), Some(vk::Result::ERROR_SURFACE_LOST_KHR));
    drop(swapchain);
    assert_eq!(
        surface.create(&surface.info(SIZE, FIFO)).err(),
        Some(vk::Result::ERROR_SURFACE_LOST_KHR)
    );
}

#[test]
fn waits_end_when_frames_are_shown() {
    let gpu = unchecked_gpu();
    for mode in [FIFO, MAILBOX] {
        let window = Window::open(DMA_BUFS);
        let surface = window.surface(&gpu);
        window.server.assert_waits_end_when_frames_are_shown(&surface.swapchain(SIZE, mode));
    }
}

#[test]
fn waits_end_in_a_hidden_window_and_without_feedback() {
    let gpu = gpu();
    for gives_feedback in [true, false] {
        let window = Window::open(Offer { gives_feedback, ..DMA_BUFS });
        let surface = window.surface(&gpu);
        let swapchain = surface.swapchain(SIZE, FIFO);
        window.server.paused(|| {
            swapchain.show_with_id(1);
            assert_eq!((swapchain.wait_for_id(1, LONG), window.server.frames()), (Ok(()), vec![]));
        });
    }
}

#[test]
fn the_mode_changes_from_frame_to_frame() {
    let (window, gpu) = (Window::open(DMA_BUFS), gpu());
    window.server.assert_changes_modes(&window.surface(&gpu).changeable(SIZE));
}

#[test]
fn damage_is_passed_on_after_the_first_frame_if_the_surface_takes_it_in_pixels() {
    let gpu = gpu();
    for (version, second) in [(4, DAMAGE.into()), (3, vec![])] {
        let window = Window::of_version(DMA_BUFS, version);
        let surface = window.surface(&gpu);
        let swapchain = surface.swapchain(SIZE, FIFO);
        (1..=2).for_each(|frame| show_damaged(&swapchain, frame));
        assert_eq!(window.server.record().damage, [vec![], second]);
    }
}

#[test]
fn a_present_fence_signals() {
    // The layer does not know that a presentation signals a fence.
    let (window, gpu) = (Window::open(DMA_BUFS), unchecked_gpu());
    assert_present_fences_signal(&gpu, &window.surface(&gpu).swapchain(SIZE, FIFO));
}

/// Only the shim's dma-bufs take fences.
#[test]
fn frames_go_with_fences_where_dma_bufs_take_them() {
    const CHILD: &str = "EMBLA_TEST_FENCED";
    if env::var_os(CHILD).is_some() {
        let (window, gpu) = (Window::open(DMA_BUFS), gpu());
        let surface = window.surface(&gpu);
        return window.server.assert_shows_frames_of_every_origin(&surface.swapchain(SIZE, FIFO));
    }
    let (report, log) = run(Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .envs([(CHILD, ""), ("EMBLA_LOG", "info")])
        .env("LD_PRELOAD", drivers::shim()));
    assert!(report.contains(" 1 passed"), "{report}");
    assert!(log.contains("frames go to the compositor with fences"), "{log}");
}
