//! The ways to hold a client's result to a reference, and the verdicts so far.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, ensure};

use super::launch::{Driver, Launch, Launcher};
use super::picture::{HEIGHT, Picture, WIDTH};
use super::screen::Screen;
use super::submits;

/// The percentage of pixels that may disagree, since two right rasterisers differ at edges.
const MOST_DIFFERENT: f64 = 1.0;
/// The same, to tell a frame of an animation from its neighbours.
const SAME_FRAME: f64 = 0.1;
/// How long a screen must stay the same to be final: the reference's, and a wrong one of ours.
const SETTLED: Duration = Duration::from_secs(2);
const STUCK: Duration = Duration::from_secs(20);
/// The most submits that a frame may take, over those that it takes when no pass is cut.
const MOST_SUBMITS: f64 = 1.25;
const POLL: Duration = Duration::from_millis(20);
/// The file in its home folder to which a client without a window writes.
pub(super) const RESULT: &str = "result";

pub(super) struct Checker {
    launcher: Launcher,
    names: Vec<String>,
    failures: Vec<String>,
    pictures: HashMap<String, Picture>,
}

impl Checker {
    pub(super) fn new(launcher: Launcher) -> Self {
        Self { launcher, names: Vec::new(), failures: Vec::new(), pictures: HashMap::new() }
    }

    pub(super) fn failures(&self) -> &[String] {
        &self.failures
    }

    pub(super) fn usage_records(&self) -> Vec<PathBuf> {
        self.names.iter().map(|name| self.launcher.usage_record(name)).collect()
    }

    /// Embla's pictures from these checks, if all have run.
    pub(super) fn sheet<const N: usize>(&self, names: &[[&str; N]]) -> Option<Picture> {
        let row = |names: &[&str; N]| names.iter().map(|&name| self.pictures.get(name)).collect();
        Some(Picture::sheet(&names.iter().map(row).collect::<Option<Vec<_>>>()?))
    }

    /// A client that checks itself. `judge` reads what it printed.
    pub(super) fn report(
        &mut self,
        name: &str,
        launch: &Launch,
        judge: impl FnOnce(&str) -> Result<String>,
    ) {
        self.record(name, |checker| {
            judge(&checker.launcher.start(name, launch, Driver::Embla)?.finish()?.log()?)
        });
    }

    /// Two runs write 32-bit floats to [`RESULT`], which may be `tolerance` apart.
    pub(super) fn numbers(&mut self, name: &str, ours: &Launch, cpu: &Launch, tolerance: f32) {
        self.record(name, |checker| {
            let floats = |launch, driver| -> Result<Vec<f32>> {
                let bytes = checker.result(name, launch, driver)?;
                Ok(bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect())
            };
            let (expected, got) = (floats(cpu, Driver::Lavapipe)?, floats(ours, Driver::Embla)?);
            let count = got.len();
            ensure!(
                count > 0 && count == expected.len(),
                "{count} numbers, not {}",
                expected.len()
            );
            // This order puts a NaN above every number.
            let errors = got.iter().zip(&expected).map(|(a, b)| (a - b).abs());
            let worst = errors.max_by(f32::total_cmp).unwrap_or_default();
            let verdict = format!("{count} numbers, within {worst:.1e} of the CPU's");
            ensure!(worst <= tolerance, verdict);
            Ok(verdict)
        });
    }

    /// Two runs write the same text to [`RESULT`].
    pub(super) fn text(&mut self, name: &str, ours: &Launch, reference: &Launch) {
        self.record(name, |checker| {
            let text = |launch, driver| -> Result<String> {
                let bytes = checker.result(name, launch, driver)?;
                Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
            };
            let (expected, got) = (text(reference, Driver::Lavapipe)?, text(ours, Driver::Embla)?);
            ensure!(
                !got.is_empty() && got == expected,
                "{got:?}, but the reference says {expected:?}"
            );
            Ok(format!("the reference's {got:?}"))
        });
    }

    /// The client writes frames of RGB bytes to [`RESULT`].
    pub(super) fn frames(&mut self, name: &str, launch: &Launch) {
        self.frames_like(name, launch, launch);
    }

    /// The same, where lavapipe runs `peer`.
    pub(super) fn frames_like(&mut self, name: &str, launch: &Launch, peer: &Launch) {
        self.record(name, |checker| {
            let frames = |launch, driver| {
                Picture::from_frames(checker.result(name, launch, driver)?.as_chunks().0.to_vec())
            };
            let (reference, ours) =
                (frames(peer, Driver::Lavapipe)?, frames(launch, Driver::Embla)?);
            checker.compare(name, ours, &reference)
        });
    }

    /// The client saves a picture as this TGA file in its home folder, and then prints `ready`.
    pub(super) fn targa(&mut self, name: &str, launch: &Launch, file: &str, ready: &str) {
        self.record(name, |checker| {
            let picture = |driver| {
                let mut client = checker.launcher.start(name, launch, driver)?;
                client.until(|client| Ok(client.log()?.contains(ready)))?;
                client.check_driver()?;
                Picture::from_targa(&client.read(file)?)
            };
            let (reference, ours) = (picture(Driver::Lavapipe)?, picture(Driver::Embla)?);
            checker.compare(name, ours, &reference)
        });
    }

    /// The client's window comes to rest, some time after the client has printed `ready`.
    pub(super) fn window(&mut self, name: &str, launch: &Launch, ready: &str) {
        self.window_like(name, launch, launch, ready);
    }

