"""Gives wgpu a computation or a frame.

Usage: work.py compute|reference|frame OUTPUT

`compute` saves a matrix product as 32-bit floats, `reference` saves NumPy's, and `frame` saves a
textured, depth-tested, multisampled picture as RGB bytes.
"""

import sys
from pathlib import Path

import numpy as np
import wgpu
from numpy.typing import NDArray
from wgpu.backends.wgpu_native.extras import set_instance_extras

ORDER = 48
WIDTH, HEIGHT = 320, 240
SAMPLES = 4
# Those of WebGPU, which a Rust program gets from `Limits::default()`. This package would otherwise
# ask for whatever the adapter has.
DEFAULT_LIMITS = {
    "max-texture-dimension-1d": 8192,
    "max-texture-dimension-2d": 8192,
    "max-texture-dimension-3d": 2048,
    "max-texture-array-layers": 256,
    "max-bind-groups": 4,
    "max-bindings-per-bind-group": 1000,
    "max-dynamic-uniform-buffers-per-pipeline-layout": 8,
    "max-dynamic-storage-buffers-per-pipeline-layout": 4,
    "max-sampled-textures-per-shader-stage": 16,
    "max-samplers-per-shader-stage": 16,
    "max-storage-buffers-per-shader-stage": 8,
    "max-storage-textures-per-shader-stage": 4,
    "max-uniform-buffers-per-shader-stage": 12,
    "max-uniform-buffer-binding-size": 64 << 10,
    "max-storage-buffer-binding-size": 128 << 20,
    "max-buffer-size": 256 << 20,
    "max-vertex-buffers": 8,
    "max-vertex-attributes": 16,
    "max-vertex-buffer-array-stride": 2048,
    "max-inter-stage-shader-variables": 16,
    "max-color-attachments": 8,
    "max-color-attachment-bytes-per-sample": 32,
    "max-compute-workgroup-storage-size": 16 << 10,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroup-size-y": 256,
    "max-compute-workgroup-size-z": 64,
    "max-compute-workgroups-per-dimension": 65535,
    "min-uniform-buffer-offset-alignment": 256,
    "min-storage-buffer-offset-alignment": 256,
}


def open_device() -> wgpu.GPUDevice:
    # wgpu hides a driver whose conformance version is zero unless it is asked not to.
    set_instance_extras(backends=["Vulkan"], flags=["AllowUnderlyingNoncompliantAdapter"])
    return wgpu.gpu.request_adapter_sync().request_device_sync(required_limits=DEFAULT_LIMITS)


def shader(device: wgpu.GPUDevice, name: str) -> wgpu.GPUShaderModule:
    return device.create_shader_module(code=Path(__file__).with_name(name).read_text())


def factors() -> NDArray[np.float32]:
    """Two matrices of small whole numbers, whose product is exact in any order of addition."""
    return np.random.default_rng(1).integers(-9, 10, (2, ORDER, ORDER)).astype(np.float32)


def reference() -> bytes:
    left, right = factors()
    return bytes((left @ right).tobytes())


def compute() -> bytes:
    device = open_device()
    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    buffers = [device.create_buffer_with_data(data=matrix, usage=usage) for matrix in factors()]
    buffers.append(device.create_buffer(size=buffers[0].size, usage=usage))
    pipeline = device.create_compute_pipeline(
        layout="auto",
        compute={"module": shader(device, "product.wgsl"), "constants": {"order": ORDER}},
    )
    group = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0),
        entries=[{"binding": slot, "resource": buffer} for slot, buffer in enumerate(buffers)],
    )
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, group)
    work.dispatch_workgroups(ORDER // 8, ORDER // 8)
    work.end()
    device.queue.submit([encoder.finish()])
    return bytes(device.queue.read_buffer(buffers[2]))


def chequers(device: wgpu.GPUDevice) -> wgpu.GPUTextureView:
    side = 32
    y, x = np.mgrid[:side, :side]
    shade = 130 + 125 * ((x // 8 + y // 8) % 2)
    texels = np.dstack([shade, shade - 2 * x, shade - 2 * y, shade]).astype(np.uint8)
    usage = wgpu.TextureUsage.TEXTURE_BINDING | wgpu.TextureUsage.COPY_DST
    texture = device.create_texture(size=(side, side, 1), format="rgba8unorm-srgb", usage=usage)
    layout = {"bytes_per_row": 4 * side}
    device.queue.write_texture({"texture": texture}, texels, layout, texture.size)
    return texture.create_view()


def frame() -> bytes:
    device = open_device()
    size = (WIDTH, HEIGHT, 1)
    color, depth = "rgba8unorm-srgb", "depth24plus"

    def target(texel: str, samples: int) -> wgpu.GPUTexture:
        usage = wgpu.TextureUsage.RENDER_ATTACHMENT
        usage |= wgpu.TextureUsage.COPY_SRC if samples == 1 else 0
        return device.create_texture(size=size, format=texel, sample_count=samples, usage=usage)

    module = shader(device, "cubes.wgsl")
    pipeline = device.create_render_pipeline(
        layout="auto",
        vertex={"module": module},
        fragment={"module": module, "targets": [{"format": color}]},
        depth_stencil={"format": depth, "depth_write_enabled": True, "depth_compare": "less"},
        multisample={"count": SAMPLES},
    )
    sampler = device.create_sampler(mag_filter="linear", min_filter="linear")
    group = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0),
        entries=[{"binding": 0, "resource": chequers(device)}, {"binding": 1, "resource": sampler}],
    )
    resolved = target(color, 1)
    encoder = device.create_command_encoder()
    work = encoder.begin_render_pass(
        color_attachments=[
            {
                "view": target(color, SAMPLES).create_view(),
                "resolve_target": resolved.create_view(),
                "clear_value": (0.01, 0.02, 0.05, 1),
                "load_op": "clear",
                "store_op": "discard",
            }
        ],
        depth_stencil_attachment={
            "view": target(depth, SAMPLES).create_view(),
            "depth_clear_value": 1,
            "depth_load_op": "clear",
            "depth_store_op": "discard",
        },
    )
    work.set_pipeline(pipeline)
    work.set_bind_group(0, group)
    work.draw(36, 3)
    work.end()
    device.queue.submit([encoder.finish()])
    texels = device.queue.read_texture({"texture": resolved}, {"bytes_per_row": 4 * WIDTH}, size)
    return bytes(np.frombuffer(texels, np.uint8).reshape(-1, 4)[:, :3].tobytes())


if __name__ == "__main__":
    job = {"compute": compute, "reference": reference, "frame": frame}[sys.argv[1]]
    Path(sys.argv[2]).write_bytes(job())
