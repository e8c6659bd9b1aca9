//! X11 windows, on Xvfb and on the stand-in for a server with DRI3.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::fd::IntoRawFd;

use ash::khr;
use embla_tests::{Gpu, vk};
use libloading::Library;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConfigureWindowAux, ConnectionExt, ImageFormat, WindowClass};
use x11rb::xcb_ffi::XCBConnection;

use super::stand_in::StandIn;
use super::x_server::{Offer, WINDOW, XServer};
use super::{
    AFBC, AFBC_YTR, DAMAGE, FIFO, FRAMES, LINEAR, LONG, MAILBOX, Monitor, SIZE, Surface, Swapchain,
    eventually, gpu, pattern, show_damaged, unchecked_gpu,
};
use crate::xvfb::Xvfb;

const DRI3: Offer = Offer { extensions: &["DRI3", "Present"], imports: usize::MAX, ..NO_DRI3 };
const NO_DRI3: Offer =
    Offer { extensions: &["Present"], imports: 0, modifiers: None, refuses: &[] };

struct Window<Server> {
    connection: XCBConnection,
    id: u32,
    server: Server,
}

impl<Server> Window<Server> {
    fn surface<'a>(&self, gpu: &'a Gpu) -> Surface<'a> {
        let info = vk::XcbSurfaceCreateInfoKHR::default().window(self.id);
        let info = info.connection(self.connection.get_raw_xcb_connection());
        let surfaces = khr::xcb_surface::Instance::new(gpu.entry, &gpu.instance);
        Surface::new(gpu, unsafe { surfaces.create_xcb_surface(&info, None) })
    }

    fn assert_no_event_or_error_came(&self) {
        self.connection.get_input_focus().unwrap().reply().unwrap();
        assert!(self.connection.poll_for_event().unwrap().is_none());
    }
}

impl Window<Xvfb> {
    fn on_xvfb(server_arguments: &[&str]) -> Self {
        let server = Xvfb::start(server_arguments);
        let (connection, _) =
            XCBConnection::connect(Some(&CString::new(&*server.display).unwrap())).unwrap();
        let (id, root) = (connection.generate_id().unwrap(), connection.setup().roots[0].root);
        let (width, height, class) =
            (SIZE.width as u16, SIZE.height as u16, WindowClass::INPUT_OUTPUT);
        connection
            .create_window(0, id, root, 0, 0, width, height, 0, class, 0, &Default::default())
            .unwrap();
        connection.map_window(id).unwrap().check().unwrap();
        Self { connection, id, server }
    }

    fn pixels(&self, size: vk::Extent2D) -> Vec<u8> {
        let (width, height, format) =
            (size.width as u16, size.height as u16, ImageFormat::Z_PIXMAP);
        let image = self.connection.get_image(format, self.id, 0, 0, width, height, !0);
        image.unwrap().reply().unwrap().data
    }

    fn assert_shows_frames(&self, swapchain: &Swapchain<'_>, size: vk::Extent2D) {
        for frame in 1..=FRAMES {
            assert_eq!(swapchain.show(frame), Ok(true));
            eventually("the frame in its window", || self.pixels(size) == pattern(size, frame));
        }
    }
}

impl Window<StandIn> {
    fn on_stand_in(offer: Offer) -> Self {
        type Connect = unsafe extern "C" fn(c_int, *const c_void) -> *mut c_void;
        let (server, socket) = StandIn::start(move || XServer::new(offer));
        x11rb::xcb_ffi::load_libxcb().unwrap();
        // SAFETY: the type is that of `xcb.h`, and the library stays loaded.
        let connection = unsafe {
            let xcb = Library::new("libxcb.so.1").unwrap();
            let connect = xcb.get::<Connect>(b"xcb_connect_to_fd").unwrap();
            XCBConnection::from_raw_xcb_connection(
                connect(socket.into_raw_fd(), std::ptr::null()),
                true,
            )
        };
        Self { connection: connection.unwrap(), id: WINDOW, server }
    }
}

#[test]
fn an_xcb_window_shows_each_frame_in_every_mode() {
    let (window, gpu) = (Window::on_xvfb(&[]), gpu());
    for mode in [FIFO, MAILBOX, vk::PresentModeKHR::IMMEDIATE] {
        window.assert_shows_frames(&window.surface(&gpu).swapchain(SIZE, mode), SIZE);
    }
    window.assert_no_event_or_error_came();
}

#[test]
fn a_server_without_shared_memory_shows_each_frame() {
    let (window, gpu) = (Window::on_xvfb(&["-extension", "MIT-SHM"]), gpu());
    window.assert_shows_frames(&window.surface(&gpu).swapchain(SIZE, FIFO), SIZE);
}

