#version 310 es
// Sorts 128 keys for each work group, by Batcher's network.
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer Unsorted { uvec2 unsorted[]; };
layout(std430, binding = 1) writeonly buffer Sorted { uvec2 sorted[]; };
shared uint keys[128];

void main() {
    uint me = gl_LocalInvocationID.x;
    uvec2 mine = unsorted[gl_GlobalInvocationID.x];
    keys[2u * me] = mine.x;
    keys[2u * me + 1u] = mine.y;
    for (uint run = 2u; run <= 128u; run <<= 1) {
        for (uint gap = run >> 1; gap > 0u; gap >>= 1) {
            memoryBarrierShared();
            barrier();
            uint low = 2u * me - (me & (gap - 1u));
            uint a = keys[low], b = keys[low + gap];
            if ((a > b) == ((low & run) == 0u)) {
                keys[low] = b;
                keys[low + gap] = a;
            }
        }
    }
    memoryBarrierShared();
    barrier();
    sorted[gl_GlobalInvocationID.x] = uvec2(keys[2u * me], keys[2u * me + 1u]);
}
