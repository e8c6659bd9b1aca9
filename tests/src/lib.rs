//! Vulkan programs that reach Embla through the Khronos loader.
