//! Embla's Vulkan installable client driver.
