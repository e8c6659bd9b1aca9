//! Passes: the application's, with the resolves that the tile buffer cannot do, and the driver's own.

use std::sync::Arc;

use super::resolve::take_resolves;
use crate::list::{Attachment, Command, Load, Pass, PassCommand, PassDesc, Recorder, Rectangle};
use crate::resource::{ImageView, Rect};

impl Recorder {
    pub(crate) fn begin_pass(&mut self, pass: PassDesc) {
        self.end_pass();
        self.open_pass(pass);
    }

    pub(crate) fn end_pass(&mut self) {
        let options = self.library().device().options;
        let Some(pass) = self.pass_mut() else { return };
        let resolves = take_resolves(pass, &options);
        self.attempt(Self::average_raw_samples);
        self.close_pass();
        resolves.inspect(|resolves| self.resolve_attachments(resolves));
    }

    /// A pass over every layer of one colour target, which draws only rectangles.
    pub(super) fn color_pass(
        &mut self,
        view: Arc<ImageView>,
        area: Rect,
        load: Load<[u32; 4]>,
        rectangles: impl IntoIterator<Item = Rectangle>,
    ) {
        let layers = view.layers.len() as u32;
        let mut desc = PassDesc { area: area.into(), layers, ..Default::default() };
        desc.colors[0] = Some(Attachment::stored(view, load));
        let commands =
            rectangles.into_iter().map(|it| PassCommand::Rectangle(Box::new(it))).collect();
        self.push(Command::Pass(Box::new(Pass { desc, commands })));
    }
}
