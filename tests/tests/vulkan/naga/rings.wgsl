// Two stages in one module: matrices, flat and smooth varyings, derivatives and discard.

struct Varyings {
    @builtin(position) position: vec4f,
    @location(0) place: vec2f,
    @location(1) @interpolate(flat) rings: u32,
}

@vertex
fn main(@builtin(vertex_index) index: u32) -> Varyings {
    let corner = array(vec2f(-1.0, -1.0), vec2f(3.0, -1.0), vec2f(-1.0, 3.0))[index];
    let turn = mat2x2f(0.8, 0.6, -0.6, 0.8);
    return Varyings(vec4f(corner, 0.5, 1.0), turn * corner + 0.1, 3u);
}

@fragment
fn shade(in: Varyings) -> @location(0) vec4f {
    let radius = length(in.place) * f32(in.rings);
    let edge = smoothstep(0.0, 2.0 * fwidthFine(radius), abs(fract(radius) - 0.5));
    if radius > 3.2 {
        discard;
    }
    let hue = 0.5 + 0.5 * cos(atan2(in.place.y, in.place.x) + vec3f(0.0, 2.0, 4.0));
    return vec4f(mix(hue, pow(hue, vec3f(2.2)), modf(radius).whole / 3.0) * edge, 1.0);
}