#[test]
fn an_xlib_window_shows_each_frame() {
    let (window, gpu) = (Window::on_xvfb(&[]), gpu());
    let name = CString::new(&*window.server.display).unwrap();
    // SAFETY: the types are those of `Xlib.h`, and the display outlives the swapchain.
    unsafe {
        let xlib = Library::new("libX11.so.6").unwrap();
        let open = xlib.get::<unsafe extern "C" fn(*const c_char) -> *mut c_void>(b"XOpenDisplay");
        let close = xlib.get::<unsafe extern "C" fn(*mut c_void) -> c_int>(b"XCloseDisplay");
        let display = open.unwrap()(name.as_ptr());
        let info = vk::XlibSurfaceCreateInfoKHR::default().dpy(display).window(window.id.into());
        let surfaces = khr::xlib_surface::Instance::new(gpu.entry, &gpu.instance);
        let surface = Surface::new(&gpu, surfaces.create_xlib_surface(&info, None));
        window.assert_shows_frames(&surface.swapchain(SIZE, FIFO), SIZE);
        close.unwrap()(display);
    }
}

#[test]
fn a_resized_or_closed_window_is_reported_and_raises_no_x_error() {
    let (window, gpu) = (Window::on_xvfb(&[]), gpu());
    let (surface, connection) = (window.surface(&gpu), &window.connection);
    let swapchain = surface.swapchain(SIZE, FIFO);

    let wider = SIZE.width(50);
    connection.configure_window(window.id, &ConfigureWindowAux::new().width(wider.width)).unwrap();
    assert_eq!(swapchain.first_trouble(), Ok(false));
    assert_eq!(surface.capabilities().unwrap().current_extent, wider);
    let swapchain = surface.replace(swapchain, wider);
    window.assert_shows_frames(&swapchain, wider);

    // The window goes while frames wait for their refreshes.
    (1..=FRAMES).for_each(|frame| assert_eq!(swapchain.show(frame), Ok(true)));
    connection.destroy_window(window.id).unwrap().check().unwrap();
    assert_eq!(swapchain.first_error(), Some(vk::Result::ERROR_SURFACE_LOST_KHR));
    assert_eq!(surface.capabilities().err(), Some(vk::Result::ERROR_SURFACE_LOST_KHR));
    drop(swapchain);
    window.assert_no_event_or_error_came();
}

#[test]
fn fifo_shows_every_frame_and_copies_only_where_it_must() {
    let gpu = gpu();
    for (offer, shared_frames) in [
        (DRI3, FRAMES),
        (Offer { imports: 1, ..DRI3 }, 0),
        (NO_DRI3, 0),
        (Offer { extensions: &["DRI3"], ..DRI3 }, 0),
    ] {
        let window = Window::on_stand_in(offer);
        window.server.assert_shows_every_frame(&window.surface(&gpu).swapchain(SIZE, FIFO));
        window.assert_no_event_or_error_came();
        let record = window.server.record();
        assert_eq!((record.shared_frames, record.live_buffers), (shared_frames.into(), 0));
    }
}

#[test]
fn frames_are_compressed_if_the_server_lists_and_takes_the_modifier() {
    const ALL: &[u64] = &[LINEAR, AFBC, AFBC_YTR];
    let (gpu, all) = (gpu(), Offer { modifiers: Some([&[], ALL]), ..DRI3 });
    for (offer, modifier, shared_frames) in [
        (all, AFBC_YTR, FRAMES),
        (Offer { modifiers: Some([&[LINEAR], ALL]), ..all }, LINEAR, FRAMES),
        (Offer { refuses: &[AFBC_YTR], ..all }, AFBC, FRAMES),
        (Offer { imports: 1, ..all }, LINEAR, 0),
    ] {
        let window = Window::on_stand_in(offer);
        let surface = window.surface(&gpu);
        window.server.assert_shows_frames_of_every_origin(&surface.swapchain(SIZE, FIFO));
        window.assert_no_event_or_error_came();
        let record = window.server.record();
        let seen = (record.modifier, record.shared_frames, record.live_buffers);
        assert_eq!(seen, (modifier, shared_frames.into(), 0));
    }
}

#[test]
fn mailbox_shows_the_newest_frame() {
    let gpu = gpu();
    for window in [DRI3, NO_DRI3].map(Window::on_stand_in) {
        window.server.assert_shows_the_newest_frame(&window.surface(&gpu).swapchain(SIZE, MAILBOX));
    }
}

