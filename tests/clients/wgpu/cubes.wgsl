// Three cubes that pass through each other. Nothing is culled, so only the depth test orders them.

@group(0) @binding(0) var chequers: texture_2d<f32>;
@group(0) @binding(1) var smoothly: sampler;

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) uv: vec2f,
    @location(1) tint: vec3f,
}

fn turn(point: vec3f, angle: f32) -> vec3f {
    let spin = mat2x2(cos(angle), sin(angle), -sin(angle), cos(angle));
    let once = vec3(spin * point.xz, point.y);
    return vec3(spin * once.yz, once.x);
}

@vertex
fn place(@builtin(vertex_index) vertex: u32, @builtin(instance_index) cube: u32) -> Corner {
    let face = vertex / 6u;
    let corner = array(0u, 1u, 2u, 2u, 1u, 3u)[vertex % 6u];
    let uv = vec2f(vec2(corner & 1u, corner >> 1u));
    var normal = vec3f();
    normal[face % 3u] = select(-1.0, 1.0, face < 3u);
    var point = normal;
    point[(face + 1u) % 3u] = 2.0 * uv.x - 1.0;
    point[(face + 2u) % 3u] = 2.0 * uv.y - 1.0;

    let angle = 0.5 + 0.9 * f32(cube);
    let eye = turn(point, angle) + vec3(1.6 * f32(cube) - 1.6, 0.5 * f32(cube % 2u) - 0.2, 6.0);
    var tint = vec3(0.25);
    tint[cube] = 1.0;
    let light = 0.3 + 0.7 * max(dot(turn(normal, angle), normalize(vec3(1.0, 2.0, -3.0))), 0.0);
    return Corner(vec4(eye.xy * vec2(1.65, 2.2), eye.z - 1.0, eye.z), uv, tint * light);
}

@fragment
fn shade(corner: Corner) -> @location(0) vec4f {
    return vec4(corner.tint * textureSample(chequers, smoothly, corner.uv).rgb, 1.0);
}
