//! `VK_KHR_pipeline_executable_properties`. Everything is always there, whatever a pipeline's
//! flags ask to capture.

use std::cell::Cell;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{Executable, Representation};

use super::Device;
use crate::ffi::{In, InOut, OutArray};

/// `$slot` with the name and description of `$item`.
macro_rules! named {
    ($slot:expr, $item:expr) => {
        ($slot.name($item.name).and_then(|slot| slot.description($item.description)))
            .expect("our own texts are short")
    };
}

pub(crate) fn get_properties(
    _: &Device,
    info: In<vk::PipelineInfoKHR>,
    count: InOut<u32>,
    out: OutArray<vk::PipelineExecutablePropertiesKHR>,
) -> VkResult<()> {
    let executables = info.pipeline().executables();
    out.enumerate_into(count, &executables, |slot, executable| {
        *slot = named!(slot, executable)
            .stages(executable.stage)
            .subgroup_size(executable.subgroup_size);
    })
}

pub(crate) fn get_statistics(
    _: &Device,
    info: In<vk::PipelineExecutableInfoKHR>,
    count: InOut<u32>,
    out: OutArray<vk::PipelineExecutableStatisticKHR>,
) -> VkResult<()> {
    out.enumerate_into(count, &chosen(info).statistics(), |slot, statistic| {
        *slot = named!(slot, statistic)
            .format(vk::PipelineExecutableStatisticFormatKHR::UINT64)
            .value(vk::PipelineExecutableStatisticValueKHR { u64: statistic.value.into() });
    })
}

pub(crate) fn get_representations(
    _: &Device,
    info: In<vk::PipelineExecutableInfoKHR>,
    count: InOut<u32>,
    out: OutArray<vk::PipelineExecutableInternalRepresentationKHR>,
) -> VkResult<()> {
    let outcome = Cell::new(Ok(()));
    out.enumerate_into(count, &chosen(info).representations(), |slot, representation| {
        let Representation { is_text, data, .. } = representation;
        *slot = named!(slot, representation).is_text(*is_text);
        if slot.p_data.is_null() {
            slot.data_size = data.len();
            return;
        }
        let mut fitting = data[..data.len().min(slot.data_size)].to_vec();
        if let (true, Some(last)) = (is_text, fitting.last_mut()) {
            *last = 0;
        }
        // SAFETY: a `pData` that is not null has `dataSize` bytes, and `fitting` is no longer.
        unsafe { slot.p_data.cast::<u8>().copy_from(fitting.as_ptr(), fitting.len()) };
        slot.data_size = fitting.len();
        if fitting.len() < data.len() {
            outcome.set(Err(vk::Result::INCOMPLETE));
        }
    })?;
    outcome.get()
}

fn chosen<'a>(info: In<'a, vk::PipelineExecutableInfoKHR<'a>>) -> Executable<'a> {
    info.pipeline().executables().swap_remove(info.executable_index as usize)
}
