//! A pipeline's compiled shaders, through `VK_KHR_pipeline_executable_properties`.

use std::collections::BTreeMap;
use std::ffi::{CStr, FromBytesUntilNulError};

use ash::khr::pipeline_executable_properties as extension;
use ash::vk;

use crate::{Config, Creation, Gpu, Pipeline};

/// The maps go by name.
pub struct Executable {
    pub stages: vk::ShaderStageFlags,
    pub statistics: BTreeMap<String, u64>,
    pub representations: BTreeMap<String, Vec<u8>>,
}

impl Creation {
    /// For a pipeline that [`Gpu::executables`] will be asked about.
    pub fn inspected() -> Self {
        use vk::PipelineCreateFlags as Flags;
        let flags = Flags::CAPTURE_STATISTICS_KHR | Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        Self { flags, ..Self::default() }
    }
}

impl Gpu {
    /// With the extension, in place of those that `config` names.
    pub fn inspecting(config: Config) -> Self {
        let mut feature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        let device_extensions = &[extension::NAME];
        let config = Config { api_version: vk::API_VERSION_1_1, device_extensions, ..config };
        Self::with_features(config, |info| info.push_next(&mut feature))
    }

    pub fn executables(&self, pipeline: &Pipeline) -> Vec<Executable> {
        let tools = extension::Device::new(&self.instance, &self.device);
        let info = vk::PipelineInfoKHR::default().pipeline(pipeline.raw);
        let all = unsafe { tools.get_pipeline_executable_properties(&info) }.unwrap();
        let executable = |(properties, index): (vk::PipelineExecutablePropertiesKHR, u32)| {
            let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline.raw);
            let info = info.executable_index(index);
            let statistics = unsafe { tools.get_pipeline_executable_statistics(&info) }.unwrap();
            let statistics =
                statistics.iter().map(|it| (text(it.name_as_c_str()), unsafe { it.value.u64 }));
            Executable {
                stages: properties.stages,
                statistics: statistics.collect(),
                representations: representations(&tools, &info),
            }
        };
        all.into_iter().zip(0..).map(executable).collect()
    }
}

fn representations(
    tools: &extension::Device,
    info: &vk::PipelineExecutableInfoKHR,
) -> BTreeMap<String, Vec<u8>> {
    let mut slots =
        unsafe { tools.get_pipeline_executable_internal_representations(info) }.unwrap();
    let mut data: Vec<_> = slots.iter().map(|slot| vec![0_u8; slot.data_size]).collect();
    slots.iter_mut().zip(&mut data).for_each(|(slot, data)| slot.p_data = data.as_mut_ptr().cast());
    let get = tools.fp().get_pipeline_executable_internal_representations_khr;
    let outcome =
        unsafe { get(tools.device(), info, &mut (slots.len() as u32), slots.as_mut_ptr()) };
    assert_eq!(outcome, vk::Result::SUCCESS);
    slots.iter().map(|slot| text(slot.name_as_c_str())).zip(data).collect()
}

fn text(name: Result<&CStr, FromBytesUntilNulError>) -> String {
    name.unwrap().to_string_lossy().into_owned()
}
