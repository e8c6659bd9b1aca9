layout(set = 0, binding = 0) uniform Transform { mat4 MVP; };
layout(push_constant) uniform Sizes { vec4 SourceSize; vec4 OutputSize; } sizes;

#pragma stage vertex
layout(location = 0) in vec4 Position;
layout(location = 1) in vec2 TexCoord;
layout(location = 0) out vec2 uv;

void main() {
    gl_Position = MVP * Position;
    uv = TexCoord;
}

#pragma stage fragment
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
layout(set = 0, binding = 2) uniform sampler2D Source;
