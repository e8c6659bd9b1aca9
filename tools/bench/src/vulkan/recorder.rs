//! One command buffer that is recorded anew for each frame of draws.

use anyhow::Result;
use embla_tests::{Commands, Gpu, Pass, vk};

pub(super) struct Recorder<'a> {
    gpu: &'a Gpu,
    pool: vk::CommandPool,
    pub(super) commands: Commands<'a>,
    fence: vk::Fence,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(gpu: &'a Gpu) -> Result<Self> {
        let device = &gpu.device;
        let created = unsafe { device.create_command_pool(&Default::default(), None) };
        let pool = gpu.own(created, ash::Device::destroy_command_pool);
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let raw = unsafe { device.allocate_command_buffers(&info) }?[0];
        Ok(Self { gpu, pool, commands: Commands { device, raw }, fence: gpu.fence() })
    }

    /// Records one pass, submits it and waits.
    pub(super) fn frame(&self, pass: &Pass, draw: impl FnOnce()) -> Result<()> {
        let Self { gpu, pool, commands: Commands { device, raw }, fence } = *self;
        unsafe {
            device.reset_command_pool(pool, Default::default())?;
            device.begin_command_buffer(raw, &Default::default())?;
            self.commands.render(pass, draw);
            device.end_command_buffer(raw)?;
            let list = [raw];
            let submit = vk::SubmitInfo::default().command_buffers(&list);
            device.queue_submit(gpu.queue, &[submit], fence)?;
            gpu.wait(fence);
            Ok(device.reset_fences(&[fence])?)
        }
    }
}
