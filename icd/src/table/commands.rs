//! Every entry point: its level, what brings it, its declaration and our function.

use std::marker::PhantomData;
use std::mem::transmute;
use std::sync::Arc;

use ash::vk;
use embla_driver::api::Extension::*;
use embla_driver::{api, pipe};

use super::Gate::{Core, Extended, Promoted};
use super::{Command, Function, Level};
use crate::entry::*;
use crate::ffi::call::wrap;

/// Forgets a function's type, as `vkGet*ProcAddr` must.
macro_rules! erase {
    ($function:expr) => {
        // SAFETY: it stays a function pointer, which the caller casts back before calling.
        unsafe { transmute::<*const (), Function>($function as *const ()) }
    };
}

macro_rules! commands {
    (
        exported { $($name:literal => $export:path,)* }
        $($level:ident, $gate:expr => { $($declared:ident => $function:expr,)* })*
    ) => {
        pub(super) static COMMANDS: &[Command] = &[
            $(Command { level: Level::Global, gate: Core(0), name: $name, function: erase!($export) },)*
            $($(Command {
                level: Level::$level,
                gate: $gate,
                name: stringify!($declared).split_at("PFN_".len()).1,
                function: erase!(wrap($function, PhantomData::<vk::$declared>)),
            },)*)*
        ];
    };
}

