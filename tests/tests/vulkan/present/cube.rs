//! vkcube, as real servers show it.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use embla_tests::{Picture, drivers};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, ImageFormat};
use x11rb::xcb_ffi::XCBConnection;

use super::eventually;
use crate::programs::{on_embla, run, screenshot};
use crate::xvfb::Xvfb;

const SIDE: u16 = 200;
const SIZE_OPTIONS: [&str; 4] = ["--width", "200", "--height", "200"];

/// On a screen of the window's size, this leaves nothing else to see.
const BARE_DESKTOP: &str = "[shell]
panel-position=none
background-color=0xff000000
startup-animation=none
[input-method]
path=
";

/// The cube turns four degrees a frame.
const FRAMES_IN_A_TURN: u32 = 90;

struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Self(child.unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn xvfb_and_weston_show_the_cube_that_lavapipe_draws() {
    let (x, folder) = (Xvfb::start(&[]), tempfile::tempdir().unwrap());
    let references = turn_on_lavapipe(&x, folder.path());
    for shown in [on_xvfb(&x), on_weston(folder.path())] {
        let distance = |reference: &&Picture| -> u32 {
            let some = shown.pixels.iter().zip(&reference.pixels).step_by(7);
            some.map(|(a, b)| u32::from(a[1].abs_diff(b[1]))).sum()
        };
        shown.assert_resembles(references.iter().min_by_key(distance).unwrap());
    }
}

/// Every frame that the program ever shows.
fn turn_on_lavapipe(x: &Xvfb, folder: &Path) -> Vec<Picture> {
    let on_lavapipe = |program| {
        let mut command = on_embla(program);
        command.env("VK_ICD_FILENAMES", drivers::lavapipe_manifest());
        command.env("DISPLAY", &x.display).current_dir(folder);
        command
    };
    run(on_lavapipe("vkcube")
        .args(["--c", &FRAMES_IN_A_TURN.to_string()])
        .args(SIZE_OPTIONS)
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_LUNARG_gfxreconstruct")
        .env("GFXRECON_CAPTURE_FILE", "cube.gfxr")
        .env("GFXRECON_CAPTURE_FILE_TIMESTAMP", "false"));
    run(on_lavapipe("gfxrecon-replay").args(["--screenshot-all", "cube.gfxr"]));
    let frame = |number| opaque(screenshot(&folder.join(format!("screenshot_frame_{number}.bmp"))));
    (1..=FRAMES_IN_A_TURN).map(frame).collect()
}

fn on_xvfb(x: &Xvfb) -> Picture {
    let (connection, _) =
        XCBConnection::connect(Some(&CString::new(&*x.display).unwrap())).unwrap();
    let _cube = Running::start(on_embla("vkcube").args(SIZE_OPTIONS).env("DISPLAY", &x.display));
    once_drawn(|| {
        let tree =
            connection.query_tree(connection.setup().roots[0].root).unwrap().reply().unwrap();
        // This fails until the window is mapped.
        let grab = |&window| {
            connection
                .get_image(ImageFormat::Z_PIXMAP, window, 0, 0, SIDE, SIDE, !0)
                .ok()?
                .reply()
                .ok()
        };
        let data = tree.children.iter().find_map(grab).map(|image| image.data).unwrap_or_default();
        data.as_chunks().0.iter().map(|&[b, g, r, a]| [r, g, b, a]).collect()
    })
}

fn on_weston(folder: &Path) -> Picture {
    let in_session = |mut command: Command| {
        command.env("XDG_RUNTIME_DIR", folder).env("WAYLAND_DISPLAY", "cube").current_dir(folder);
        command
    };
    let tool = |program| {
        let mut command = in_session(Command::new(program));
        command.env_remove("LD_PRELOAD").env("XDG_PICTURES_DIR", folder);
        command
    };
    let config = folder.join("weston.ini");
    fs::write(&config, BARE_DESKTOP).unwrap();
    // `--debug` allows screenshots.
    let _weston = Running::start(
        tool("weston")
            .args(["--backend=headless-backend.so", "--use-pixman"])
            .args(["--debug", "--socket=cube", "--config"])
            .arg(config)
            .args(SIZE_OPTIONS),
    );
    eventually("Weston's socket", || folder.join("cube").exists());
    let _cube = Running::start(in_session(on_embla("vkcube-wayland")).args(SIZE_OPTIONS));
    once_drawn(|| {
        run(&mut tool("weston-screenshooter"));
        let mut paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let path = paths.find(|path| path.extension().is_some_and(|it| it == "png")).unwrap();
        let mut reader =
            png::Decoder::new(BufReader::new(File::open(&path).unwrap())).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let channels = reader.next_frame(&mut bytes).unwrap().color_type.samples();
        fs::remove_file(path).unwrap();
        // The screenshooter takes a pixel's unused byte for alpha, and divides by it.
        let undo = |pixel: &[u8], i: usize| {
            (u32::from(pixel[i]) * u32::from(*pixel.get(3).unwrap_or(&255)) / 255) as u8
        };
        bytes.chunks(channels).map(|it| [undo(it, 0), undo(it, 1), undo(it, 2), 0]).collect()
    })
}

/// The screen, once it has more than one colour.
fn once_drawn(grab: impl Fn() -> Vec<[u8; 4]>) -> Picture {
    let mut pixels = Vec::new();
    eventually("a picture on the screen", || {
        pixels = grab();
        pixels.iter().any(|pixel| *pixel != pixels[0])
    });
    opaque(Picture { width: SIDE.into(), height: SIDE.into(), pixels })
}

fn opaque(mut picture: Picture) -> Picture {
    picture.pixels.iter_mut().for_each(|pixel| pixel[3] = u8::MAX);
    picture
}
