//! One piece of work changes a number in a buffer or an image, and another reports what it finds.

use embla_tests::Resource::{self, Storage, StorageImage, Texture, Uniform};
use embla_tests::{
    Access, Buffer, BufferUsage, Commands, Gpu, Image, ImageDesc, ImageUsage, Load, vk,
};

use super::work::{Work, launch};

pub(super) const OLD: u32 = 2;
pub(super) const NEW: u32 = 5;
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Buffer,
    /// A buffer that shaders reach by its address.
    Pointer,
    Image,
}

/// What touches the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Agent {
    Transfer,
    Compute,
    Vertex,
    Fragment,
    /// Only writes, to an image.
    Attachment,
    /// These only read, from a buffer.
    Uniforms,
    Attribute,
    Index,
    IndirectDraw,
    IndirectDispatch,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Route {
    pub place: Place,
    pub writer: Agent,
    pub reader: Agent,
}

impl Route {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        use Agent::*;
        const ANYWHERE: [Agent; 4] = [Transfer, Compute, Vertex, Fragment];
        let routes = |place, writers: &[Agent], readers: &[Agent]| {
            let (writers, readers) = ([&ANYWHERE, writers].concat(), [&ANYWHERE, readers].concat());
            let from = move |writer| {
                readers.clone().into_iter().map(move |reader| Self { place, writer, reader })
            };
            Vec::from_iter(writers.into_iter().flat_map(from))
        };
        let fixed = [Uniforms, Attribute, Index, IndirectDraw, IndirectDispatch];
        let mut pointers = routes(Place::Pointer, &[], &[Index, IndirectDraw, IndirectDispatch]);
        pointers.retain(|it| it.writer != Transfer || ANYWHERE[1..].contains(&it.reader));
        [routes(Place::Buffer, &[], &fixed), pointers, routes(Place::Image, &[Attachment], &[])]
            .into_iter()
            .flatten()
    }

    /// The writer's access, and the usages that it needs.
    pub(super) fn writing(self) -> (Access, BufferUsage, ImageUsage) {
        let store = |access| (access, BufferUsage::STORAGE_BUFFER, ImageUsage::STORAGE);
        match self.writer {
            Agent::Compute => store(Access::COMPUTE_WRITE),
            Agent::Vertex => store(Access::VERTEX_WRITE),
            Agent::Fragment => store(Access::FRAGMENT_WRITE),
            Agent::Attachment => {
                (Access::COLOR_ATTACHMENT, BufferUsage::empty(), ImageUsage::COLOR_ATTACHMENT)
            }
            _ => (Access::TRANSFER_WRITE, BufferUsage::TRANSFER_DST, ImageUsage::TRANSFER_DST),
        }
    }

    pub(super) fn reading(self) -> (Access, BufferUsage, ImageUsage) {
        let load = |access| (access, BufferUsage::STORAGE_BUFFER, ImageUsage::SAMPLED);
        let fixed = |access, usage| (access, usage, ImageUsage::empty());
        match self.reader {
            Agent::Compute => load(Access::COMPUTE_READ),
            Agent::Vertex => load(Access::VERTEX_READ),
            Agent::Fragment => load(Access::FRAGMENT_READ),
            Agent::Uniforms => {
                let access = Access { mask: vk::AccessFlags::UNIFORM_READ, ..Access::VERTEX_READ };
                fixed(access, BufferUsage::UNIFORM_BUFFER)
            }
            Agent::Attribute => fixed(Access::ATTRIBUTE_READ, BufferUsage::VERTEX_BUFFER),
            Agent::Index => fixed(Access::INDEX_READ, BufferUsage::INDEX_BUFFER),
            Agent::IndirectDraw | Agent::IndirectDispatch => {
                fixed(Access::INDIRECT_READ, BufferUsage::INDIRECT_BUFFER)
            }
            _ => (Access::TRANSFER_READ, BufferUsage::TRANSFER_SRC, ImageUsage::TRANSFER_SRC),
        }
    }
}

#[derive(Clone, Copy)]
enum Number<'a> {
    /// The first word. With the others it is the arguments of a draw or a dispatch.
    Buffer(Buffer<'a>),
    Image(Image),
}

pub(super) struct Relay<'a> {
    gpu: &'a Gpu,
    route: Route,
    number: Number<'a>,
    report: Buffer<'a>,
}

impl<'a> Relay<'a> {
    /// The number starts as [`OLD`].
    pub(super) fn new(gpu: &'a Gpu, route: Route) -> Self {
        let (writing, reading) = (route.writing(), route.reading());
        let buffer =
            |usage| Number::Buffer(gpu.buffer(usage | writing.1 | reading.1, &[OLD, 1, 1, 0]));
        let number = match route.place {
            Place::Buffer => buffer(BufferUsage::empty()),
            Place::Pointer => buffer(BufferUsage::SHADER_DEVICE_ADDRESS),
            Place::Image => {
                let usage = writing.2 | reading.2 | ImageUsage::TRANSFER_DST;
                let image = gpu.image(ImageDesc::plain(vk::Format::R32_UINT, 1, 1).with(usage));
                gpu.upload(&image, 0, &[OLD]);
                Number::Image(image)
            }
        };
        let report = match route.reader {
            Agent::Transfer => gpu.destination_buffer(&[0_u32]),
            _ => gpu.storage_buffer(&[0_u32]),
        };
        Self { gpu, route, number, report }
    }

    /// What the reader found.
    pub(super) fn report(&self) -> u32 {
        self.report.read()[0]
    }

