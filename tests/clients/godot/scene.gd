# Three solids on a floor under a sky, lit by the sun and a lamp. Both lights cast shadows.
extends Node3D


func _ready() -> void:
	var environment := add_sky()
	add_lights()
	var ground := PlaneMesh.new()
	ground.size = Vector2(9, 9)
	add_solid(ground, Vector3.ZERO, Color(0.6, 0.6, 0.55), 0.0)
	add_solid(BoxMesh.new(), Vector3(-1.3, 0.5, 0), Color(0.8, 0.2, 0.1), 0.0)
	add_solid(SphereMesh.new(), Vector3(0.1, 0.5, 0.9), Color(0.9, 0.7, 0.3), 0.7)
	add_solid(TorusMesh.new(), Vector3(1.2, 0.9, -0.6), Color(0.1, 0.4, 0.8), 0.0)

	var camera := Camera3D.new()
	camera.fov = 50
	camera.far = 20
	add_child(camera)
	camera.look_at_from_position(Vector3(1, 2.2, 4), Vector3(0, 0.5, 0))

	if "--effects" in OS.get_cmdline_user_args():
		add_effects(environment)
	if "--keep-drawing" in OS.get_cmdline_user_args():
		return
	for frame in 3:
		await RenderingServer.frame_post_draw
	# The picture is final, and drawing it again would only take time.
	RenderingServer.render_loop_enabled = false
	print("The scene is drawn")


func add_sky() -> Environment:
	var world := WorldEnvironment.new()
	world.environment = Environment.new()
	world.environment.background_mode = Environment.BG_SKY
	world.environment.sky = Sky.new()
	world.environment.sky.radiance_size = Sky.RADIANCE_SIZE_32
	world.environment.sky.process_mode = Sky.PROCESS_MODE_QUALITY
	world.environment.sky.sky_material = ProceduralSkyMaterial.new()
	add_child(world)
	return world.environment


# Multisampling, and what only Forward+ has: occlusion and reflections in screen space.
func add_effects(environment: Environment) -> void:
	get_viewport().msaa_3d = Viewport.MSAA_4X
	environment.ssao_enabled = true
	environment.ssao_intensity = 4
	environment.ssr_enabled = true
	environment.glow_enabled = true
	environment.glow_bloom = 0.2
	var mirror := CylinderMesh.new()
	mirror.top_radius = 1.1
	mirror.bottom_radius = 1.1
	mirror.height = 0.04
	add_solid(mirror, Vector3(-0.7, 0.02, 1.2), Color(0.8, 0.8, 0.9), 1.0, 0.05)


func add_lights() -> void:
	var sun := DirectionalLight3D.new()
	sun.rotation_degrees = Vector3(-45, -50, 0)
	sun.directional_shadow_mode = DirectionalLight3D.SHADOW_ORTHOGONAL
	sun.directional_shadow_max_distance = 9
	var lamp := OmniLight3D.new()
	lamp.position = Vector3(1.5, 2.4, 1.2)
	lamp.light_color = Color(1, 0.8, 0.5)
	lamp.light_energy = 2
	for light: Light3D in [sun, lamp]:
		light.shadow_enabled = true
		add_child(light)


func add_solid(mesh: Mesh, place: Vector3, color: Color, metallic: float, roughness := 0.4) -> void:
	var material := StandardMaterial3D.new()
	material.albedo_color = color
	material.metallic = metallic
	material.roughness = roughness
	var solid := MeshInstance3D.new()
	solid.mesh = mesh
	solid.material_override = material
	solid.position = place
	add_child(solid)
