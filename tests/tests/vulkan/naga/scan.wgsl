// A prefix sum in a workgroup of wgpu's default size, with atomics and zeroed shared memory.

struct Results {
    buckets: array<atomic<u32>, 8>,
    sums: array<u32>,
}

@group(0) @binding(0) var<storage, read> numbers: array<u32>;
@group(0) @binding(1) var<storage, read_write> results: Results;

var<workgroup> partial: array<u32, 256>;
var<workgroup> odd: atomic<u32>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(global_invocation_id) id: vec3u) {
    let number = numbers[id.x % arrayLength(&numbers)];
    partial[lane] += number;
    atomicAdd(&odd, number & 1u);
    atomicMax(&results.buckets[number % 8u], number);
    for (var reach = 1u; reach < 256u; reach <<= 1u) {
        workgroupBarrier();
        let earlier = select(0u, partial[lane - reach], lane >= reach);
        workgroupBarrier();
        partial[lane] += earlier;
    }
    workgroupBarrier();
    results.sums[id.x] = partial[lane] ^ atomicLoad(&odd) ^ workgroupUniformLoad(&partial[255]);
}