    /// The declarations that come first in each shader.
    fn preamble(&self) -> &'static str {
        match self.route.place {
            Place::Pointer => {
                "#extension GL_EXT_buffer_reference : require
                #define number pointer.value
                layout(buffer_reference) buffer Number { uint value; };"
            }
            _ => "",
        }
    }

    /// How a shader reaches the number in `buffer`, which is by `declaration` unless by a pointer.
    fn reach(&self, buffer: Buffer<'a>, declaration: &'a str) -> (Resource<'a>, &'a str) {
        match self.route.place {
            Place::Pointer => {
                let address = self.gpu.uniform_buffer(&[self.gpu.address(buffer)]);
                (Uniform(address), "uniform Address { Number pointer; }")
            }
            _ => (Storage(buffer), declaration),
        }
    }

    /// Makes the number [`NEW`].
    pub(super) fn write(&self, c: &Commands) {
        let (resource, declaration, store) = match (self.route.writer, self.number) {
            (Agent::Transfer, Number::Buffer(buffer)) => {
                return unsafe { c.device.cmd_fill_buffer(c.raw, buffer.raw, 0, 4, NEW) };
            }
            (Agent::Transfer, Number::Image(image)) => {
                let (color, range) =
                    (vk::ClearColorValue { uint32: [NEW; 4] }, [image.desc.range()]);
                return unsafe {
                    c.device.cmd_clear_color_image(c.raw, image.raw, GENERAL, &color, &range)
                };
            }
            (Agent::Attachment, Number::Image(image)) => {
                return c.render(&self.gpu.pass(&[(&image, Load::Bits([NEW; 4]))]), || {});
            }
            (_, Number::Buffer(buffer)) => {
                let (resource, declaration) = self.reach(buffer, "buffer Number { uint number; }");
                (resource, declaration, format!("number = {NEW}u"))
            }
            (_, Number::Image(image)) => (
                StorageImage(image.view),
                "layout(r32ui) uniform uimage2D number",
                format!("imageStore(number, ivec2(0), uvec4({NEW}))"),
            ),
        };
        let declarations = format!("{} layout(binding = 0) {declaration};", self.preamble());
        let work = Work { declarations, ..Work::default() };
        let work = match self.route.writer {
            Agent::Compute => Work { compute: Some(store), ..work },
            Agent::Vertex => Work { vertex: store, ..work },
            _ => Work { fragment: store, ..work },
        };
        launch(self.gpu, c, &work, &[resource], || match self.route.writer {
            Agent::Compute => c.dispatch([1; 3]),
            _ => c.draw(1),
        });
    }

    pub(super) fn read(&self, c: &Commands) {
        let (reader, report) = (self.route.reader, self.report.raw);
        let (buffer, image) = match self.number {
            Number::Buffer(buffer) => (Some(buffer), None),
            Number::Image(image) => (None, Some(image)),
        };
        let raw = buffer.map_or(vk::Buffer::null(), |buffer| buffer.raw);
        let (resource, declaration, value) = match (reader, image) {
            (Agent::Transfer, None) => {
                let region = [vk::BufferCopy::default().size(4)];
                return unsafe { c.device.cmd_copy_buffer(c.raw, raw, report, &region) };
            }
            (Agent::Transfer, Some(Image { raw, desc, .. })) => {
                let region = [desc.copy_region(0)];
                return unsafe {
                    c.device.cmd_copy_image_to_buffer(c.raw, raw, GENERAL, report, &region)
                };
            }
            (_, Some(image)) => (
                Some(Texture(image.view, self.gpu.sampler(&Default::default()))),
                "uniform usampler2D number",
                "texelFetch(number, ivec2(0), 0).x",
            ),
            (Agent::Uniforms, _) => {
                (buffer.map(Uniform), "uniform Number { uint number; }", "number")
            }
            (Agent::Attribute, _) => (None, "", "fetched"),
            (Agent::Index, _) => (None, "", "gl_VertexIndex"),
            (Agent::IndirectDraw | Agent::IndirectDispatch, _) => (None, "", "1u"),
            _ => {
                let (resource, declaration) =
                    self.reach(buffer.unwrap(), "readonly buffer Number { uint number; }");
                (Some(resource), declaration, "number")
            }
        };
        let mut declarations =
            self.preamble().to_owned() + "layout(binding = 0) buffer Report { uint report; };";
        declarations.extend(resource.map(|_| format!("layout(binding = 1) {declaration};")));
        let (add, work) =
            (|it| format!("atomicAdd(report, {it})"), Work { declarations, ..Work::default() });
        let work = match reader {
            Agent::Compute | Agent::IndirectDispatch => Work { compute: Some(add(value)), ..work },
            Agent::Fragment => Work { fragment: add(value), ..work },
            _ => Work { vertex: format!("passed = {value}"), fragment: add("passed"), ..work },
        };
        let resources = Vec::from_iter([Storage(self.report)].into_iter().chain(resource));
        launch(self.gpu, c, &work, &resources, || unsafe {
            match reader {
                Agent::Compute => c.dispatch([1; 3]),
                Agent::IndirectDispatch => c.device.cmd_dispatch_indirect(c.raw, raw, 0),
                Agent::IndirectDraw => c.device.cmd_draw_indirect(c.raw, raw, 0, 1, 0),
                Agent::Index => {
                    c.device.cmd_bind_index_buffer(c.raw, raw, 0, vk::IndexType::UINT32);
                    c.device.cmd_draw_indexed(c.raw, 1, 1, 0, 0, 0);
                }
                Agent::Attribute => {
                    c.device.cmd_bind_vertex_buffers(c.raw, 0, &[raw], &[0]);
                    c.draw(1);
                }
                _ => c.draw(1),
            }
        });
    }
}
