//! The parts of Vulkan that are newer than `ash`. Source: the registry, `vk.xml`.

/// `VK_KHR_compute_shader_derivatives`. Its features are the `NV` extension's structure.
pub mod compute_shader_derivatives {
    use std::ffi::{CStr, c_void};

    use ash::vk;

    pub const NAME: &CStr = c"VK_KHR_compute_shader_derivatives";
    pub const SPEC_VERSION: u32 = 1;

    #[repr(C)]
    pub struct Properties {
        pub s_type: vk::StructureType,
        pub p_next: *mut c_void,
        pub mesh_and_task_shader_derivatives: vk::Bool32,
    }

    // SAFETY: the layout and the tag are the registry's.
    unsafe impl vk::TaggedStructure for Properties {
        const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw(1_000_511_000);
    }
}
