//! Draws as an engine makes them, apart from the API: lit meshes whose uniforms lie in buffers.

use std::ops::Range;

use anyhow::Result;
use embla_tests::Picture;

use crate::draws::{self, DRAWS_IN_A_FRAME};
use crate::frames::shaders::{self, MESH, SUNLIT, SURFACE, TEXTURED};
use crate::frames::uniforms::{self, Near, Object, object_offset};
use crate::frames::{Geometry, kinds};

/// How many meshes, or buffers of uniforms, take turns. Mesa remembers 64 ranges of indices.
pub(crate) const TURNS: usize = 32;

/// What happens before each indexed draw. Vertices and indices are not mapped, unless it says so.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    /// The object's block lies in another buffer.
    UniformBuffer,
    /// It lies further on in one buffer.
    Offset,
    /// Another vertex buffer and index buffer are bound.
    Mesh,
    /// The same in memory that stays mapped, which OpenGL ES leaves to its driver.
    MappedMesh,
    /// Another mesh is drawn from buffers that all share.
    Range,
    /// The offset, the mesh and the texture all change.
    Object,
}

const CHANGES: [(Change, &str); 6] = [
    (Change::UniformBuffer, "new uniform buffer"),
    (Change::Offset, "new dynamic offset"),
    (Change::Mesh, "new mesh"),
    (Change::MappedMesh, "new mapped mesh"),
    (Change::Range, "new range of indices"),
    (Change::Object, "new offset, mesh and texture"),
];

pub(crate) trait Painter {
    /// Clears, draws so many times, and submits.
    fn frame(&self, change: Change, draws: usize) -> Result<()>;

    fn picture(&self) -> Result<Picture>;
}

/// Counts the instructions of each kind of frame.
pub(crate) fn measure(painter: &impl Painter) {
    for (change, name) in CHANGES {
        let frame = || painter.frame(change, DRAWS_IN_A_FRAME as usize).expect("a frame failed");
        draws::count(name, frame);
    }
}

/// No job runs while instructions are counted, and OpenGL ES reports no errors, so only this shows
/// that both do the same work.
pub(crate) fn compare(ours: &impl Painter, theirs: &impl Painter) -> Result<()> {
    for (change, name) in CHANGES {
        eprintln!("Drawing with a {name}");
        ours.frame(change, 2 * TURNS)?;
        theirs.frame(change, 2 * TURNS)?;
        ours.picture()?.assert_resembles(&theirs.picture()?);
    }
    Ok(())
}

/// The vertex and the fragment shader.
pub(crate) fn shaders() -> [String; 2] {
    [shaders::vertex(MESH), shaders::fragment(&[TEXTURED, SURFACE, SUNLIT])]
}

/// Adds a sphere of 300 to 768 indices, and gives their range.
pub(crate) fn add_mesh(geometry: &mut Geometry, nth: usize) -> Range<u32> {
    geometry.sphere([10, 12, 14, 16][nth % 4])
}

/// The buffers of one mesh.
pub(crate) fn mesh(nth: usize) -> Geometry {
    let mut geometry = Geometry::default();
    add_mesh(&mut geometry, nth);
    geometry
}

pub(crate) fn object(nth: usize) -> Object {
    let [x, z] = [nth % 8, nth / 8 % 8].map(|step| 1.5 * (step as f32 - 3.5));
    uniforms::object([x, 0.0, z], 1.5, kinds::tint(nth as u32))
}

/// The scene's block, and one for each draw of a frame.
pub(crate) fn uniforms(near: Near) -> Vec<u8> {
    let objects: Vec<_> = (0..DRAWS_IN_A_FRAME as usize).map(object).collect();
    let mut bytes = vec![0; object_offset(objects.len())];
    uniforms::write(&objects, 0, near, &mut bytes);
    bytes
}
