#version 310 es
// An old television: a curved screen, scan lines and a slot mask.
precision highp float;
#ifdef VULKAN
layout(push_constant) uniform Frag { layout(offset = 80) vec4 bend_beam_mask; };
#else
uniform vec4 bend_beam_mask;
#endif
layout(binding = 0) uniform mediump sampler2D source;
layout(location = 0) in vec2 centred;
layout(location = 1) in vec4 size;
layout(location = 0) out vec4 colour;

vec3 line(vec2 at, float distance) {
    vec3 light = texture(source, at).rgb;
    light *= light;
    vec3 width = bend_beam_mask.z + 0.2 * light;
    return light * exp2(-distance * distance / (width * width));
}

void main() {
    vec2 bent = centred * (1.0 + centred.yx * centred.yx * bend_beam_mask.xy);
    vec2 texel = (bent * 0.5 + 0.5) * size.xy - vec2(0.0, 0.5);
    float below = fract(texel.y);
    vec2 at = vec2(texel.x, texel.y - below + 0.5) * size.zw;
    vec3 light = line(at, below) + line(at + vec2(0.0, size.w), 1.0 - below);
    int column = int(gl_FragCoord.x) % 3;
    light *= mix(vec3(bend_beam_mask.w), vec3(1.0), equal(ivec3(column), ivec3(0, 1, 2)));
    vec2 inside = clamp((1.0 - abs(bent)) * 12.0, 0.0, 1.0);
    colour = vec4(sqrt(light) * inside.x * inside.y, 1.0);
}
