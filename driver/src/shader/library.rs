//! What a device has compiled, and can use again.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

use super::builtin::Kernel;
use super::builtin::rectangle::RectangleKey;
use super::cache::{Digest, Lookup};
use super::compute::ComputeProgram;
use super::module::{Role, Shader, ShaderSource};
use super::options::builtin_options;
use super::pipeline::GraphicsPipeline;
use crate::error::Result;
use crate::lock;
use crate::resource::Device;

pub struct Library {
    device: Arc<Device>,
    /// The shaders that live pipelines hold.
    shaders: Mutex<HashMap<Digest, Weak<Shader>>>,
    /// The pipelines that an anisotropic sampler would change, until the device has one.
    isotropic: Mutex<Option<Vec<Weak<GraphicsPipeline>>>>,
    /// The driver's own programs, each compiled when it is first needed.
    kernels: Builtins<Kernel, ComputeProgram>,
    rectangles: Builtins<RectangleKey, GraphicsPipeline>,
}

type Builtins<K, P> = Mutex<HashMap<K, Arc<P>>>;

impl Library {
    pub fn new(device: &Arc<Device>) -> Arc<Self> {
        Arc::new(Self {
            device: Arc::clone(device),
            shaders: Mutex::default(),
            isotropic: Mutex::new(Some(Vec::new())),
            kernels: Mutex::default(),
            rectangles: Mutex::default(),
        })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    pub(crate) fn shader(&self, source: ShaderSource, role: Role) -> Arc<Shader> {
        let digest = source.digest(role);
        let mut shaders = lock(&self.shaders);
        if let Some(shader) = shaders.get(&digest).and_then(Weak::upgrade) {
            return shader;
        }
        if shaders.len() == shaders.capacity() {
            shaders.retain(|_, shader| shader.strong_count() > 0);
            let live = shaders.len();
            shaders.reserve(live);
        }
        let shader = Arc::new(Shader::new(source, role, digest));
        shaders.insert(digest, Arc::downgrade(&shader));
        shader
    }

    /// Whether the device has an anisotropic sampler. If not, the first will remember `pipeline`.
    pub(super) fn expects_anisotropy(&self, pipeline: &Arc<GraphicsPipeline>) -> bool {
        let Some(waiting) = &mut *lock(&self.isotropic) else { return true };
        if waiting.len() == waiting.capacity() {
            waiting.retain(|pipeline| pipeline.strong_count() > 0);
            waiting.reserve(waiting.len());
        }
        waiting.push(Arc::downgrade(pipeline));
        false
    }

    /// Call for each anisotropic sampler. The first compiles what draws with it may need.
    pub(crate) fn foresee_anisotropy(&self) {
        let waiting = lock(&self.isotropic).take();
        for pipeline in waiting.iter().flatten().filter_map(Weak::upgrade) {
            let cache = pipeline.cache();
            // A draw that needs the variant tries again, and reports the failure.
            _ = pipeline.foresee(&self.device.pools, true, &mut Lookup::new(cache.as_ref(), false));
        }
    }

    pub(crate) fn kernel(&self, key: Kernel) -> Result<Arc<ComputeProgram>> {
        let Device { pools, .. } = &*self.device;
        builtin(&self.kernels, key, || key.compile(pools, &builtin_options(&self.device)))
    }

    pub(crate) fn rectangle(&self, key: RectangleKey) -> Result<Arc<GraphicsPipeline>> {
        let Device { pools, .. } = &*self.device;
        builtin(&self.rectangles, key, || key.compile(pools, &builtin_options(&self.device)))
    }
}

fn builtin<K: Hash + Eq, P>(
    builtins: &Builtins<K, P>,
    key: K,
    compile: impl FnOnce() -> Result<Arc<P>>,
) -> Result<Arc<P>> {
    if let Some(program) = lock(builtins).get(&key) {
        return Ok(Arc::clone(program));
    }
    let program = compile()?;
    Ok(Arc::clone(lock(builtins).entry(key).or_insert(program)))
}