commands! {
    exported {
        "vkGetInstanceProcAddr" => crate::get_instance_proc_addr,
        "vk_icdGetPhysicalDeviceProcAddr" => crate::get_physical_device_proc_addr,
        "vk_icdNegotiateLoaderICDInterfaceVersion" => crate::negotiate_interface,
    }

    Global, Core(0) => {
        PFN_vkCreateInstance => instance::create,
        PFN_vkEnumerateInstanceExtensionProperties => instance::enumerate_extensions,
        PFN_vkEnumerateInstanceLayerProperties => instance::enumerate_layers,
    }
    Instance, Core(0) => {
        PFN_vkDestroyInstance => instance::destroy,
        PFN_vkEnumeratePhysicalDevices => instance::enumerate_physical_devices,
    }
    PhysicalDevice, Core(0) => {
        PFN_vkCreateDevice => device::create,
        PFN_vkEnumerateDeviceExtensionProperties => physical_device::enumerate_extensions,
        PFN_vkEnumerateDeviceLayerProperties => physical_device::enumerate_layers,
        PFN_vkGetPhysicalDeviceFeatures => features::get,
        PFN_vkGetPhysicalDeviceFormatProperties => physical_device::get_format,
        PFN_vkGetPhysicalDeviceImageFormatProperties => physical_device::get_image_format,
        PFN_vkGetPhysicalDeviceMemoryProperties => physical_device::get_memory,
        PFN_vkGetPhysicalDeviceProperties => properties::get,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties => physical_device::get_queue_families,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties => absent::get_sparse_format,
    }
    Device, Core(0) => {
        PFN_vkDestroyDevice => device::destroy,
        PFN_vkDeviceWaitIdle => device::wait_idle,
        PFN_vkGetDeviceProcAddr => device::get_proc_addr,
        PFN_vkGetDeviceQueue => device::get_queue,
        PFN_vkQueueSubmit => queue::submit,
        PFN_vkQueueWaitIdle => queue::wait_idle,

        PFN_vkAllocateMemory => memory::allocate,
        PFN_vkFreeMemory => destroy::<api::DeviceMemory>,
        PFN_vkMapMemory => memory::map,
        PFN_vkUnmapMemory => memory::unmap,
        PFN_vkFlushMappedMemoryRanges => memory::synchronize_ranges,
        PFN_vkInvalidateMappedMemoryRanges => memory::synchronize_ranges,
        PFN_vkGetDeviceMemoryCommitment => memory::get_commitment,

        PFN_vkCreateBuffer => buffer::create,
        PFN_vkDestroyBuffer => destroy::<api::Buffer>,
        PFN_vkGetBufferMemoryRequirements => buffer::get_requirements,
        PFN_vkBindBufferMemory => buffer::bind,
        PFN_vkCreateBufferView => buffer::create_view,
        PFN_vkDestroyBufferView => destroy::<pipe::BufferView>,

        PFN_vkCreateImage => image::create,
        PFN_vkDestroyImage => destroy::<api::Image>,
        PFN_vkGetImageMemoryRequirements => image::get_requirements,
        PFN_vkGetImageSubresourceLayout => image::get_subresource_layout,
        PFN_vkBindImageMemory => image::bind,
        PFN_vkCreateImageView => image::create_view,
        PFN_vkDestroyImageView => destroy::<api::ImageView>,
        PFN_vkCreateSampler => image::create_sampler,
        PFN_vkDestroySampler => destroy::<pipe::Sampler>,

        PFN_vkCreateFence => sync::create_fence,
        PFN_vkDestroyFence => destroy::<api::Fence>,
        PFN_vkResetFences => sync::reset_fences,
        PFN_vkGetFenceStatus => sync::get_fence_status,
        PFN_vkWaitForFences => sync::wait_for_fences,
        PFN_vkCreateSemaphore => sync::create_semaphore,
        PFN_vkDestroySemaphore => destroy::<api::Semaphore>,
        PFN_vkCreateEvent => sync::create_event,
        PFN_vkDestroyEvent => destroy::<api::Event>,
        PFN_vkGetEventStatus => sync::get_event_status,
        PFN_vkSetEvent => sync::set_event,
        PFN_vkResetEvent => sync::reset_event,
        PFN_vkCmdSetEvent => sync::cmd_set_event,
        PFN_vkCmdResetEvent => sync::cmd_reset_event,
        PFN_vkCmdWaitEvents => sync::cmd_wait_events,
        PFN_vkCmdPipelineBarrier => sync::cmd_pipeline_barrier,

        PFN_vkCreateQueryPool => query::create_pool,
        PFN_vkDestroyQueryPool => destroy::<api::QueryPool>,
        PFN_vkGetQueryPoolResults => query::get_results,
        PFN_vkCmdBeginQuery => query::cmd_begin,
        PFN_vkCmdEndQuery => query::cmd_end,
        PFN_vkCmdResetQueryPool => query::cmd_reset,
        PFN_vkCmdCopyQueryPoolResults => query::cmd_copy_results,

        PFN_vkCreateDescriptorSetLayout => descriptor::create_layout,
        PFN_vkDestroyDescriptorSetLayout => destroy::<Arc<pipe::SetLayout>>,
        PFN_vkCreateDescriptorPool => descriptor::create_pool,
        PFN_vkDestroyDescriptorPool => destroy::<descriptor::Pool>,
        PFN_vkResetDescriptorPool => descriptor::reset_pool,
        PFN_vkAllocateDescriptorSets => descriptor::allocate_sets,
        PFN_vkFreeDescriptorSets => descriptor::free_sets,
        PFN_vkUpdateDescriptorSets => descriptor::update_sets,
        PFN_vkCmdBindDescriptorSets => descriptor::cmd_bind_sets,
        PFN_vkCmdPushConstants => descriptor::cmd_push_constants,

        PFN_vkCreateShaderModule => pipeline::create_shader_module,
        PFN_vkDestroyShaderModule => destroy::<api::ShaderModule>,
        PFN_vkCreatePipelineLayout => pipeline::create_layout,
        PFN_vkDestroyPipelineLayout => destroy::<api::PipelineLayout>,
        PFN_vkCreatePipelineCache => pipeline::create_cache,
        PFN_vkDestroyPipelineCache => destroy::<api::PipelineCache>,
        PFN_vkGetPipelineCacheData => pipeline::get_cache_data,
        PFN_vkMergePipelineCaches => pipeline::merge_caches,
        PFN_vkCreateComputePipelines => pipeline::create_compute,
        PFN_vkCreateGraphicsPipelines => pipeline::create_graphics,
        PFN_vkDestroyPipeline => destroy::<api::Pipeline>,
        PFN_vkCmdBindPipeline => pipeline::cmd_bind,

        PFN_vkCreateRenderPass => render_pass::create,
        PFN_vkDestroyRenderPass => destroy::<Arc<api::RenderPass>>,
        PFN_vkGetRenderAreaGranularity => render_pass::get_granularity,
        PFN_vkCreateFramebuffer => render_pass::create_framebuffer,
        PFN_vkDestroyFramebuffer => destroy::<api::Framebuffer>,
        PFN_vkCmdBeginRenderPass => render_pass::cmd_begin,
        PFN_vkCmdNextSubpass => render_pass::cmd_next_subpass,
        PFN_vkCmdEndRenderPass => render_pass::cmd_end,

        PFN_vkCreateCommandPool => command_buffer::create_pool,
        PFN_vkDestroyCommandPool => destroy::<command_buffer::Pool>,
        PFN_vkResetCommandPool => command_buffer::reset_pool,
        PFN_vkAllocateCommandBuffers => command_buffer::allocate,
        PFN_vkFreeCommandBuffers => command_buffer::free,
        PFN_vkBeginCommandBuffer => command_buffer::begin,
        PFN_vkEndCommandBuffer => command_buffer::end,
        PFN_vkResetCommandBuffer => command_buffer::reset,
        PFN_vkCmdExecuteCommands => command_buffer::cmd_execute,

        PFN_vkCmdSetViewport => state::set_viewport,
        PFN_vkCmdSetScissor => state::set_scissor,
        PFN_vkCmdSetLineWidth => state::set_line_width,
        PFN_vkCmdSetDepthBias => state::set_depth_bias,
        PFN_vkCmdSetBlendConstants => state::set_blend_constants,
        PFN_vkCmdSetStencilCompareMask => state::set_stencil_compare_mask,
        PFN_vkCmdSetStencilWriteMask => state::set_stencil_write_mask,
        PFN_vkCmdSetStencilReference => state::set_stencil_reference,

        PFN_vkCmdBindIndexBuffer => draw::bind_index_buffer,
        PFN_vkCmdBindVertexBuffers => draw::bind_vertex_buffers,
        PFN_vkCmdDraw => draw::draw,
        PFN_vkCmdDrawIndexed => draw::draw_indexed,
        PFN_vkCmdDrawIndirect => draw::draw_indirect::<false>,
        PFN_vkCmdDrawIndexedIndirect => draw::draw_indirect::<true>,
        PFN_vkCmdDispatch => draw::dispatch,
        PFN_vkCmdDispatchIndirect => draw::dispatch_indirect,

        PFN_vkCmdCopyBuffer => transfer::copy_buffer,
        PFN_vkCmdCopyImage => transfer::copy_image,
        PFN_vkCmdBlitImage => transfer::blit_image,
        PFN_vkCmdCopyBufferToImage => transfer::copy_buffer_to_image,
        PFN_vkCmdCopyImageToBuffer => transfer::copy_image_to_buffer,
        PFN_vkCmdResolveImage => transfer::resolve_image,
        PFN_vkCmdUpdateBuffer => transfer::update_buffer,
        PFN_vkCmdFillBuffer => transfer::fill_buffer,
        PFN_vkCmdClearColorImage => transfer::clear_color_image,
        PFN_vkCmdClearDepthStencilImage => transfer::clear_depth_stencil_image,
        PFN_vkCmdClearAttachments => transfer::clear_attachments,

        PFN_vkGetImageSparseMemoryRequirements => absent::get_sparse_requirements,
        PFN_vkQueueBindSparse => absent::bind_sparse,
        PFN_vkCmdSetDepthBounds => absent::set_depth_bounds,
        PFN_vkCmdWriteTimestamp => absent::write_timestamp,
    }

    PhysicalDevice, Promoted(1, GetPhysicalDeviceProperties2) => {
        PFN_vkGetPhysicalDeviceFeatures2 => features::get2,
        PFN_vkGetPhysicalDeviceFormatProperties2 => physical_device::get_format2,
        PFN_vkGetPhysicalDeviceImageFormatProperties2 => physical_device::get_image_format2,
        PFN_vkGetPhysicalDeviceMemoryProperties2 => physical_device::get_memory2,
        PFN_vkGetPhysicalDeviceProperties2 => properties::get2,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties2 => physical_device::get_queue_families2,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties2 => absent::get_sparse_format2,
    }
    Device, Promoted(1, Maintenance1) => {
        PFN_vkTrimCommandPool => command_buffer::trim_pool,
    }

    Instance, Extended(Surface) => {
        PFN_vkDestroySurfaceKHR => surface::destroy,
    }
    PhysicalDevice, Extended(Surface) => {
        PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR => surface::get_capabilities,
        PFN_vkGetPhysicalDeviceSurfaceFormatsKHR => surface::get_formats,
        PFN_vkGetPhysicalDeviceSurfacePresentModesKHR => surface::get_present_modes,
        PFN_vkGetPhysicalDeviceSurfaceSupportKHR => surface::get_support,
    }
    Instance, Extended(HeadlessSurface) => {
        PFN_vkCreateHeadlessSurfaceEXT => surface::create_headless,
    }
    Instance, Extended(XcbSurface) => {
        PFN_vkCreateXcbSurfaceKHR => surface::create_xcb,
    }
    PhysicalDevice, Extended(XcbSurface) => {
        PFN_vkGetPhysicalDeviceXcbPresentationSupportKHR => surface::get_xcb_support,
    }
    Instance, Extended(XlibSurface) => {
        PFN_vkCreateXlibSurfaceKHR => surface::create_xlib,
    }
    PhysicalDevice, Extended(XlibSurface) => {
        PFN_vkGetPhysicalDeviceXlibPresentationSupportKHR => surface::get_xlib_support,
    }
    Device, Extended(Swapchain) => {
        PFN_vkCreateSwapchainKHR => swapchain::create,
        PFN_vkDestroySwapchainKHR => destroy::<swapchain::Swapchain>,
        PFN_vkGetSwapchainImagesKHR => swapchain::get_images,
        PFN_vkAcquireNextImageKHR => swapchain::acquire,
        PFN_vkQueuePresentKHR => swapchain::present,
    }
}
