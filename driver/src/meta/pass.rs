//! Passes, with the loads, clears and resolves that the tile buffer cannot do itself.

use super::clear::clear_rect;
use super::load::load_tiles;
use super::resolve::take_resolves;
use crate::pipe::{Painter, PassDesc, Recorder};

impl Recorder {
    pub(crate) fn begin_pass(&mut self, pass: PassDesc) {
        self.end_pass();
        self.open_pass(pass, Painter { load_tiles, clear_rect });
    }

    pub(crate) fn end_pass(&mut self) {
        let fallbacks = self.device().fallbacks();
        let resolves = self.pass_mut().and_then(|pass| take_resolves(pass, fallbacks));
        self.close_pass();
        resolves.inspect(|resolves| self.resolve_attachments(resolves));
    }
}
