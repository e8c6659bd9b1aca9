"""Renders a monkey's head with Blender's Workbench engine, into `frame.tga`."""

from pathlib import Path

import bpy

WIDTH, HEIGHT = 320, 240

scene = bpy.context.scene
bpy.data.objects.remove(bpy.data.objects["Cube"])
bpy.ops.mesh.primitive_plane_add(size=40, location=(0, 0, -1.7))
bpy.context.object.color = (0.25, 0.35, 0.5, 1)
bpy.ops.mesh.primitive_monkey_add(size=3.4, rotation=(-0.2, 0, 0.5))
bpy.context.object.color = (0.9, 0.45, 0.15, 1)
bpy.ops.object.subdivision_set(level=1)
bpy.ops.object.shade_smooth()
scene.camera.data.lens = 70

scene.render.engine = "BLENDER_WORKBENCH"
scene.display.render_aa = "FXAA"
scene.display.shading.color_type = "OBJECT"
scene.display.shading.show_shadows = True
scene.view_settings.view_transform = "Standard"
scene.render.resolution_x, scene.render.resolution_y = WIDTH, HEIGHT
scene.render.dither_intensity = 0
scene.render.image_settings.file_format = "TARGA_RAW"
scene.render.image_settings.color_mode = "RGB"
scene.render.filepath = str(Path("frame.tga").resolve())
bpy.ops.render.render(write_still=True)
