//! How many chains a client submits for a frame. The model lists the chains, and the X server says
//! when a frame has been shown.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use super::launch::{Driver, Launch, Launcher};
use super::screen::Screen;

pub(super) const SIZE: [usize; 2] = [1280, 720];
/// Two frames with fewer primitives are taken for a loading screen.
const SCENE_PRIMITIVES: u64 = 3000;
/// In these frames a client still loads and compiles, and Embla learns what its work costs.
const FIRST_FRAMES: usize = 6;
const COUNTED_FRAMES: usize = 8;
const MOST_FRAMES: usize = 200;
const TIME_LIMIT: Duration = Duration::from_secs(1800);
/// The next frame's first chains may run in this time, and be counted one frame early.
const POLL: Duration = Duration::from_millis(2);

/// What ran between two updates of the screen.
#[derive(Clone, Copy)]
struct Frame {
    submits: usize,
    primitives: u64,
}

/// The submits of a frame once they have settled. Saves the last picture.
pub(super) fn settled(launcher: &Launcher, name: &str, launch: &Launch) -> Result<f64> {
    let (screen, file) = (Screen::start(SIZE)?, NamedTempFile::new()?);
    let updates = screen.updates()?;
    let mut launch = launch.clone().env("DISPLAY", &screen.server.display);
    // A chip counts nothing. The launcher's choice of model outranks this one.
    launch = launch.env("EMBLA_SIM", "t860").env("EMBLA_SIM_COUNTERS", file.path());
    launch.time_limit = TIME_LIMIT;
    let mut client = launcher.start(name, &launch, Driver::Embla)?;
    let (mut counters, mut frames) = (BufReader::new(File::open(&file)?), Vec::new());
    let submits = loop {
        while !updates.take_one()? {
            ensure!(!client.has_ended()?, client.blame("closed its window"));
            thread::sleep(POLL);
        }
        let chains: Vec<_> = (&mut counters).lines().collect::<Result<_, _>>()?;
        let primitives = chains.iter().filter_map(|chain| primitives(chain)).sum();
        frames.push(Frame { submits: chains.len(), primitives });
        if let Some(submits) = mean_once_settled(&frames) {
            break submits;
        }
        ensure!(frames.len() < MOST_FRAMES, client.blame("never came to its scene"));
    };
    eprintln!("{name} settles at {submits:.1} submits a frame");
    client.check_driver()?;
    let picture = screen.picture()?;
    picture.save(&launcher.output.join(format!("{name}.png")))?;
    ensure!(!picture.is_black(), client.blame("shows a black picture"));
    Ok(submits)
}

fn primitives(chain: &str) -> Option<u64> {
    chain.split(' ').find_map(|count| count.strip_prefix("primitives="))?.parse().ok()
}

/// The mean of the last frames' submits, if the scene has been shown for long enough.
fn mean_once_settled(frames: &[Frame]) -> Option<f64> {
    let last = frames.last_chunk::<{ FIRST_FRAMES + COUNTED_FRAMES }>()?;
    // Frames are judged in pairs, since a frame's chains may be counted with its neighbour.
    let is_scene = |[a, b]: &[Frame; 2]| a.primitives + b.primitives >= SCENE_PRIMITIVES;
    let submits: usize = last[FIRST_FRAMES..].iter().map(|frame| frame.submits).sum();
    last.array_windows().all(is_scene).then_some(submits as f64 / COUNTED_FRAMES as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loading_screens_and_first_frames_are_not_counted() {
        let frames = |count, submits, primitives| vec![Frame { submits, primitives }; count];
        let loading = [frames(1, 4000, 90_000), frames(20, 4, 360)].concat();
        assert_eq!(mean_once_settled(&loading[..FIRST_FRAMES + COUNTED_FRAMES]), None);
        let scene = [loading, frames(FIRST_FRAMES, 100, 9000), frames(COUNTED_FRAMES, 14, 9000)];
        assert_eq!(mean_once_settled(&scene[..2].concat()), None);
        assert_eq!(mean_once_settled(&scene.concat()), Some(14.0));
    }
}
