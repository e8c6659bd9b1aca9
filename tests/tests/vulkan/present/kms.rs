//! `VK_KHR_display`, on the shim's display controller.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::{env, thread};

use ash::khr;
use embla_tests::{Gpu, drivers, vk};

use super::stand_in::words;
use super::{FIFO, FRAMES, MAILBOX, Monitor, Surface, frame_number, gpu, unchecked_gpu};
use crate::programs::run;

const LARGE: vk::Extent2D = vk::Extent2D { width: 320, height: 240 };
const SMALL: vk::Extent2D = vk::Extent2D { width: 200, height: 150 };

/// What [`Monitor::frames`] gives for the shim's black console, and for a screen that is off.
const CONSOLE: u8 = 0;
const OFF: u8 = u8::MAX;

/// The file that the display controller's pictures go to.
struct Screen(PathBuf);

impl Monitor for Screen {
    fn frames(&self) -> Vec<u8> {
        let (file, mut frames) = (fs::read(&self.0).unwrap(), Vec::new());
        let mut rest = &*file;
        // The last may not be all there yet.
        while let Some(&[width, height]) = rest.get(..8).map(words).as_deref()
            && let Some((pixels, more)) = rest[8..].split_at_checked((width * height * 4) as usize)
        {
            frames.push(match pixels {
                [] => OFF,
                [_, _, 0, ..] => CONSOLE,
                _ => frame_number(vk::Extent2D { width, height }, pixels),
            });
            rest = more;
        }
        frames
    }

    fn paused(&self, body: impl FnOnce()) {
        let file = File::open(&self.0).unwrap();
        file.lock().unwrap();
        body();
    }
}

/// Runs the calling test again in a process that has the shim, and `body` there.
fn with_display(body: impl FnOnce(Screen)) {
    with_decoder("", body);
}

/// The same, with a display controller whose AFBC falls short in this way.
fn with_decoder(shortcoming: &str, body: impl FnOnce(Screen)) {
    if let Some(path) = env::var_os("EMBLA_SIM_DISPLAY") {
        return body(Screen(path.into()));
    }
    let screen = tempfile::NamedTempFile::new().unwrap();
    let (report, _) = run(Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env("LD_PRELOAD", drivers::shim())
        .env("EMBLA_SIM_DISPLAY_AFBC", shortcoming)
        .env("EMBLA_SIM_DISPLAY", screen.path()));
    assert!(report.contains(" 1 passed"), "{report}");
}

fn displays(gpu: &Gpu) -> Vec<vk::DisplayKHR> {
    let functions = khr::display::Instance::new(gpu.entry, &gpu.instance);
    let list = unsafe { functions.get_physical_device_display_properties(gpu.physical) };
    list.unwrap().iter().map(|it| it.display).collect()
}

fn surface(gpu: &Gpu, size: vk::Extent2D) -> Surface<'_> {
    let functions = khr::display::Instance::new(gpu.entry, &gpu.instance);
    let modes =
        unsafe { functions.get_display_mode_properties(gpu.physical, displays(gpu)[0]) }.unwrap();
    unsafe { functions.get_physical_device_display_plane_properties(gpu.physical) }.unwrap();
    let info = vk::DisplaySurfaceCreateInfoKHR::default()
        .display_mode(
            modes.iter().find(|it| it.parameters.visible_region == size).unwrap().display_mode,
        )
        .transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
        .alpha_mode(vk::DisplayPlaneAlphaFlagsKHR::OPAQUE)
        .image_extent(size);
    Surface::new(gpu, unsafe { functions.create_display_plane_surface(&info, None) })
}

#[test]
fn the_monitor_is_listed_with_its_modes_and_its_plane() {
    with_display(|_| unsafe {
        let gpu = gpu();
        let (functions, physical) =
            (khr::display::Instance::new(gpu.entry, &gpu.instance), gpu.physical);
        let list = functions.get_physical_device_display_properties(physical).unwrap();
        let [it] = list[..] else { panic!("{list:?}") };
        assert_eq!(
            (it.display_name_as_c_str(), it.physical_resolution),
            (Some(c"HDMI-A-2"), LARGE)
        );
        assert_eq!(it.physical_dimensions, vk::Extent2D { width: 80, height: 60 });

        let modes = functions.get_display_mode_properties(physical, it.display).unwrap();
        let modes =
            modes.iter().map(|it| (it.parameters.visible_region, it.parameters.refresh_rate));
        assert_eq!(Vec::from_iter(modes), [(LARGE, 60_000), (SMALL, 50_000)]);
        let create = |refresh_rate| {
            let parameters = vk::DisplayModeParametersKHR { visible_region: LARGE, refresh_rate };
            let info = vk::DisplayModeCreateInfoKHR::default().parameters(parameters);
            functions.create_display_mode(physical, it.display, &info, None).err()
        };
        assert_eq!(
            [59_940, 50_000].map(create),
            [None, Some(vk::Result::ERROR_INITIALIZATION_FAILED)]
        );

        assert_eq!(
            functions.get_physical_device_display_plane_properties(physical).unwrap().len(),
            1
        );
        assert_eq!(
            functions.get_display_plane_supported_displays(physical, 0),
            Ok(vec![it.display])
        );
    });
}

