#version 310 es
// The strength and direction of edges, written to an image.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform highp sampler2D image;
layout(rgba8, binding = 1) writeonly uniform highp image2D edges;

float grey(ivec2 at, ivec2 last) {
    return dot(texelFetch(image, clamp(at, ivec2(0), last), 0).rgb, vec3(0.299, 0.587, 0.114));
}

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), last = imageSize(edges) - 1;
    if (any(greaterThan(at, last)))
        return;
    mat3 near;
    for (int x = 0; x < 3; x++)
        for (int y = 0; y < 3; y++)
            near[x][y] = grey(at + ivec2(x - 1, y - 1), last);
    const vec3 ACROSS = vec3(1.0, 2.0, 1.0);
    vec3 rows = near * ACROSS;
    vec2 slope = vec2(dot(near[2] - near[0], ACROSS), rows.z - rows.x);
    imageStore(edges, at, vec4(0.5 + 0.5 * slope, length(slope), 1.0));
}
