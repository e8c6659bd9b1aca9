//! The two sides of a barrier.

use std::ops::BitOr;

use ash::vk::{AccessFlags as Mask, PipelineStageFlags as Stage};

/// Some stages, and what they do to memory.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub stages: Stage,
    pub mask: Mask,
}

impl Access {
    pub const TRANSFER_READ: Self = Self::new(Stage::TRANSFER, Mask::TRANSFER_READ);
    pub const TRANSFER_WRITE: Self = Self::new(Stage::TRANSFER, Mask::TRANSFER_WRITE);
    pub const COMPUTE_READ: Self = Self::new(Stage::COMPUTE_SHADER, Mask::SHADER_READ);
    pub const COMPUTE_WRITE: Self = Self::new(Stage::COMPUTE_SHADER, Mask::SHADER_WRITE);
    pub const INDIRECT_READ: Self = Self::new(Stage::DRAW_INDIRECT, Mask::INDIRECT_COMMAND_READ);
    pub const INDEX_READ: Self = Self::new(Stage::VERTEX_INPUT, Mask::INDEX_READ);
    pub const ATTRIBUTE_READ: Self = Self::new(Stage::VERTEX_INPUT, Mask::VERTEX_ATTRIBUTE_READ);
    pub const VERTEX_READ: Self = Self::new(Stage::VERTEX_SHADER, Mask::SHADER_READ);
    pub const VERTEX_WRITE: Self = Self::new(Stage::VERTEX_SHADER, Mask::SHADER_WRITE);
    pub const FRAGMENT_READ: Self = Self::new(Stage::FRAGMENT_SHADER, Mask::SHADER_READ);
    pub const FRAGMENT_WRITE: Self = Self::new(Stage::FRAGMENT_SHADER, Mask::SHADER_WRITE);
    pub const NONE: Self = Self::new(Stage::BOTTOM_OF_PIPE, Mask::empty());
    pub const ANY_WRITE: Self = Self::new(Stage::ALL_COMMANDS, Mask::MEMORY_WRITE);
    pub const HOST_READ: Self = Self::new(Stage::HOST, Mask::HOST_READ);
    pub const COLOR_ATTACHMENT: Self =
        Self::new(Stage::COLOR_ATTACHMENT_OUTPUT, Mask::COLOR_ATTACHMENT_READ)
            .and(Self::new(Stage::COLOR_ATTACHMENT_OUTPUT, Mask::COLOR_ATTACHMENT_WRITE));
    pub const DEPTH_STENCIL_ATTACHMENT: Self =
        Self::new(Stage::EARLY_FRAGMENT_TESTS, Mask::DEPTH_STENCIL_ATTACHMENT_READ)
            .and(Self::new(Stage::LATE_FRAGMENT_TESTS, Mask::DEPTH_STENCIL_ATTACHMENT_WRITE));
    pub const ATTACHMENTS: Self = Self::COLOR_ATTACHMENT.and(Self::DEPTH_STENCIL_ATTACHMENT);

    pub const fn new(stages: Stage, mask: Mask) -> Self {
        Self { stages, mask }
    }

    /// The same stages, for a dependency of execution alone.
    pub const fn execution(self) -> Self {
        Self::new(self.stages, Mask::empty())
    }

    const fn and(self, other: Self) -> Self {
        Self {
            stages: Stage::from_raw(self.stages.as_raw() | other.stages.as_raw()),
            mask: Mask::from_raw(self.mask.as_raw() | other.mask.as_raw()),
        }
    }
}

impl BitOr for Access {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.and(other)
    }
}
