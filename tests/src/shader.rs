//! SPIR-V, from Khronos's own tools.

use std::fs;
use std::io::Cursor;
use std::process::Command;

/// A vertex shader that covers the viewport with three vertices, and passes `uv` from 0 to 1.
pub const FULL_SCREEN: &str = "#version 450
    layout(location = 0) out vec2 uv;
    void main() {
        uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
        gl_Position = vec4(uv * 2.0 - 1.0, 0.0, 1.0);
    }";

/// Compiles GLSL for Vulkan 1.0. The stage is named as glslang does, such as `vert`.
pub fn glsl(stage: &str, source: &str) -> Vec<u32> {
    tool(&["glslangValidator", "-V", "-S", stage], source.as_bytes())
}

/// Assembles SPIR-V text, for a target such as `vulkan1.0` or `spv1.4`.
pub fn assemble(target: &str, source: &str) -> Vec<u32> {
    tool(&["spirv-as", "--target-env", target], source.as_bytes())
}

/// The module after `spirv-opt -O`.
pub fn optimized(spirv: &[u32]) -> Vec<u32> {
    tool(&["spirv-opt", "-O"], bytemuck::cast_slice(spirv))
}

/// Runs a command that turns one file into a module, named by `-o`.
pub fn tool(command: &[&str], input: &[u8]) -> Vec<u32> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("input"), input).unwrap();
    let output = Command::new(command[0])
        .args(&command[1..])
        .args(["input", "-o", "output.spv"])
        .current_dir(&folder)
        .output()
        .unwrap_or_else(|error| panic!("cannot start {}: {error}", command[0]));
    let messages = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&messages));
    words(&fs::read(folder.path().join("output.spv")).unwrap())
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    ash::util::read_spv(&mut Cursor::new(bytes)).unwrap()
}
