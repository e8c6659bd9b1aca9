//! What a device has compiled, and can use again.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

use super::builtin::Kernel;
use super::builtin::rectangle::RectangleKey;
use super::cache::Digest;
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
