//! Displays driven through KMS. A Mali has none, so they belong to another DRM device.
//!
//! Whoever opens a card that has no master becomes its master and keeps all others from it, so a
//! card is open only while it is being listed or has a chain.
//!
//! Source: Linux 6.12, `include/uapi/drm/drm_mode.h`.

mod card;
mod planes;
mod presenter;

use std::ffi::{CStr, CString};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use drm::control::{self, Device as _, ModeFlags, ModeTypeFlags, connector};
use embla_winsys::{NODE_FOLDER, nodes_in};

use card::{Card, Screen};
pub(crate) use presenter::Presenter;

use crate::{Error, Size, lock};

/// A monitor on a connector. One that comes back with the same modes is the same display.
pub struct Display {
    path: PathBuf,
    connector: connector::Handle,
    name: CString,
    millimetres: Size,
    /// Never empty. The preferred one comes first.
    modes: Vec<Mode>,
    /// Only chains keep it.
    screen: Mutex<Weak<Screen>>,
    /// It has listed a modifier, and then failed to show a frame that had it.
    needs_linear: AtomicBool,
}

impl Display {
    /// The kernel's name for the connector, such as `HDMI-A-1`.
    pub fn name(&self) -> &CStr {
        &self.name
    }

    /// Zero if unknown.
    pub fn millimetres(&self) -> Size {
        self.millimetres
    }

    pub fn modes(&self) -> &[Mode] {
        &self.modes
    }

    fn new(card: &Card, info: &connector::Info) -> Option<Self> {
        let mut modes: Vec<_> = info.modes().iter().copied().map(Mode).collect();
        modes.sort_by_key(|Mode(mode)| !mode.mode_type().contains(ModeTypeFlags::PREFERRED));
        let (width, height) = info.size().unwrap_or_default();
        let name = format!("{}-{}", info.interface().as_str(), info.interface_id());
        (is_plugged_in(info) && !modes.is_empty()).then(|| Self {
            path: card.path.clone(),
            connector: info.handle(),
            name: CString::new(name).unwrap_or_default(),
            millimetres: Size { width, height },
            modes,
            screen: Mutex::default(),
            needs_linear: AtomicBool::new(false),
        })
    }

    fn is(&self, other: &Self) -> bool {
        (&self.path, self.connector, &self.modes) == (&other.path, other.connector, &other.modes)
    }
}

/// A composite output cannot tell, and says that its state is unknown.
fn is_plugged_in(info: &connector::Info) -> bool {
    info.state() != connector::State::Disconnected
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(control::Mode);

impl Mode {
    pub fn size(&self) -> Size {
        let (width, height) = self.0.size();
        Size { width: width.into(), height: height.into() }
    }

    /// Refreshes in a thousand seconds. The fields of an interlaced mode each count as one.
    pub fn millihertz(&self) -> u32 {
        let mode = &self.0;
        let twice_if = |flag| 1 + u64::from(mode.flags().contains(flag));
        let totals = [mode.hsync().2, mode.vsync().2, mode.vscan()].map(|it| u64::from(it.max(1)));
        let pixels = totals.iter().product::<u64>() * twice_if(ModeFlags::DBLSCAN);
        let rate = u64::from(mode.clock()) * 1_000_000 * twice_if(ModeFlags::INTERLACE);
        ((rate + pixels / 2) / pixels) as u32
    }
}

/// A display in one of its modes.
#[derive(Clone)]
pub struct Output {
    pub display: Arc<Display>,
    pub mode: Mode,
}

/// The displays seen so far, each of which keeps its place in the list.
#[derive(Default)]
pub struct Displays(Mutex<Vec<Arc<Display>>>);

impl Displays {
    /// Looks afresh, and gives those that are plugged in and that no other program controls.
    pub fn probe(&self) -> Vec<Arc<Display>> {
        let mut found = Vec::new();
        for path in nodes_in(NODE_FOLDER, "card").unwrap_or_default() {
            match Card::open(&path)
                .and_then(|card| displays_of(&card).map_err(failed("list connectors")))
            {
                Ok(displays) => found.extend(displays),
                Err(error) => log::info!("no display on {}: {error}", path.display()),
            }
        }
        let mut known = lock(&self.0);
        let remember = |display: Display| {
            let place = known.iter().position(|it| it.is(&display)).unwrap_or_else(|| {
                known.push(Arc::new(display));
                known.len() - 1
            });
            Arc::clone(&known[place])
        };
        found.into_iter().map(remember).collect()
    }

    pub fn known(&self) -> Vec<Arc<Display>> {
        lock(&self.0).clone()
    }
}

fn displays_of(card: &Card) -> io::Result<Vec<Display>> {
    // A connector may go away at any moment.
    let resources = card.node.resource_handles()?;
    let connectors = resources.connectors.iter().flat_map(|&it| card.node.get_connector(it, true));
    Ok(connectors.filter_map(|info| Display::new(card, &info)).collect())
}

fn failed<E: std::fmt::Display>(action: &'static str) -> impl Fn(E) -> Error {
    move |error| Error::Lost(format!("KMS: cannot {action}: {error}"))
}

#[cfg(test)]
mod tests {
    use drm_ffi::drm_mode_modeinfo;

    use super::*;

    /// The timings of CTA-861's video formats 16, 5 and 2.
    #[test]
    fn refresh_rates_follow_from_the_timings() {
        let rate = |clock, htotal, vtotal, flags: ModeFlags| {
            let flags = flags.bits();
            Mode(drm_mode_modeinfo { clock, htotal, vtotal, flags, ..Default::default() }.into())
                .millihertz()
        };
        assert_eq!(rate(148_500, 2200, 1125, ModeFlags::empty()), 60_000);
        assert_eq!(rate(74_250, 2200, 1125, ModeFlags::INTERLACE), 60_000);
        assert_eq!(rate(27_000, 858, 525, ModeFlags::empty()), 59_940);
    }
}
