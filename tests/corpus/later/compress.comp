#version 310 es
// Compresses blocks of 4x4 pixels to two colours and sixteen choices between them.
layout(local_size_x = 8, local_size_y = 4) in;
#ifdef VULKAN
layout(push_constant) uniform Push { uint blocks_in_row; };
#else
uniform uint blocks_in_row;
#endif
layout(std430, binding = 0) readonly buffer Pixels { uint pixels[]; };
layout(std430, binding = 1) writeonly buffer Blocks { uvec2 blocks[]; };

ivec3 pixel(uint nth) {
    uvec2 at = gl_GlobalInvocationID.xy * 4u + uvec2(nth & 3u, nth >> 2);
    return ivec3((uvec3(pixels[at.y * blocks_in_row * 4u + at.x]) >> uvec3(0u, 8u, 16u)) & 255u);
}

uint packed565(ivec3 c) {
    return uint((c.r >> 3) << 11 | (c.g >> 2) << 5 | c.b >> 3);
}

void main() {
    ivec3 low = ivec3(255), high = ivec3(0);
    for (uint nth = 0u; nth < 16u; nth++) {
        ivec3 c = pixel(nth);
        low = min(low, c);
        high = max(high, c);
    }
    ivec3 inset = (high - low) >> 4;
    low += inset;
    high -= inset;
    ivec3 axis = high - low;
    int whole = axis.r * axis.r + axis.g * axis.g + axis.b * axis.b;
    uint choices = 0u;
    for (uint nth = 0u; nth < 16u; nth++) {
        ivec3 part = (pixel(nth) - low) * axis;
        int along = 6 * (part.r + part.g + part.b);
        uint choice = along < whole ? 1u : along < 3 * whole ? 3u : along < 5 * whole ? 2u : 0u;
        choices |= choice << (2u * nth);
    }
    uint block = gl_GlobalInvocationID.y * blocks_in_row + gl_GlobalInvocationID.x;
    blocks[block] = uvec2(packed565(high) | packed565(low) << 16, choices);
}