#[test]
fn without_refreshes_fifo_runs_out_of_images_and_can_still_be_destroyed() {
    let (window, gpu) = (Window::on_stand_in(DRI3), gpu());
    window.server.paused(|| {
        let surface = window.surface(&gpu);
        let swapchain = surface.swapchain(SIZE, FIFO);
        (1..=3).for_each(|frame| assert_eq!(swapchain.show(frame), Ok(true)));
        assert_eq!(swapchain.show_within(0, 4), Err(vk::Result::NOT_READY));
        assert_eq!(swapchain.show_within(1000, 4), Err(vk::Result::TIMEOUT));
    });
    window.server.wait_for(1);
    window.assert_no_event_or_error_came();
}

#[test]
fn a_server_that_ends_loses_the_surface() {
    let (window, gpu) = (Window::on_stand_in(DRI3), gpu());
    let surface = window.surface(&gpu);
    let swapchain = surface.swapchain(SIZE, FIFO);
    assert_eq!(swapchain.show(1), Ok(true));
    window.server.hang_up();
    assert_eq!(swapchain.first_error(), Some(vk::Result::ERROR_SURFACE_LOST_KHR));
}

#[test]
fn waits_end_when_frames_are_shown() {
    let gpu = unchecked_gpu();
    for mode in [FIFO, MAILBOX] {
        let window = Window::on_stand_in(DRI3);
        let surface = window.surface(&gpu);
        window.server.assert_waits_end_when_frames_are_shown(&surface.swapchain(SIZE, mode));
    }
}

#[test]
fn a_wait_ends_with_its_server() {
    let (window, gpu) = (Window::on_stand_in(DRI3), gpu());
    let surface = window.surface(&gpu);
    let swapchain = surface.swapchain(SIZE, FIFO);
    window.server.paused(|| {
        swapchain.show_with_id(1);
        window.server.hang_up();
        assert_eq!(swapchain.wait_for_id(1, LONG), Err(vk::Result::ERROR_SURFACE_LOST_KHR));
    });
}

#[test]
fn the_mode_changes_from_frame_to_frame() {
    let (window, gpu) = (Window::on_stand_in(DRI3), gpu());
    window.server.assert_changes_modes(&window.surface(&gpu).changeable(SIZE));
}

/// The second frame really differs everywhere, so the window shows what the server was told.
#[test]
fn damage_is_passed_on_after_the_first_frame() {
    let (window, gpu) = (Window::on_xvfb(&[]), gpu());
    let surface = window.surface(&gpu);
    let swapchain = surface.swapchain(SIZE, FIFO);
    (1..=2).for_each(|frame| show_damaged(&swapchain, frame));
    let mut expected = pattern(SIZE, 1);
    for [x, y, frame, _] in expected.as_chunks_mut().0 {
        let holds = |&[left, top, width, height]: &[u32; 4]| {
            (left..left + width).contains(&(*x).into())
                && (top..top + height).contains(&(*y).into())
        };
        *frame += u8::from(DAMAGE.iter().any(holds));
    }
    assert!(window.pixels(SIZE) == expected);
    window.assert_no_event_or_error_came();
}

#[test]
fn frames_of_another_size_go_where_their_gravity_says() {
    use vk::PresentGravityFlagsEXT as Gravity;
    // The layer holds even a scaled swapchain to its window's size.
    let (window, gpu) = (Window::on_xvfb(&[]), unchecked_gpu());
    let surface = window.surface(&gpu);
    let mut offered = vk::SurfacePresentScalingCapabilitiesEXT::default();
    surface.ask_about(FIFO, &mut offered);
    assert_eq!(offered.supported_present_scaling, vk::PresentScalingFlagsEXT::ONE_TO_ONE);
    // Ten pixels wider than the window, and six lower.
    let size = vk::Extent2D { width: SIZE.width + 10, height: SIZE.height - 6 };
    for (frame, gravity, [left, top]) in
        [(1, Gravity::MIN, [0_u8, 0]), (2, Gravity::CENTERED, [5, 3]), (3, Gravity::MAX, [10, 6])]
    {
        let mut scaling = vk::SwapchainPresentScalingCreateInfoEXT::default()
            .scaling_behavior(offered.supported_present_scaling)
            .present_gravity_x(gravity & offered.supported_present_gravity_x)
            .present_gravity_y(gravity & offered.supported_present_gravity_y);
        let swapchain = surface.create(&surface.info(size, FIFO).push_next(&mut scaling)).unwrap();
        for id in [frame, frame + 10] {
            swapchain.show_with_id(id);
            assert_eq!(swapchain.wait_for_id(id, LONG), Ok(()));
        }
        let pixels = window.pixels(SIZE);
        let rows = pixels.chunks(4 * SIZE.width as usize).skip(usize::from(top));
        for (y, row) in (0..size.height as u8).zip(rows) {
            assert!(
                row.as_chunks().0.iter().zip(left..).all(|(it, x)| *it == [x, y, frame + 10, 0])
            );
        }
    }
}
