//! A chain's `wl_buffer`s: the images themselves, or shared memory that they are copied to.

use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, OnceLock};

use drm::buffer::{DrmFourcc, DrmModifier};
use embla_winsys::{Deadline, DmaBuf, Mapping};
use wayland_client::backend::ObjectData;
use wayland_client::protocol::wl_buffer::WlBuffer;
use wayland_client::protocol::wl_shm;
use wayland_client::protocol::wl_shm_pool::{self, WlShmPool};
use wayland_client::{Proxy, WEnum};
use wayland_protocols::wp::linux_dmabuf::zv1::client::zwp_linux_buffer_params_v1::{
    Event, Flags, ZwpLinuxBufferParamsV1 as Params,
};
use wayland_protocols::wp::linux_dmabuf::zv1::client::zwp_linux_dmabuf_v1::Request;

use super::link::{Link, listener, parent_listener};
use super::lost;
use crate::images::Images;
use crate::ledger::Ledger;
use crate::{Result, lock};

pub(super) struct Buffers {
    images: Images,
    ledger: Arc<Ledger>,
    proxies: Vec<WlBuffer>,
    /// Empty if the compositor has the images themselves.
    copies: Vec<Mutex<Mapping>>,
}

impl Buffers {
    pub(super) fn new(
        link: &Link,
        images: &Images,
        blends_alpha: bool,
        ledger: &Arc<Ledger>,
    ) -> Result<(Self, Vec<DmaBuf>)> {
        let (images, ledger) = (images.clone(), Arc::clone(ledger));
        let mut buffers = Self { images, ledger, proxies: Vec::new(), copies: Vec::new() };
        let (drm_format, shm_format) = match blends_alpha {
            true => (DrmFourcc::Argb8888, wl_shm::Format::Argb8888),
            false => (DrmFourcc::Xrgb8888, wl_shm::Format::Xrgb8888),
        };
        if let Some(dma_bufs) = buffers.share(link, drm_format as u32)? {
            log::info!("the compositor takes frames without a copy");
            return Ok((buffers, dma_bufs));
        }
        log::info!("frames are copied to the compositor through shared memory");
        buffers.create_copies(link, shm_format)?;
        Ok((buffers, Vec::new()))
    }

    /// The buffer that shows an image, with its contents.
    pub(super) fn prepare(&self, image: usize) -> Result<&WlBuffer> {
        if let Some(copy) = self.copies.get(image) {
            self.images.copy(image, &mut lock(copy))?;
        }
        Ok(&self.proxies[image])
    }

    /// Offers the images as dma-bufs, and gives those if the compositor takes them all.
    fn share(&mut self, link: &Link, format: u32) -> Result<Option<Vec<DmaBuf>>> {
        // Mesa's `panfrost_resource_from_handle` takes a buffer without a modifier for linear.
        let modifiers = [DrmModifier::Linear, DrmModifier::Invalid].map(u64::from);
        let modifier = modifiers.into_iter().find(|&modifier| link.takes(format, modifier));
        let Some((factory, modifier)) = link.dma_buf.as_ref().zip(modifier) else {
            return Ok(None);
        };
        let Some(dma_bufs) = self.images.export() else { return Ok(None) };
        let layout = self.images.layout;
        for (image, DmaBuf(file)) in dma_bufs.iter().enumerate() {
            let answer = Arc::new(OnceLock::new());
            let slot = Arc::clone(&answer);
            let on_event = move |event| match event {
                Event::Created { buffer } => _ = slot.set(Some(buffer)),
                _ => _ = slot.set(None),
            };
            let data = parent_listener::<Params>(on_event, self.on_release(image));
            let params: Params =
                factory.send_constructor(Request::CreateParams {}, data).map_err(lost)?;
            params.add(file.as_fd(), 0, 0, layout.stride, (modifier >> 32) as u32, modifier as u32);
            // A refusal of `create_immed` could end the application's connection.
            params.create(
                layout.size.width as i32,
                layout.size.height as i32,
                format,
                Flags::empty(),
            );
            let answered = link.wait(Deadline::NEVER, || answer.get().is_some());
            params.destroy();
            answered?;
            let Some(buffer) = answer.wait() else {
                log::info!("the compositor refuses a dma-buf");
                self.destroy_proxies();
                return Ok(None);
            };
            self.proxies.push(buffer.clone());
        }
        Ok(Some(dma_bufs))
    }

    /// Every compositor has both of our formats.
    fn create_copies(&mut self, link: &Link, format: wl_shm::Format) -> Result<()> {
        let shm = link.shm.as_ref().ok_or_else(|| lost("the compositor has no wl_shm"))?;
        let layout = self.images.layout;
        for image in 0..self.images.buffers.len() {
            let (memory, file) = self.images.shared_memory()?;
            let request =
                wl_shm::Request::CreatePool { fd: file.as_fd(), size: memory.size() as i32 };
            let pool: WlShmPool =
                shm.send_constructor(request, listener::<WlShmPool>(drop)).map_err(lost)?;
            let request = wl_shm_pool::Request::CreateBuffer {
                offset: 0,
                width: layout.size.width as i32,
                height: layout.size.height as i32,
                stride: layout.row_bytes() as i32,
                format: WEnum::Value(format),
            };
            self.proxies
                .push(pool.send_constructor(request, self.on_release(image)).map_err(lost)?);
            self.copies.push(Mutex::new(memory));
            pool.destroy();
        }
        // Unless the compositor keeps up, chains that come and go would overfill the socket.
        link.round_trip()
    }

    fn on_release(&self, image: usize) -> Arc<dyn ObjectData> {
        let ledger = Arc::clone(&self.ledger);
        listener::<WlBuffer>(move |_| ledger.release(image))
    }

    /// The protocol allows this for a buffer in use, as long as its contents then stay as they are.
    fn destroy_proxies(&mut self) {
        self.proxies.drain(..).for_each(|buffer| buffer.destroy());
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        self.destroy_proxies();
    }
}
