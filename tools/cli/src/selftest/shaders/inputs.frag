#version 450
layout(input_attachment_index = 0, binding = 0) uniform subpassInput first;
layout(input_attachment_index = 1, binding = 1) uniform subpassInput halves;
layout(input_attachment_index = 2, binding = 2) uniform usubpassInput word;
layout(input_attachment_index = 3, binding = 3) uniform subpassInput last;
layout(location = 0) out uvec4 result;

void main() {
    uvec2 pixel = uvec2(subpassLoad(halves).xy);
    result.x = packUnorm4x8(subpassLoad(first));
    result.y = pixel.x << 16 | pixel.y;
    result.z = subpassLoad(word).x;
    result.w = packUnorm4x8(subpassLoad(last));
}
