//! Swapchains, and what reaches the X server.

use std::ffi::{CString, c_char, c_int, c_void};

use ash::prelude::VkResult;
use ash::{ext, khr};
use embla_tests::{Config, Gpu, vk};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConfigureWindowAux, ConnectionExt, ImageFormat, WindowClass};
use x11rb::xcb_ffi::XCBConnection;

use crate::xvfb::Xvfb;

/// Odd, so that the rows of a frame are padded.
const SIZE: vk::Extent2D = vk::Extent2D { width: 37, height: 21 };

/// An hour. After a failed present the validation layer counts its image as still acquired, and
/// then forbids waiting for ever.
const ACQUIRE_TIMEOUT: u64 = 3_600_000_000_000;

fn gpu() -> Gpu {
    Gpu::new(Config {
        instance_extensions: &[
            khr::surface::NAME,
            khr::xcb_surface::NAME,
            khr::xlib_surface::NAME,
            ext::headless_surface::NAME,
        ],
        device_extensions: &[khr::swapchain::NAME],
        ..Config::default()
    })
}

/// Blue, green and red, different for each pixel and frame.
fn pattern(frame: u8) -> Vec<[u8; 4]> {
    let pixel = |i: u32| [(i % SIZE.width) as u8, (i / SIZE.width) as u8, frame, 0];
    (0..SIZE.width * SIZE.height).map(pixel).collect()
}

struct Swapchain<'a> {
    gpu: &'a Gpu,
    functions: khr::swapchain::Device,
    surface: vk::SurfaceKHR,
    raw: vk::SwapchainKHR,
}

impl<'a> Swapchain<'a> {
    fn new(gpu: &'a Gpu, surface: vk::SurfaceKHR) -> Self {
        let surfaces = khr::surface::Instance::new(gpu.entry, &gpu.instance);
        let limits = unsafe {
            assert!(
                surfaces.get_physical_device_surface_support(gpu.physical, 0, surface).unwrap()
            );
            surfaces.get_physical_device_surface_capabilities(gpu.physical, surface).unwrap()
        };
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(surface)
            .min_image_count(limits.min_image_count)
            .image_format(vk::Format::B8G8R8A8_UNORM)
            .image_extent(SIZE)
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(limits.current_transform)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO);
        let functions = khr::swapchain::Device::new(&gpu.instance, &gpu.device);
        Self {
            gpu,
            surface,
            raw: unsafe { functions.create_swapchain(&info, None) }.unwrap(),
            functions,
        }
    }

    /// Shows a frame, and says whether the swapchain still suits its surface.
    fn show(&self, pixels: &[[u8; 4]]) -> VkResult<bool> {
        let (gpu, acquired, filled) = (self.gpu, [self.gpu.semaphore()], [self.gpu.semaphore()]);
        // The layer tracks only images that it has seen listed.
        let images = unsafe { self.functions.get_swapchain_images(self.raw) }?;
        let (index, suboptimal) = unsafe {
            self.functions.acquire_next_image(
                self.raw,
                ACQUIRE_TIMEOUT,
                acquired[0],
                vk::Fence::null(),
            )
        }?;
        let image = images[index as usize];
        let desc =
            embla_tests::ImageDesc::plain(vk::Format::B8G8R8A8_UNORM, SIZE.width, SIZE.height);
        let (source, general) = (gpu.buffer(pixels).raw, vk::ImageLayout::GENERAL);
        let commands = [gpu.record(|commands| {
            commands.discard_to_general(image, desc.range());
            let region = [desc.copy_region(0)];
            unsafe {
                gpu.device.cmd_copy_buffer_to_image(commands.raw, source, image, general, &region)
            };
            commands.change_layout(image, desc.range(), general, vk::ImageLayout::PRESENT_SRC_KHR);
        })];
        let submit =
            vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&filled);
        gpu.submit(
            submit
                .wait_semaphores(&acquired)
                .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS]),
        );

        let (swapchains, indices) = ([self.raw], [index]);
        let info = vk::PresentInfoKHR::default().wait_semaphores(&filled);
        let info = info.swapchains(&swapchains).image_indices(&indices);
        let presented = unsafe { self.functions.queue_present(gpu.queue, &info) };
        unsafe { gpu.device.queue_wait_idle(gpu.queue) }?;
        Ok(!suboptimal && !presented?)
    }
}

impl Drop for Swapchain<'_> {
    fn drop(&mut self) {
        let surfaces = khr::surface::Instance::new(self.gpu.entry, &self.gpu.instance);
        unsafe {
            self.functions.destroy_swapchain(self.raw, None);
            surfaces.destroy_surface(self.surface, None);
        }
    }
}

struct Window {
    connection: XCBConnection,
    id: u32,
    x: Xvfb,
}