#[test]
fn fifo_shows_every_frame_stays_lit_between_swapchains_and_brings_the_console_back() {
    with_display(|screen| {
        let gpu = gpu();
        let surface = surface(&gpu, SMALL);
        let swapchain = surface.swapchain(SMALL, FIFO);
        screen.assert_shows_every_frame(&swapchain);
        let swapchain = surface.replace(swapchain, SMALL);
        assert_eq!(swapchain.show(100), Ok(true));
        screen.wait_for(100);
        drop(swapchain);
        assert_eq!(screen.frames()[FRAMES.into()..], [100, CONSOLE]);
    });
}

fn assert_frames_are_compressed(screen: &Screen, surface: &Surface<'_>, expected: bool) {
    let swapchain = surface.swapchain(SMALL, FIFO);
    assert_eq!(swapchain.is_compressed(), expected);
    screen.assert_shows_frames_of_every_origin(&swapchain);
}

#[test]
fn frames_are_compressed_for_a_plane_that_lists_afbc() {
    with_display(|screen| assert_frames_are_compressed(&screen, &surface(&gpu(), SMALL), true));
}

#[test]
fn afbc_on_other_planes_and_formats_does_not_count() {
    with_decoder("unlisted", |screen| {
        assert_frames_are_compressed(&screen, &surface(&gpu(), SMALL), false);
    });
}

#[test]
fn a_refused_framebuffer_gives_way_to_a_linear_one() {
    with_decoder("no-framebuffer", |screen| {
        assert_frames_are_compressed(&screen, &surface(&gpu(), SMALL), false);
    });
}

#[test]
fn a_display_that_refuses_the_first_frame_gets_a_linear_swapchain_next() {
    with_decoder("no-scanout", |screen| {
        let gpu = gpu();
        let surface = surface(&gpu, SMALL);
        let error = surface.swapchain(SMALL, FIFO).first_error();
        assert_eq!(error, Some(vk::Result::ERROR_OUT_OF_DATE_KHR));
        assert_frames_are_compressed(&screen, &surface, false);
    });
}

#[test]
fn mailbox_shows_the_newest_frame() {
    with_display(|screen| {
        screen.assert_shows_the_newest_frame(&surface(&gpu(), SMALL).swapchain(SMALL, MAILBOX));
    });
}

#[test]
fn a_display_that_another_program_controls_is_not_offered() {
    with_display(|_| {
        let gpu = gpu();
        let surface = surface(&gpu, LARGE);
        let other = File::open("/dev/dri/card0").unwrap();
        assert_eq!(displays(&gpu), []);
        let refusal = surface.create(&surface.info(LARGE, FIFO)).err();
        assert_eq!(refusal, Some(vk::Result::ERROR_NATIVE_WINDOW_IN_USE_KHR));
        drop(other);
        assert_eq!(surface.swapchain(LARGE, FIFO).show(1), Ok(true));
    });
}

#[test]
fn unplugging_the_monitor_loses_the_surface() {
    with_display(|screen| {
        let gpu = gpu();
        let surface = surface(&gpu, SMALL);
        let swapchain = surface.swapchain(SMALL, FIFO);
        assert_eq!(swapchain.show(1), Ok(true));
        screen.wait_for(1);
        fs::remove_file(screen.0).unwrap();
        assert_eq!(swapchain.first_error(), Some(vk::Result::ERROR_SURFACE_LOST_KHR));
        assert_eq!(displays(&gpu), []);
    });
}

#[test]
fn waits_end_when_frames_are_shown() {
    with_display(|screen| {
        screen.assert_waits_end_when_frames_are_shown(
            &surface(&unchecked_gpu(), SMALL).swapchain(SMALL, FIFO),
        );
    });
}

#[test]
fn the_mode_changes_from_frame_to_frame() {
    with_display(|screen| screen.assert_changes_modes(&surface(&gpu(), SMALL).changeable(SMALL)));
}
