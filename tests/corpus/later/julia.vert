#version 310 es
// A Julia set, coloured by how soon each orbit leaves and how near it comes to a point.
#ifdef VULKAN
layout(push_constant) uniform Vert { vec4 centre_turn; };
#else
uniform vec4 centre_turn;
#endif
layout(location = 0) in vec2 position;
layout(location = 0) out vec2 start;

void main() {
    start = centre_turn.xy + mat2(centre_turn.zw, -centre_turn.w, centre_turn.z) * position;
    gl_Position = vec4(position, 0.0, 1.0);
}
