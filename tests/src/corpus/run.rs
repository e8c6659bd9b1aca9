//! A workload in Vulkan.

use ash::vk;

use super::{Data, Filter, Input, Launch, Outcome, SIZE, Sheet, Texture, Workload};
use crate::{
    Bindings, Buffer, Commands, Creation, Gpu, GraphicsDesc, Image, ImageUsage, Load, Pass,
    Pipeline, Resource,
};

/// A workload whose resources have been made.
pub struct Prepared<'a> {
    gpu: &'a Gpu,
    workload: &'a Workload,
    pub bindings: Bindings,
    stores: Vec<Store<'a>>,
    /// What a draw draws on.
    target: Option<(Image, Pass)>,
    vertices: Option<Buffer<'a>>,
}

enum Store<'a> {
    Buffer(Buffer<'a>),
    Image(Image),
}

impl Workload {
    pub fn prepare<'a>(&'a self, gpu: &'a Gpu) -> Prepared<'a> {
        let mut stores = Vec::new();
        let resource = |data: &Data| match data {
            Data::Uniform(words) => Resource::Uniform(gpu.uniform_buffer(words)),
            Data::Texture(texture, filter) => Resource::Texture(
                upload(gpu, texture, ImageUsage::SAMPLED).view,
                sampler(gpu, *filter),
            ),
            Data::Storage(words) => {
                let buffer = gpu.storage_buffer(words);
                stores.push(Store::Buffer(buffer));
                Resource::Storage(buffer)
            }
            Data::Image(texture) => {
                let image = upload(gpu, texture, ImageUsage::STORAGE | ImageUsage::TRANSFER_SRC);
                stores.push(Store::Image(image));
                Resource::StorageImage(image.view)
            }
        };
        let bindings = gpu.bindings(&self.data.iter().map(resource).collect::<Vec<_>>());
        let (mut target, mut vertices) = (None, None);
        if let Launch::Draw(sheet) = self.launch {
            let image = gpu.image(
                super::data::square(SIZE)
                    .with(ImageUsage::COLOR_ATTACHMENT | ImageUsage::TRANSFER_SRC),
            );
            target = Some((image, gpu.pass(&[(&image, Load::Color([0.0; 4]))])));
            vertices = (!sheet.inputs.is_empty()).then(|| gpu.vertex_buffer(&sheet.vertices()));
        }
        Prepared { gpu, workload: self, bindings, stores, target, vertices }
    }

    /// Runs once, with a module for each stage.
    pub fn run(&self, gpu: &Gpu, spirv: &[Vec<u32>]) -> Outcome {
        let prepared = self.prepare(gpu);
        let pipeline = prepared.pipeline(spirv, Creation::default());
        gpu.run(|commands| prepared.record(commands, &pipeline));
        prepared.outcome()
    }
}

impl Prepared<'_> {
    pub fn pipeline(&self, spirv: &[Vec<u32>], creation: Creation) -> Pipeline {
        match &self.target {
            Some((_, pass)) => self.pipeline_for(
                pass,
                GraphicsDesc { creation, ..GraphicsDesc::new(&spirv[0], &spirv[1]) },
            ),
            None => self.gpu.compute_pipeline_with(&spirv[0], self.bindings, creation),
        }
    }

    /// A pipeline that reads the sheet, for any pass.
    pub fn pipeline_for(&self, pass: &Pass, desc: GraphicsDesc<'_>) -> Pipeline {
        let attribute = |(input, location): (&Input, u32)| {
            let format = match input {
                Input::Floats(_) => vk::Format::R32G32B32A32_SFLOAT,
                Input::Words(_) => vk::Format::R32G32B32A32_UINT,
            };
            let offset = 16 * location;
            vk::VertexInputAttributeDescription { location, binding: 0, format, offset }
        };
        let attributes: Vec<_> = self.sheet().inputs.iter().zip(0..).map(attribute).collect();
        let buffer =
            [vk::VertexInputBindingDescription::default().stride(16 * attributes.len() as u32)];
        let vertex_buffers = if attributes.is_empty() { &[][..] } else { &buffer };
        let desc = GraphicsDesc { vertex_buffers, attributes: &attributes, ..desc };
        self.gpu.graphics_pipeline(pass, self.bindings, desc)
    }

    pub fn record(&self, commands: &Commands<'_>, pipeline: &Pipeline) {
        match &self.target {
            Some((_, pass)) => commands.render(pass, || self.launch(commands, pipeline)),
            None => self.launch(commands, pipeline),
        }
    }

    /// Binds everything, then dispatches, or draws in the pass that is open.
    pub fn launch(&self, commands: &Commands<'_>, pipeline: &Pipeline) {
        commands.bind(pipeline);
        if !self.workload.push.is_empty() {
            commands.push(pipeline, &self.workload.push);
        }
        self.vertices.inspect(|&vertices| commands.bind_vertices(0, vertices));
        match self.workload.launch {
            Launch::Draw(sheet) => commands.draw(sheet.vertex_count()),
            Launch::Dispatch { groups, .. } => commands.dispatch(groups),
        }
    }

    pub fn outcome(&self) -> Outcome {
        let read = |store: &Store<'_>| match store {
            Store::Buffer(buffer) => buffer.read(),
            Store::Image(image) => self.gpu.download(image, 0),
        };
        match &self.target {
            Some((image, _)) => Outcome::Picture(self.gpu.picture(image)),
            None => Outcome::Storage(self.stores.iter().map(read).collect()),
        }
    }

    fn sheet(&self) -> Sheet {
        match self.workload.launch {
            Launch::Draw(sheet) => sheet,
            Launch::Dispatch { .. } => panic!("{} draws nothing", self.workload.name),
        }
    }
}

fn upload(gpu: &Gpu, texture: &Texture, usage: ImageUsage) -> Image {
    let image = gpu.image(texture.desc.with(usage | ImageUsage::TRANSFER_DST));
    texture.levels.iter().zip(0..).for_each(|(texels, level)| gpu.upload(&image, level, texels));
    image
}

fn sampler(gpu: &Gpu, filter: Filter) -> vk::Sampler {
    let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    let nearest = vk::SamplerCreateInfo::default()
        .address_mode_u(edge)
        .address_mode_v(edge)
        .address_mode_w(edge)
        .max_lod(vk::LOD_CLAMP_NONE);
    let smooth = nearest
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR);
    gpu.sampler(&match filter {
        Filter::Nearest => nearest,
        Filter::Trilinear => smooth,
        Filter::Less => smooth.compare_enable(true).compare_op(vk::CompareOp::LESS),
    })
}
