//! Command buffers and their life cycle. Their commands are in the modules below.

mod bind;
mod draw;
mod feedback;
mod sync;
mod transfer;

use std::sync::Arc;

use ash::{prelude::VkResult, vk};

use super::{DescriptorSet, Device, PassInstance};
use crate::list::{CommandList, Recorder};
use crate::shader::Library;

struct Recording {
    recorder: Recorder,
    pass: Option<PassInstance>,
    /// The set that was last pushed, at each bind point.
    pushed: [Option<DescriptorSet>; 2],
    /// The first failure, which waits for the end.
    outcome: VkResult<()>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Initial,
    Recording(Box<Recording>),
    Executable(Arc<CommandList>),
}

pub struct CommandBuffer {
    library: Arc<Library>,
    is_secondary: bool,
    stage: Stage,
}

impl CommandBuffer {
    pub fn new(device: &Device, level: vk::CommandBufferLevel) -> Self {
        let is_secondary = level == vk::CommandBufferLevel::SECONDARY;
        Self { library: Arc::clone(&device.library), is_secondary, stage: Stage::Initial }
    }

    pub fn reset(&mut self) {
        self.stage = Stage::Initial;
    }

    /// Every list may be submitted again and be pending many times, so most flags mean nothing.
    pub fn begin(&mut self, flags: vk::CommandBufferUsageFlags) {
        let continues = flags.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
        let recorder = match self.is_secondary && continues {
            true => Recorder::continuing_pass(&self.library),
            false => Recorder::new(&self.library),
        };
        let recording = Recording { recorder, pass: None, pushed: [None, None], outcome: Ok(()) };
        self.stage = Stage::Recording(Box::new(recording));
    }

    pub fn end(&mut self) -> VkResult<()> {
        let Stage::Recording(recording) = std::mem::take(&mut self.stage) else {
            return Err(self.misuse("vkEndCommandBuffer on a command buffer that is not recording"));
        };
        let Recording { recorder, outcome, .. } = *recording;
        outcome?;
        self.stage = Stage::Executable(recorder.finish()?);
        Ok(())
    }

    /// Makes the recording end with `error`, unless something failed earlier.
    pub fn fail(&mut self, error: vk::Result) {
        if let Stage::Recording(recording) = &mut self.stage {
            recording.outcome = recording.outcome.and(Err(error));
        }
    }

    pub(super) fn list(&self) -> VkResult<&Arc<CommandList>> {
        match &self.stage {
            Stage::Executable(list) => Ok(list),
            _ => Err(self.misuse("a command buffer was used before it ended without error")),
        }
    }

    #[inline(always)]
    fn recording(&mut self) -> &mut Recording {
        if !matches!(self.stage, Stage::Recording(_)) {
            self.begin_by_mistake();
        }
        let Stage::Recording(recording) = &mut self.stage else { unreachable!("it has begun") };
        recording
    }

    /// Starts a recording that will fail, to take this command and those after it.
    #[cold]
    fn begin_by_mistake(&mut self) {
        let error = self.misuse("a command was recorded outside vkBeginCommandBuffer and its end");
        self.begin(vk::CommandBufferUsageFlags::empty());
        self.fail(error);
    }

    /// Programs lose track of their command buffers after a loss, which has been logged already.
    fn misuse(&self, what: &str) -> vk::Result {
        self.library.device().timeline.check().map_err(vk::Result::from).err().unwrap_or_else(
            || {
                log::error!("{what}");
                vk::Result::ERROR_UNKNOWN
            },
        )
    }

    #[inline(always)]
    fn recorder(&mut self) -> &mut Recorder {
        &mut self.recording().recorder
    }

    pub fn execute(&mut self, secondary: &Self) {
        match secondary.list() {
            Ok(list) => self.recorder().call(list),
            Err(error) => self.fail(error),
        }
    }
}
