#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uint inputs[]; };
layout(binding = 1) buffer Output { uvec2 outputs[]; };
shared uint words[64];

void main() {
    uint i = gl_LocalInvocationID.x, word = inputs[i];
    words[i] = word;
    barrier();
    uint old = atomicCompSwap(words[i], word | 1u, ~word);
    barrier();
    outputs[i] = uvec2(old, words[i]);
}
