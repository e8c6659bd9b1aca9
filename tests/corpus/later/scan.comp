#version 310 es
// Exclusive prefix sums of 256 counts for each work group, and each group's total.
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer Counts { uvec4 counts[]; };
layout(std430, binding = 1) writeonly buffer Starts { uvec4 starts[]; };
layout(std430, binding = 2) writeonly buffer Totals { uint totals[]; };
shared uint sums[64];

void main() {
    uint me = gl_LocalInvocationID.x;
    uvec4 mine = counts[gl_GlobalInvocationID.x];
    uvec4 before = uvec4(0u, mine.x, mine.x + mine.y, mine.x + mine.y + mine.z);
    uint own = before.w + mine.w, sum = own;
    for (uint reach = 1u; reach < 64u; reach *= 2u) {
        sums[me] = sum;
        memoryBarrierShared();
        barrier();
        if (me >= reach)
            sum += sums[me - reach];
        barrier();
    }
    starts[gl_GlobalInvocationID.x] = before + (sum - own);
    if (me == 63u)
        totals[gl_WorkGroupID.x] = sum;
}