impl Window {
    fn open(server_arguments: &[&str]) -> Self {
        let x = Xvfb::start(server_arguments);
        let (connection, _) =
            XCBConnection::connect(Some(&CString::new(&*x.display).unwrap())).unwrap();
        let (id, root) = (connection.generate_id().unwrap(), connection.setup().roots[0].root);
        let (width, height, class) =
            (SIZE.width as u16, SIZE.height as u16, WindowClass::INPUT_OUTPUT);
        connection
            .create_window(0, id, root, 0, 0, width, height, 0, class, 0, &Default::default())
            .unwrap();
        connection.map_window(id).unwrap().check().unwrap();
        Self { connection, id, x }
    }

    fn swapchain<'a>(&self, gpu: &'a Gpu) -> Swapchain<'a> {
        let info = vk::XcbSurfaceCreateInfoKHR::default().window(self.id);
        let info = info.connection(self.connection.get_raw_xcb_connection());
        let surfaces = khr::xcb_surface::Instance::new(gpu.entry, &gpu.instance);
        Swapchain::new(gpu, unsafe { surfaces.create_xcb_surface(&info, None) }.unwrap())
    }

    /// Shows more frames than the swapchain has images, and checks each on the server.
    fn assert_shows_frames(&self, swapchain: &Swapchain<'_>) {
        let (width, height) = (SIZE.width as u16, SIZE.height as u16);
        for frame in 1..=6 {
            assert_eq!(swapchain.show(&pattern(frame)), Ok(true));
            let image =
                self.connection.get_image(ImageFormat::Z_PIXMAP, self.id, 0, 0, width, height, !0);
            assert_eq!(image.unwrap().reply().unwrap().data, pattern(frame).as_flattened());
        }
    }
}

#[test]
fn an_xcb_window_shows_each_frame() {
    let (window, gpu) = (Window::open(&[]), gpu());
    window.assert_shows_frames(&window.swapchain(&gpu));
}

#[test]
fn a_server_without_shared_memory_shows_each_frame() {
    let (window, gpu) = (Window::open(&["-extension", "MIT-SHM"]), gpu());
    window.assert_shows_frames(&window.swapchain(&gpu));
}

#[test]
fn an_xlib_window_shows_each_frame() {
    let (window, gpu) = (Window::open(&[]), gpu());
    let name = CString::new(&*window.x.display).unwrap();
    // SAFETY: the types are those of `Xlib.h`, and the display outlives the swapchain.
    unsafe {
        let xlib = libloading::Library::new("libX11.so.6").unwrap();
        let open = xlib.get::<unsafe extern "C" fn(*const c_char) -> *mut c_void>(b"XOpenDisplay");
        let close = xlib.get::<unsafe extern "C" fn(*mut c_void) -> c_int>(b"XCloseDisplay");
        let display = open.unwrap()(name.as_ptr());
        let info = vk::XlibSurfaceCreateInfoKHR::default().dpy(display).window(window.id.into());
        let surfaces = khr::xlib_surface::Instance::new(gpu.entry, &gpu.instance);
        window.assert_shows_frames(&Swapchain::new(
            &gpu,
            surfaces.create_xlib_surface(&info, None).unwrap(),
        ));
        close.unwrap()(display);
    }
}

#[test]
fn a_resized_or_closed_window_is_reported_and_raises_no_x_error() {
    let (window, gpu) = (Window::open(&[]), gpu());
    let (swapchain, connection) = (window.swapchain(&gpu), &window.connection);
    // The queue may learn of the change only from the frame after it.
    let second_frame = || swapchain.show(&pattern(1)).and_then(|_| swapchain.show(&pattern(2)));

    connection.configure_window(window.id, &ConfigureWindowAux::new().width(50)).unwrap();
    let resized = second_frame();
    assert!(matches!(resized, Ok(false) | Err(vk::Result::ERROR_OUT_OF_DATE_KHR)), "{resized:?}");
    connection.destroy_window(window.id).unwrap();
    let closed = second_frame();
    let ends = [vk::Result::ERROR_SURFACE_LOST_KHR, vk::Result::ERROR_OUT_OF_DATE_KHR];
    assert!(ends.map(Err).contains(&closed), "{closed:?}");

    drop(swapchain);
    connection.get_input_focus().unwrap().reply().unwrap();
    assert!(connection.poll_for_event().unwrap().is_none());
}

#[test]
fn a_headless_surface_takes_frames() {
    let gpu = gpu();
    let surfaces = ext::headless_surface::Instance::new(gpu.entry, &gpu.instance);
    let surface = unsafe { surfaces.create_headless_surface(&Default::default(), None) }.unwrap();
    let swapchain = Swapchain::new(&gpu, surface);
    for frame in 1..=6 {
        assert_eq!(swapchain.show(&pattern(frame)), Ok(true));
    }
}
