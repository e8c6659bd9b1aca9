#version 450
layout(local_size_x = 64) in;
layout(binding = 0) coherent buffer Flags { uint flags[]; };
layout(binding = 1) coherent buffer Messages { uint messages[]; };
layout(binding = 2) buffer Counts { uint received, stale; };

// Each thread writes a rising number and then announces it. It reads those of a thread in a
// neighbouring workgroup, likely on another core, whose older numbers are in its cache by then.
void main() {
    uint own = gl_GlobalInvocationID.x, other = own ^ 64u;
    for (uint number = 1u; number <= 32u; number++) {
        messages[own] = number;
        memoryBarrierBuffer();
        atomicExchange(flags[own], number);

        uint announced = atomicOr(flags[other], 0u);
        memoryBarrierBuffer();
        if (messages[other] < announced) atomicAdd(stale, 1u);
        if (number == 32u && announced != 0u) atomicAdd(received, 1u);
    }
}