    /// The same, where lavapipe runs `peer`.
    pub(super) fn window_like(&mut self, name: &str, launch: &Launch, peer: &Launch, ready: &str) {
        self.record(name, |checker| {
            let reference =
                checker.watch((name, peer, Driver::Lavapipe), ready, |_, age| age > SETTLED)?;
            let ours = checker.watch((name, launch, Driver::Embla), ready, |picture, age| {
                age > STUCK || age > SETTLED / 4 && picture.difference(&reference) < MOST_DIFFERENT
            })?;
            checker.compare(name, ours, &reference)
        });
    }

    /// The client's window goes round the same frames. One of ours must be among lavapipe's.
    pub(super) fn animation(&mut self, name: &str, launch: &Launch) {
        self.record(name, |checker| {
            let ours = checker.watch((name, launch, Driver::Embla), "", |_, _| true)?;
            checker.find_frame(name, ours, launch)
        });
    }

    /// The same, where `shoot` runs clients in its own way and gives our frame.
    pub(super) fn screenshot(
        &mut self,
        name: &str,
        shoot: impl FnOnce(&Launcher) -> Result<Picture>,
        peer: &Launch,
    ) {
        self.record(name, |checker| checker.find_frame(name, shoot(&checker.launcher)?, peer));
    }

    /// The client prints a line for each of its tests to [`RESULT`]. Those that end in `success` on
    /// lavapipe must here too.
    pub(super) fn successes(&mut self, name: &str, launch: &Launch, success: &str) {
        self.record(name, |checker| {
            let passed = |driver| -> Result<Vec<String>> {
                let text = String::from_utf8(checker.result(name, launch, driver)?)?;
                Ok(text.lines().filter_map(|it| it.strip_suffix(success)).map(Into::into).collect())
            };
            let (expected, got) = (passed(Driver::Lavapipe)?, passed(Driver::Embla)?);
            ensure!(!expected.is_empty(), "nothing succeeds on lavapipe");
            let failed = Vec::from_iter(expected.iter().filter(|test| !got.contains(test)));
            ensure!(failed.is_empty(), "these succeed only on lavapipe: {failed:#?}");
            Ok(format!("all {} that succeed on lavapipe", expected.len()))
        });
    }

    /// The client draws a scene again and again. Cutting its passes must add few submits.
    pub(super) fn submits(&mut self, name: &str, launch: &Launch) {
        self.record(name, |checker| {
            let switches = env::var("EMBLA_DEBUG").unwrap_or_default() + ",wholepass";
            let uncut = launch.clone().env("EMBLA_DEBUG", switches);
            let least = submits::settled(&checker.launcher, &format!("{name}.wholepass"), &uncut)?;
            let ours = submits::settled(&checker.launcher, name, launch)?;
            let verdict = format!("{ours:.1} submits a frame, and {least:.1} with `wholepass`");
            ensure!(ours <= MOST_SUBMITS * least, verdict);
            Ok(verdict)
        });
    }

    fn record(&mut self, name: &str, check: impl FnOnce(&mut Self) -> Result<String>) {
        self.names.push(name.to_owned());
        match check(self) {
            Ok(verdict) => println!("pass  {name:32} {verdict}"),
            Err(error) => {
                println!("FAIL  {name:32} {error:#}");
                self.failures.push(name.to_owned());
            }
        }
    }

    fn result(&self, name: &str, launch: &Launch, driver: Driver) -> Result<Vec<u8>> {
        self.launcher.start(name, launch, driver)?.finish()?.read(RESULT)
    }

    /// The first whole picture that `accept` takes, given how long the screen has shown it.
    fn watch(
        &self,
        (name, launch, driver): (&str, &Launch, Driver),
        ready: &str,
        accept: impl Fn(&Picture, Duration) -> bool,
    ) -> Result<Picture> {
        let screen = Screen::with_dpi([WIDTH, HEIGHT], launch.dpi)?;
        let launch = launch.clone().env("DISPLAY", &screen.server.display);
        let mut client = self.launcher.start(name, &launch, driver)?;
        let look = || screen.picture().map(|it| it.without_caption(launch.caption_rows));
        let (mut shown, mut since) = (look()?, Instant::now());
        loop {
            thread::sleep(POLL);
            ensure!(!client.has_ended()?, client.blame("closed its window"));
            let picture = look()?;
            if picture != shown || !client.log()?.contains(ready) {
                (shown, since) = (picture, Instant::now());
            }
            if !shown.is_black() && accept(&shown, since.elapsed()) && look()? == shown {
                client.check_driver()?;
                return Ok(shown);
            }
        }
    }

    fn find_frame(&mut self, name: &str, ours: Picture, peer: &Launch) -> Result<String> {
        ours.save(&self.launcher.output.join(format!("{name}.png")))?;
        let is_same = |picture: &Picture, _| picture.difference(&ours) < SAME_FRAME;
        let reference = self.watch((name, peer, Driver::Lavapipe), "", is_same)?;
        self.compare(name, ours, &reference)
    }

    fn compare(&mut self, name: &str, ours: Picture, reference: &Picture) -> Result<String> {
        ours.save(&self.launcher.output.join(format!("{name}.png")))?;
        reference.save(&self.launcher.output.join(format!("{name}.reference.png")))?;
        ensure!(!reference.is_black(), "the reference's picture is black");
        let difference = ours.difference(reference);
        let verdict = format!("{difference:.2}% of the pixels differ from the reference's");
        ensure!(difference < MOST_DIFFERENT, verdict);
        self.pictures.insert(name.to_owned(), ours);
        Ok(verdict)
    }
}
