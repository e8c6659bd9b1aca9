#version 310 es
// One radix-4 pass of Stockham's fast Fourier transform.
layout(local_size_x = 32) in;
#ifdef VULKAN
layout(push_constant) uniform Push { uint quarter; uint done; };
#else
uniform uint quarter;
uniform uint done;
#endif
layout(std430, binding = 0) readonly buffer Before { vec2 before[]; };
layout(std430, binding = 1) readonly buffer Roots { vec2 roots[]; };
layout(std430, binding = 2) writeonly buffer After { vec2 after[]; };

vec2 times(vec2 a, vec2 b) {
    return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

void main() {
    uint i = gl_GlobalInvocationID.x, k = i & (done - 1u);
    vec2 turn = roots[k], twice = times(turn, turn);
    vec2 a = before[i];
    vec2 b = times(before[i + quarter], turn);
    vec2 c = times(before[i + 2u * quarter], twice);
    vec2 d = times(before[i + 3u * quarter], times(twice, turn));
    vec2 even = a + c, even_less = a - c, odd = b + d, odd_less = (b - d).yx * vec2(1.0, -1.0);
    uint first = 4u * (i - k) + k;
    after[first] = even + odd;
    after[first + done] = even_less + odd_less;
    after[first + 2u * done] = even - odd;
    after[first + 3u * done] = even_less - odd_less;
}
