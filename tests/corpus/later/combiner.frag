#version 310 es
// An emulated console: vertex lighting, and texture stages that combine in integers.
precision highp float;
precision highp int;
layout(std140, binding = 0) uniform State { ivec4 constants[2]; ivec4 fog_reference; vec4 fog_range; };
layout(binding = 1) uniform mediump sampler2D base;
layout(binding = 2) uniform mediump sampler2D shine;
layout(location = 0) in vec4 uvs;
layout(location = 1) in vec4 shade;
layout(location = 0) out vec4 colour;

ivec4 bytes(vec4 value) {
    return ivec4(round(value * 255.0));
}

ivec4 stage(ivec4 a, ivec4 b, ivec4 c, ivec4 d) {
    a &= 255, b &= 255, c &= 255;
    return clamp(d + (((a << 8) + (b - a) * (c + (c >> 7)) + 128) >> 8), 0, 255);
}

void main() {
    ivec4 last = stage(ivec4(0), bytes(texture(base, uvs.xy)), bytes(shade), ivec4(0));
    ivec4 gloss = bytes(texture(shine, uvs.zw));
    last = stage(last, gloss, constants[0], constants[1]);
    if (last.a <= fog_reference.w)
        discard;
    int fog = int(round(256.0 * clamp(gl_FragCoord.w * fog_range.x + fog_range.y, 0.0, 1.0)));
    last.rgb = (last.rgb * (256 - fog) + fog_reference.rgb * fog) >> 8;
    colour = vec4(last) / 255.0;
}
