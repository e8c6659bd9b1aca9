#version 450
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
struct Record { uint8_t a, b, c, d; uint16_t e, f; };
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { Record inputs[]; };
layout(binding = 1) buffer Output { Record outputs[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    // Each has an index of its own, so that no two are merged into a wider access.
    outputs[i].b = inputs[i].d;
    outputs[63u - i].c = inputs[63u - i].a;
    outputs[i ^ 1u].e = inputs[i ^ 1u].f;
}
