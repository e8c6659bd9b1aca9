//! Graphics state, and shaders compiled for it with the descriptors that they need, packed once.

mod blend;
pub(crate) mod builtin;
mod cache;
mod code;
mod compute;
mod front;
mod library;
mod module;
mod options;
mod pipeline;
mod program;
mod save;
mod stage;
mod state;
mod tile_map;
mod variant;

pub use cache::{Lookup, ShaderCache};
pub(crate) use code::MachineCode;
pub use compute::{ComputeDesc, ComputeProgram};
pub(crate) use front::{Front, FrontStage};
pub use library::Library;
pub use module::{ShaderModule, ShaderSource};
pub(crate) use pipeline::{GraphicsDesc, GraphicsPipeline};
pub(crate) use program::{GraphicsProgram, VaryingBuffers};
pub(crate) use stage::{Access, Input, Stage, StageId, Uniform};
pub(crate) use state::{Dirty, ViewportTransform, corners};
pub use state::{GraphicsState, Multisample, State, VertexAttribute};
pub use tile_map::TileMap;
pub(crate) use variant::{Shaded, Variant};
