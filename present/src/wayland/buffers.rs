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
use crate::supply::{Agreed, Supply};
use crate::{Result, lock};

pub(super) struct Buffers {
    ledger: Arc<Ledger>,
    proxies: Vec<WlBuffer>,
    /// The images and their copies, unless the compositor has the images themselves.
    copies: Option<(Images, Vec<Mutex<Mapping>>)>,
}

impl Buffers {
    pub(super) fn new(
        link: &Link,
        supply: &Supply<'_>,
        ledger: &Arc<Ledger>,
    ) -> Result<(Self, Agreed)> {
        let mut buffers = Self { ledger: Arc::clone(ledger), proxies: Vec::new(), copies: None };
        let (format, shm_format) = match supply.desc.blends_alpha {
            true => (DrmFourcc::Argb8888 as u32, wl_shm::Format::Argb8888),
            false => (DrmFourcc::Xrgb8888 as u32, wl_shm::Format::Xrgb8888),
        };
        let lists = |modifier| link.takes(format, modifier);
        let agreed = supply.offer(lists, |images| buffers.share(link, images, format))?;
        if agreed.dma_bufs.is_empty() {
            log::info!("frames are copied to the compositor through shared memory");
            buffers.create_copies(link, &agreed.images, shm_format)?;
        } else {
            log::info!("the compositor takes frames without a copy");
        }
        Ok((buffers, agreed))
    }

    /// The buffer that shows an image, with its contents.
    pub(super) fn prepare(&self, image: usize) -> Result<&WlBuffer> {
        if let Some((images, copies)) = &self.copies {
            images.copy(image, &mut lock(&copies[image]))?;
        }
        Ok(&self.proxies[image])
    }

    /// Offers the images as dma-bufs, and gives those if the compositor takes them all.
    fn share(&mut self, link: &Link, images: &Images, format: u32) -> Result<Option<Vec<DmaBuf>>> {
        let layout = images.layout;
        // Mesa's `panfrost_resource_from_handle` takes a buffer without a modifier for linear.
        let implicit = layout.is_linear().then_some(DrmModifier::Invalid.into());
        let mut modifiers = [layout.modifier].into_iter().chain(implicit);
        let modifier = modifiers.find(|&modifier| link.takes(format, modifier));
        let Some((factory, modifier)) = link.dma_buf.as_ref().zip(modifier) else {
            return Ok(None);
        };
        let Some(dma_bufs) = images.export() else { return Ok(None) };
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
                log::info!("the compositor refuses a dma-buf with the modifier {modifier:#x}");
                self.destroy_proxies();
                return Ok(None);
            };
            self.proxies.push(buffer.clone());
        }
        Ok(Some(dma_bufs))
    }

    /// Every compositor has both of our formats.
    fn create_copies(
        &mut self,
        link: &Link,
        images: &Images,
        format: wl_shm::Format,
    ) -> Result<()> {
        let shm = link.shm.as_ref().ok_or_else(|| lost("the compositor has no wl_shm"))?;
        let (layout, mut copies) = (images.layout, Vec::new());
        for image in 0..images.buffers.len() {
            let (memory, file) = images.shared_memory()?;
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
            copies.push(Mutex::new(memory));
            pool.destroy();
        }
        self.copies = Some((images.clone(), copies));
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
