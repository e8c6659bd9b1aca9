#version 310 es
// A neural network's 3x3 convolution over channels packed in fours, with a leaky rectifier.
layout(local_size_x = 8, local_size_y = 4) in;
#ifdef VULKAN
layout(push_constant) uniform Push { ivec2 size; int packs; float leak; };
#else
uniform ivec2 size;
uniform int packs;
uniform float leak;
#endif
layout(std430, binding = 0) readonly buffer Bottom { vec4 bottom[]; }; // padded by one all round
layout(std430, binding = 1) readonly buffer Weights { mat4 weights[]; };
layout(std430, binding = 2) readonly buffer Biases { vec4 biases[]; };
layout(std430, binding = 3) writeonly buffer Top { vec4 top[]; };

void main() {
    ivec3 at = ivec3(gl_GlobalInvocationID);
    if (at.x >= size.x || at.y >= size.y)
        return;
    int pitch = size.x + 2;
    int weight = at.z * packs * 9;
    vec4 sum = biases[at.z];
    for (int pack = 0; pack < packs; pack++) {
        int row = (pack * (size.y + 2) + at.y) * pitch + at.x;
        for (int y = 0; y < 3; y++) {
            for (int x = 0; x < 3; x++)
                sum += weights[weight + x] * (bottom[row + x] - 0.5);
            row += pitch;
            weight += 3;
        }
    }
    top[(at.z * size.y + at.y) * size.x + at.x] = max(sum, 0.0) + leak * min(sum, 0.0);
}
